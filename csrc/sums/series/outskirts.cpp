#include "sums/series/outskirts.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sums/tree_job.hpp"

namespace pysmooth {
namespace {

// All the cells that are left out add less than this share of any query's sum of K |value|.
constexpr double kNegligibleShare = 1e-12;
// Sorting one point into a tree takes as long as comparing about twice this many pairs of cells.
constexpr Index kPairsPerPoint = 64;

// The most points that get a tree of their own. The tree of all points is kept for later calls and
// this one is not, so it may cost no more than the call's queries do anyway.
Index most_points(const Job& job) {
  const Index size = job.sample.space.size;
  return job.windows.once ? size / 2 : std::min(size / 2, 4 * job.windows.count());
}

// The outermost cells also hold whatever lies beyond them, so their positions bound nothing.
bool has_outermost(const Lattice& lattice, const Cells& cells) {
  const Index last = (Index{1} << lattice.bits()) - 1;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    for (int j = 0; j < lattice.dim; ++j) {
      const Index position = lattice.position(cells.keys[cell], j);
      if (position == 0 || position == last) return true;
    }
  }
  return false;
}

// For each source cell, the highest of its `raise_shares` over all query cells and columns.
Buffer<double> log_shares_of(const Expansion& expansion, int columns, const Cells& queries,
                             const Run& run) {
  const Lattice& lattice = expansion.lattice;
  const Cells& cells = expansion.cells;
  const Index padded = ceil_div(cells.count(), kFan) * kFan;
  const Buffer<double> positions(lattice.dim * padded, 0), logs(columns * padded, -kInfinity);
  for (Index cell = 0; cell < cells.count(); ++cell) {
    for (int j = 0; j < lattice.dim; ++j)
      positions[j * padded + cell] = lattice.position(cells.keys[cell], j);
    for (int c = 0; c < columns; ++c)
      logs[c * padded + cell] = std::log(expansion.magnitudes[cell * columns + c]);
  }
  Buffer<double> log_shares(padded, -kInfinity);
  parallel_ranges(run.serial(), queries.count(), 64, [&](Index begin, Index end) {
    for (Index cell = begin; cell < end; ++cell) {
      double position[kMostSeriesAxes];
      for (int j = 0; j < lattice.dim; ++j) position[j] = lattice.position(queries.keys[cell], j);
      for (int c = 0; c < columns; ++c) {
        PYSMOOTH_DISPATCH(raise_shares)(lattice, {padded, positions.data(), &logs[c * padded]},
                                        position, log_shares.data());
      }
    }
  });
  return log_shares;
}

}  // namespace

bool suits_outskirts(const Job& job, const Expansion& expansion) {
  // A slope can rest on points of any weight, and so can a sum that loses its largest term.
  const bool plain = job.output.kind == Output::kMoments && job.top_degree == 0 &&
                     !job.windows.leave_out && !job.windows.squared_radii;
  // Condensed cells do not list their rows, and giants are missing from the magnitudes.
  return plain && expansion.lattice.condensed == 0 && expansion.giants.blocks == 0;
}

bool sum_on_outskirts(const Job& job, const Expansion& expansion, const Windows& rest,
                      const Cells& queries, const Run& run) {
  const Cells& cells = expansion.cells;
  const bool forced = job.route == kSeries;
  const Index most = most_points(job);
  if (!forced && 1.0 * queries.count() * cells.count() * job.columns > kPairsPerPoint * most)
    return false;
  if (has_outermost(expansion.lattice, cells) || has_outermost(expansion.lattice, queries))
    return false;

  const Buffer<double> log_shares = log_shares_of(expansion, job.columns, queries, run);
  const double negligible = std::log(kNegligibleShare / cells.count());
  std::vector<Row> points;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    if (log_shares[cell] < negligible) continue;
    const Index begin = cells.starts[cell], end = cells.starts[cell + 1];
    if (!forced && std::ssize(points) + end - begin > most) return false;
    points.insert(points.end(), cells.rows.data() + begin, cells.rows.data() + end);
  }
  if (points.empty()) return false;

  const Space space(job.sample.space, points.data(), std::ssize(points));
  const Sample sample(job.sample, space, points.data(), nullptr);
  Windows windows = rest;
  windows.queries.own = false;
  const QueryOrder order(space, windows.queries, run, windows.subset);
  sum_in_order(Job(sample, windows, job.output), order.tree(), run);
  return true;
}

}  // namespace pysmooth
