// Lays out the spread route, and chooses where it pays.
#include "sums/series/spread.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "sums/caches.hpp"
#include "sums/series/errands.hpp"

namespace pysmooth {
namespace {

// Costs are in multiply-adds for one point, as in lattice.cpp. The first is about the
// number of nodes in a stencil, and the second is the cost of its exponentials.
constexpr double kCostOfStencil = 42'000, kCostOfFactors = 9'000;
// Loading and storing a stencil costs as much as this many more points in its cell.
constexpr double kCostOfCell = 6;
// For one column: the cost of a cell's series, and of evaluating it for one power.
constexpr double kCostOfCellSeries = 300'000, kCostOfEvaluation = 8'000;
// The series costs this much more unless the cell can share the planes of an earlier one.
constexpr double kCostOfPlanes = 1'400'000;
// A multiply-add takes this many times as long in the series as in this route.
constexpr double kSeriesSlowness = 1.5;
// The share of the points in 3 by 3 by 3 bricks that the tree would visit from the middle one.
constexpr double kVisitedShare = 0.55;
// Bricks are stored only around those that have at least this many points in those 27 bricks.
constexpr double kLeastAround = 2048;
// With fewer points than this in the average cell, the tree is cheaper everywhere.
constexpr Index kLeastOccupancy = 2;
// The grid may hold kRoom numbers, or kRoomPerValue for each value of the sample if that is more.
constexpr Index kRoom = 1 << 24, kRoomPerValue = 16;
constexpr Index kQueriesPerErrand = 256, kErrandsPerTask = 32;

// Calls body(key) for each brick that a cell's stencil touches.
template <class Body>
void for_each_brick(const Bricks& bricks, CellKey cell, const Body& body) {
  constexpr int kCells = ceil_div(kNodesBeyondCell, kNodesAcrossCell);
  const CellKey first = bricks.brick_of(bricks.moved(cell, -kCells, -kCells, -kCells));
  Index spans[3];
  for (int j = 0; j < 3; ++j)
    spans[j] = bricks.lattice.position(cell, j) + kCells - bricks.lattice.position(first, j);
  for (Index i = 0; i <= spans[0]; i += kCellsAcrossBrick) {
    for (Index j = 0; j <= spans[1]; j += kCellsAcrossBrick) {
      for (Index k = 0; k <= spans[2]; k += kCellsAcrossBrick) body(bricks.moved(first, i, j, k));
    }
  }
}

// Points beyond the lattice's range gather in its outermost cells, which no stencil may reach.
bool is_inner(const Lattice& lattice, CellKey cell) {
  constexpr Index kMargin = 32;
  for (int j = 0; j < 3; ++j) {
    const Index position = lattice.position(cell, j);
    if (position < kMargin || position >= (Index{1} << lattice.bits()) - kMargin) return false;
  }
  return true;
}

}  // namespace

// What the route builds from a sample. It has no bricks if the points are too thin.
struct SpreadGrid : Bricks {
  SpreadGrid(const Job& job, const Run& run) {
    const Space& space = job.sample.space;
    const bool forced = job.route == kSpread;
    lattice.dim = 3;
    for (int j = 0; j < 3; ++j) {
      const double bandwidth = std::sqrt(job.windows.squared_radius) / job.scale[j];
      if (!lay_out_exact_axis(space, j, kNodesAcrossCell * kNodeSpacing * bandwidth, lattice))
        return;
      lattice.half_width[j] = lattice.width[j] / 2 / bandwidth;
    }
    const Index most_cells = forced ? space.size : space.size / kLeastOccupancy;
    if (!bin_points(lattice, space.x, space.size, &job.sample, most_cells, cells, run)) {
      cells = Cells();
      return;
    }
    for (Index cell = 0; cell < cells.count(); ++cell) {
      const Index brick = occupied_.insert(brick_of(cells.keys[cell]));
      points_.resize(occupied_.size());
      points_[brick] += cells.starts[cell + 1] - cells.starts[cell];
    }
    const Index room = std::max(kRoom / job.columns, kRoomPerValue * space.size) / kBrickNodes;
    double least = forced ? 1 : kLeastAround;
    while (!choose_bricks(least, room, run)) least *= 2;
  }

  // The points in a cell's brick and in those around it.
  double points_around(CellKey cell) const {
    constexpr int kStep = kCellsAcrossBrick;
    const CellKey middle = brick_of(cell);
    double points = 0;
    for (int n = 0; n < 27; ++n) {
      const Index brick = occupied_.find(
          moved(middle, (n / 9 - 1) * kStep, (n / 3 % 3 - 1) * kStep, (n % 3 - 1) * kStep));
      if (brick >= 0) points += points_[brick];
    }
    return points;
  }

  bool covers(CellKey cell) const {
    if (!is_inner(lattice, cell)) return false;
    bool stored = true;
    for_each_brick(*this, cell, [&](CellKey brick) { stored &= numbers.find(brick) >= 0; });
    return stored;
  }

  Cached<SpreadValues> values;

 private:
  // Stores the stencils of the cells that have `least` points around. Returns false if they need
  // more bricks than there is room for.
  bool choose_bricks(double least, Index room, const Run& run) {
    numbers = HashTable();
    std::vector<double> around(occupied_.size(), -1);
    parallel_ranges(run.serial(), cells.count(), 1 << 12, [&](Index begin, Index end) {
      for (Index cell = begin; cell < end && numbers.size() <= room; ++cell) {
        const CellKey key = cells.keys[cell];
        if (!is_inner(lattice, key)) continue;
        double& points = around[occupied_.find(brick_of(key))];
        if (points < 0) points = points_around(key);
        if (points < least) continue;
        for_each_brick(*this, key, [&](CellKey brick) {
          const Index number = numbers.insert(brick);
          keys.grow(numbers.size()), keys[number] = brick;
        });
      }
    });
    return numbers.size() <= room;
  }

  // The bricks that hold points, and how many each does.
  HashTable occupied_;
  std::vector<double> points_;
};

namespace {

// The factor that turns a bound on a weight at this distance into one on a moment of any degree.
double growth_at(double distance) {
  return std::pow(std::max(distance / kSpreadGrowth, 1.0), kMostSpreadDegree);
}

// In bandwidths, the product of a pair's two Gaussians is its weight times a normal density about
// their midpoint, with a variance of 1/4. Poisson's summation formula gives the trapezoid rule's
// relative error. What lies beyond a reach r is about exp(-r^2 - (distance - r)^2) at most.
PairErrors find_pair_errors() {
  const double frequency = std::numbers::pi / kNodeSpacing;
  const double aliasing = 2 * std::exp(-frequency * frequency / 2);
  const double shortest = std::sqrt(kSpreadReach);
  const double longest = (kNodesBeyondCell + 0.5) * kNodeSpacing;
  PairErrors errors;
  for (int n = 0, side = kBoundedCells + 1; n < side * side * side; ++n) {
    const int apart[] = {n / side / side, n / side % side, n % side};
    double near = 0, far = 0;
    for (const int cells : apart) {
      near = std::hypot(near, std::max(cells - 1, 0) * kNodesAcrossCell * kLeastNodeSpacing);
      far = std::hypot(far, (cells + 1) * kNodesAcrossCell * kNodeSpacing);
    }
    const double relative =
        aliasing * (2 + growth_at(std::hypot(near, frequency))) + 8 * kEpsilon * growth_at(far);
    const double from_rim = std::max({near - longest, shortest - far, 0.0});
    errors.between[apart[0]][apart[1]][apart[2]] =
        relative * std::exp(-near * near / 2) + kCellTruncation * std::exp(-near * near / 4) +
        2 * std::exp(-kSpreadReach - from_rim * from_rim);
  }
  return errors;
}

// The Chebyshev series of factor * exp(-(offset - half_width * t)^2). It is converted from
// Taylor's, so that the small coefficients keep their digits, as the series' derivatives need.
void expand_gaussian(double factor, double offset, double half_width, double* series) {
  constexpr int kTerms = 2 * kMostCellOrder;
  double taylor[kTerms] = {factor * std::exp(-offset * offset)};
  for (int m = 1; m < kTerms; ++m) {
    const double before = m > 1 ? half_width * taylor[m - 2] : 0;
    taylor[m] = 2 * half_width * (offset * taylor[m - 1] - before) / m;
  }
  // Horner's scheme. The product of t and a Chebyshev polynomial is the mean of its two neighbours.
  double terms[kTerms + 1] = {};
  for (int m = kTerms - 1; m >= 0; --m) {
    double before = 2 * std::exchange(terms[0], taylor[m] + terms[1] / 2);
    for (int a = 1; a < kTerms - m; ++a)
      before = std::exchange(terms[a], (before + terms[a + 1]) / 2);
  }
  std::copy_n(terms, kMostCellOrder, series);
}

Buffer<double> find_node_series(const Lattice& lattice) {
  constexpr int kHalf = kStencilSide / 2;
  Buffer<double> series(3 * kHalf * kMostCellOrder);
  for (int n = 0; n < 3 * kHalf; ++n) {
    const double half_width = lattice.half_width[n / kHalf];
    const double spacing = 2 * half_width / kNodesAcrossCell;
    expand_gaussian(spacing * std::sqrt(2 / std::numbers::pi), (n % kHalf + 0.5 - kHalf) * spacing,
                    half_width, &series[n * kMostCellOrder]);
  }
  return series;
}

std::shared_ptr<const SpreadValues> spread_values(const Bricks& bricks, int columns,
                                                  const Run& run) {
  auto made = std::make_shared<SpreadValues>();
  const Index cells = bricks.cells.count(), count = bricks.numbers.size();
  made->masses = find_masses(bricks.lattice, bricks.cells, columns, run);
  // The points beyond the bounded cells may count for nothing.
  const double beyond = kBoundedCells * kNodesAcrossCell * kLeastNodeSpacing;
  const double weight = std::exp(-beyond * beyond / 2) * growth_at(beyond);
  std::vector<double> tails(columns);
  for (Index i = 0; i < cells * columns; ++i) tails[i % columns] += weight * made->masses[i].total;
  made->errors = Buffer<double>(count * columns * kBrickCells);
  for (Index i = 0; i < made->errors.size(); ++i)
    made->errors[i] = tails[i / kBrickCells % columns];
  made->nodes = Buffer<double>(count * columns * kBrickNodes);
  made->node_series = find_node_series(bricks.lattice);
  const PairErrors errors = find_pair_errors();
  parallel_for(run, count, [&](Index brick) {
    PYSMOOTH_DISPATCH(spread_to_brick)(bricks, brick, columns, errors, *made);
  });
  return made;
}

// What the route costs, and what it saves over the series and the tree.
class Costs {
 public:
  explicit Costs(const Job& job)
      : job_(job),
        of_pair_(kTreeSlowness * (kCostOfPair + job.moment_count)),
        of_point_((job.columns * kCostOfStencil + kCostOfFactors) *
                  (job.windows.once ? 1 : kRepaidIfKept)) {
    for (int c = 0; c < job.columns; ++c) of_query_ += (job.degree(c) + 1) * kCostOfEvaluation;
  }

  double of_spreading(Index points, Index cells) const {
    return (points + kCostOfCell * cells) * of_point_;
  }

  // For the queries of one cell, from each of which the tree would visit so many points.
  double saved(Index queries, double visited, bool shares_planes) const {
    const double by_tree = queries * visited * of_pair_;
    const double by_series = cost_of_dense_series(job_, kNodesAcrossCell * kNodeSpacing, queries);
    return std::min(by_tree, kSeriesSlowness * by_series) - queries * of_query_ -
           job_.columns * (kCostOfCellSeries + !shares_planes * kCostOfPlanes);
  }

  // A quick test, as if every query reached every point.
  bool may_repay(Index queries, Index points) const {
    return queries * (points * of_pair_ - of_query_) > of_spreading(points, 1);
  }

 private:
  const Job& job_;
  const double of_pair_, of_point_;
  double of_query_ = 0;
};

}  // namespace

bool sum_by_spreading(const Job& job, const Run& run, Leftovers& left) {
  const Windows& windows = job.windows;
  const Index count = windows.count(), size = job.sample.space.size;
  if (job.dim != 3 || job.top_degree > kMostSpreadDegree || !job.metric.straight() ||
      !windows.have_common_radius() ||
      !(windows.squared_radius > 1e-60 && windows.squared_radius < 1e60)) {
    return false;
  }
  const Costs costs(job);
  const bool forced = job.route == kSpread;
  if (!forced && !(job.route == kCheapest && costs.may_repay(count, size))) return false;
  const auto make = [&] { return std::make_shared<SpreadGrid>(job, run); };
  const std::shared_ptr<const SpreadGrid> grid =
      windows.once ? make() : job.sample.caches->spread.get({windows.squared_radius, forced}, make);
  if (grid->numbers.size() == 0) return false;
  const bool own = windows.queries.own && !windows.subset.rows;
  const Cells binned = own ? Cells() : bin_queries(grid->lattice, windows, run);
  const Cells& cells = own ? grid->cells : binned;

  std::vector<Errand> errands;
  std::vector<Row> passed;
  double saved = 0;
  parallel_ranges(run.serial(), cells.count(), 1 << 12, [&](Index first_cell, Index end_cell) {
    for (Index cell = first_cell; cell < end_cell; ++cell) {
      const CellKey key = cells.keys[cell];
      const Index begin = cells.starts[cell], end = cells.starts[cell + 1];
      const bool follows = cells.table.find(key - 1) >= 0 || cells.table.find(key - 2) >= 0;
      const double visited = kVisitedShare * grid->points_around(key);
      const double gain = costs.saved(end - begin, visited, follows);
      if (!((forced || gain > 0) && grid->covers(key))) {
        passed.insert(passed.end(), &cells.rows[begin], &cells.rows[begin] + (end - begin));
        continue;
      }
      saved += gain;
      append_errands(cells, cell, kQueriesPerErrand, errands);
    }
  });
  if (errands.empty() || !(forced || saved > costs.of_spreading(size, grid->cells.count())))
    return false;

  const auto spread = grid->values.get(0, [&] { return spread_values(*grid, job.columns, run); });
  // Neighbours on the last axis then share their planes of nodes.
  std::stable_sort(errands.begin(), errands.end(),
                   [](const Errand& a, const Errand& b) { return a.key < b.key; });
  const Buffer<Row> refused(count);
  parallel_ranges(run, std::ssize(errands), kErrandsPerTask, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(gather_errands)(job, *grid, *spread, cells, &errands[begin], end - begin,
                                      refused.data());
  });
  left = gather_leftovers(passed, errands, refused);
  count_served(kSpread, count - left.count);
  return true;
}

}  // namespace pysmooth
