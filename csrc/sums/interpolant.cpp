#include "sums/interpolant.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "sums/images.hpp"
#include "sums/route.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

constexpr Index kBatch = Interpolation::kBatch, kQueriesPerTask = 1 << 16;
// Fewer queries than these, in all or in a cell, are cheaper to answer one by one.
constexpr Index kLeastQueries = 1024, kLeastInCell = 3 * kNodesPerCell;
// In bandwidths: the widest cell, and how far beyond the points there are cells.
constexpr double kWidestCell = 0.125, kMargin = 4;
// Chebyshev points in half-widths, rounded so that a node's place is exact at any likely offset.
constexpr double kNodes[kNodesPerCell] = {-251 / 256.0, -213 / 256.0, -142 / 256.0, -50 / 256.0,
                                          50 / 256.0,   142 / 256.0,  213 / 256.0,  251 / 256.0};
// The most by which interpolation magnifies the nodes' errors.
constexpr double kLebesgue = 2.4;

bool lay_out(const Space& space, const Windows& windows, Index most, QueryCells& cells) {
  const double bandwidth = std::sqrt(windows.squared_radius) / space.scale[0];
  if (!(bandwidth > 1e-290 && bandwidth < 1e290)) return false;
  cells.width = std::ldexp(1.0, std::ilogb(bandwidth * kWidestCell));
  double low = (space.low[0] - kMargin * bandwidth) / cells.width;
  double high = (space.high[0] + kMargin * bandwidth) / cells.width;
  if (!(high - low < most)) {
    double some[15];
    for (Index i = 0; i < 15; ++i)
      some[i] = windows.queries.at[windows.query(i * windows.count() / 15)];
    const double middle = median(some, 15) / cells.width;
    low = std::max(low, std::min(middle - most / 2, high - most)), high = low + most;
  }
  if (!(std::max(-low, high) < 0x1p43)) return false;
  cells.origin = std::floor(low), cells.count = std::ceil(high) - cells.origin + 1;
  return true;
}

// A batch of queries, placed in their cells.
struct Batch {
  void take(const QueryCells& grid, const Windows& windows, Index first, Index count) {
    const double* at = windows.queries.at + first;
    double gathered[kBatch];
    if (const Row* rows = windows.subset.rows) {
      for (Index i = 0; i < count; ++i) gathered[i] = windows.queries.at[rows[first + i]];
      at = gathered;
    }
    PYSMOOTH_DISPATCH(locate)(grid, at, count, cells, offsets);
    // The first cell is never interpolated.
    for (Index i = 0; windows.squared_radii && i < count; ++i) {
      if (windows.squared_radii[windows.query(first + i)] != windows.squared_radius) cells[i] = 0;
    }
  }

  Index cells[kBatch];
  double offsets[kBatch];
};

// From values at the nodes to coefficients of rising powers, in place, through Newton's form.
void to_powers(double* terms) {
  for (int k = 1; k < kNodesPerCell; ++k) {
    for (int i = kNodesPerCell - 1; i >= k; --i)
      terms[i] = (terms[i] - terms[i - 1]) / (kNodes[i] - kNodes[i - k]);
  }
  for (int k = kNodesPerCell - 2; k >= 0; --k) {
    for (int i = k; i < kNodesPerCell - 1; ++i) terms[i] -= kNodes[k] * terms[i + 1];
  }
}

// The polynomials of the chosen cells, [1 + cell][result][power]. Those of a cell that fails, and
// those at the start, give NaN.
Buffer<double> fit_cells(const Windows& windows, const std::vector<double>& places,
                         const Interpolation& model) {
  const Index nodes = std::ssize(places), width = model.width;
  const Buffer<double> values(nodes * width), errors(nodes * width, kInfinity),
      allowed(nodes * width, 0);
  model.solve({.kernel = windows.kernel,
               .queries = {places.data(), nodes},
               .squared_radius = windows.squared_radius,
               .once = windows.once},
              values.data(), {errors.data(), allowed.data()});
  Buffer<double> polynomials((nodes + kNodesPerCell) * width, kNaN);
  for (Index first = 0; first < nodes; first += kNodesPerCell) {
    double* const cell = &polynomials[(first + kNodesPerCell) * width];
    for (Index result = 0; result < width; ++result) {
      double *const terms = cell + result * kNodesPerCell, error = 0, least = kInfinity;
      for (int i = 0; i < kNodesPerCell; ++i) {
        const Index entry = (first + i) * width + result;
        terms[i] = values[entry];
        error = std::max(error, errors[entry]), least = std::min(least, allowed[entry]);
      }
      to_powers(terms);
      // Both of the last two Chebyshev coefficients count, because symmetry can make either one
      // zero.
      const double last = std::abs(terms[7]) / 64 + std::abs(terms[6]) / 32;
      if (!(kLebesgue * error + last <= least)) cell[0] = kNaN;
    }
  }
  return polynomials;
}

}  // namespace

bool may_interpolate(const Space& space, const Windows& windows, Index least_queries) {
  if (!windows.kernel.gaussian() || windows.sizing != Windows::kCommon) return false;
  // A point can be taken out of its own fit only if its copies are far.
  if (windows.leave_out && copies_overlap(space, windows.kernel, windows.squared_radius))
    return false;
  if (first_route() == kInterpolated) return windows.count() > 0;
  return first_route() == kCheapest && windows.count() >= least_queries;
}

bool interpolate(const Space& space, const Windows& windows, const Interpolation& model,
                 const Run& run, Leftovers& left) {
  const Index count = windows.count();
  const bool forced = first_route() == kInterpolated;
  QueryCells grid;
  // Nodes have no levels.
  if (space.dim != 1 || space.categories || !may_interpolate(space, windows, kLeastQueries) ||
      !lay_out(space, windows, count / 2 + (forced << 16), grid)) {
    return false;
  }
  if (!windows.subset.rows) space.check_range(windows.queries);

  // First each cell's number of queries, and then its place among the polynomials.
  const Buffer<Row> slots(grid.count, 0);
  parallel_ranges(run.serial(), count, kQueriesPerTask, [&](Index begin, Index end) {
    Batch batch;
    for (Index first = begin; first < end; first += kBatch) {
      const Index size = std::min(kBatch, end - first);
      batch.take(grid, windows, first, size);
      for (Index i = 0; i < size; ++i) ++slots[batch.cells[i]];
    }
  });
  std::vector<double> places;
  Index covered = 0;
  for (Index cell = 0; cell < grid.count; ++cell) {
    const Index queries = std::exchange(slots[cell], 0);
    if (queries < (forced ? 1 : kLeastInCell) || cell == 0 || cell == grid.count - 1) continue;
    for (const double node : kNodes) places.push_back((grid.origin + cell + node / 2) * grid.width);
    slots[cell] = places.size() / kNodesPerCell, covered += queries;
  }
  if (covered <= (forced ? 0 : count / 4)) return false;
  const Buffer<double> polynomials = fit_cells(windows, places, model);

  left.rows = Buffer<Row>(count);
  std::vector<Index> ends(ceil_div(count, kQueriesPerTask));
  parallel_ranges(run, count, kQueriesPerTask, [&](Index begin, Index end) {
    const Buffer<double> results(model.width * kBatch);
    Batch batch{};
    Index starts[kBatch] = {}, next = begin;
    for (Index first = begin; first < end; first += kBatch) {
      const Index size = std::min(kBatch, end - first);
      batch.take(grid, windows, first, size);
      for (Index i = 0; i < size; ++i)
        starts[i] = slots[batch.cells[i]] * model.width * kNodesPerCell;
      for (Index result = 0; result < model.width; ++result) {
        PYSMOOTH_DISPATCH(evaluate_polynomials)(&polynomials[result * kNodesPerCell], starts,
                                                batch.offsets, size, &results[result * kBatch]);
      }
      model.write(windows, first, size, results.data());
      if (all_finite(results.data(), size)) continue;
      for (Index i = 0; i < size; ++i) {
        if (!std::isfinite(results[i])) left.rows[next++] = windows.query(first + i);
      }
    }
    ends[begin / kQueriesPerTask] = next;
  });
  for (Index task = 0; task < std::ssize(ends); ++task) {
    for (Index i = task * kQueriesPerTask; i < ends[task]; ++i)
      left.rows[left.count++] = left.rows[i];
  }
  count_served(kInterpolated, count - left.count);
  return true;
}

void write_batch(const Windows& windows, Index first, Index count, const double* results,
                 double* out, Index width) {
  if (width == 1 && !windows.subset.rows) return void(std::copy_n(results, count, out + first));
  for (Index i = 0; i < count; ++i) out[windows.query(first + i) * width] = results[i];
}

}  // namespace pysmooth
