// Lays out the grid on the sphere, and chooses where it pays.
#include "sums/series/sphere.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "sums/caches.hpp"
#include "sums/series/errands.hpp"

namespace pysmooth {
namespace {

// In bandwidths, the parallels of a served brick and its neighbours have at least this radius.
// Then a window reaches no pole, and varies along a parallel nearly as it does along a line.
constexpr double kLeastParallel = 14;
// In bandwidths: the spacing suits a parallel whose radius exceeds every point's by this much.
constexpr double kParallelMargin = 4;
// Bricks are not served where the meridians have converged by more than this factor.
constexpr double kMostConvergence = 8;
// On a sphere of more bandwidths than this, the rounding of angles far from the grid's origin would
// leave little to certify.
constexpr double kLargestRadius = 3e4;
// All the points beyond the reach together weigh less than exp(-kLogTail) times one point at the
// query.
constexpr double kLogTail = 30;
// The most by which the four interpolations together magnify the error of a weight between nodes.
constexpr double kLebesgue = 16;

// Costs are in multiply-adds. This is that of one layer of a brick, before meridians converge.
constexpr double kCostOfLayer = 1e6;
// A brick's table of weights costs as much as this many layers.
constexpr double kLayersForWeights = 4;
// The costs for one point or query: of one layer's stencil, and of finding its place on the grid.
constexpr double kCostOfStencil = 2'000, kCostOfCharting = 3'000;
// The share of the points within two bricks that the tree would visit.
constexpr double kVisitedShare = 0.7;
// With fewer points than this in the average cell, the tree is cheaper nearly everywhere.
constexpr Index kLeastOccupancy = 16;
// Patches have about 500 nodes in a cell, and cost less if it holds more queries than this.
constexpr Index kQueriesForPatches = 4000;

// The sources may hold kRoom numbers, or kRoomPerValue for each value of the sample if that is
// more.
constexpr Index kRoom = 1 << 24, kRoomPerValue = 16;
// The moments that are held at a time take about this many numbers.
constexpr Index kMostMoments = 1 << 23;
// Partial sums restart after this many points, which bounds their rounding error.
constexpr Index kPointsPerTask = 512;
// This many columns of such partial sums are held at a time.
constexpr Index kMostPartialSums = 256;
constexpr Index kQueriesPerErrand = 2048;

// Puts the grid's origin near the median of a few points.
void set_origin(const Space& space, SphereGrid& grid) {
  double middle[3];
  for (int j = 0; j < 3; ++j) middle[j] = rough_median(space, j);
  const double latitude = std::atan2(middle[2], std::hypot(middle[0], middle[1]));
  const double longitude = std::atan2(middle[1], middle[0]);
  const double parallel = space.sphere * std::cos(latitude);
  grid.origin[0] = parallel * std::cos(longitude), grid.origin[1] = parallel * std::sin(longitude);
  grid.origin[2] = space.sphere * std::sin(latitude), grid.origin_latitude = latitude;
}

// Latitudes and longitudes, in spacings from the origin, for the places at `point(0)` to
// `point(count - 1)`. The sines of those angles come from differences of coordinates, so their
// rounding errors are relative to the distance from the origin, and not to the sphere's radius.
template <class Point>
Buffer<double> chart(const SphereGrid& grid, Index count, const Point& point, const Run& run) {
  const double x0 = grid.origin[0], y0 = grid.origin[1], z0 = grid.origin[2];
  const double parallel0 = std::hypot(x0, y0);
  Buffer<double> charted(2 * count);
  parallel_ranges(run, count, 1 << 14, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const double* const at = point(i);
      const double x = at[0], y = at[1], z = at[2], parallel = std::hypot(x, y);
      const double outwards = ((x - x0) * (x + x0) + (y - y0) * (y + y0)) / (parallel + parallel0);
      const double north = (z - z0) * parallel0 - outwards * z0;
      const double east = (y - y0) * x0 - (x - x0) * y0;
      charted[2 * i] = std::atan2(north, parallel * parallel0 + z * z0) / grid.steps[0];
      charted[2 * i + 1] = std::atan2(east, x * x0 + y * y0) / grid.steps[1];
    }
  });
  return charted;
}

// Adds a cell's brick and the eight around it to `bricks`.
void insert_around(const SphereGrid& grid, CellKey cell, SphereBricks& bricks) {
  for (int n = 0; n < 9; ++n) {
    const CellKey key = grid.moved(cell, n / 3 - 1, n % 3 - 1);
    const Index number = bricks.numbers.insert(key);
    bricks.keys.grow(bricks.numbers.size()), bricks.keys[number] = key;
  }
}

}  // namespace

// What the route builds from a sample. It has no cells if the points are too thin.
class SphereSources : public SphereGrid {
 public:
  struct Values : SphereBricks {
    // By column: the sum of all absolute values.
    std::vector<double> magnitudes;
  };

  SphereSources(const Job& job, double sphere_in_bandwidths, const Run& run) {
    const Space& space = job.sample.space;
    radius = sphere_in_bandwidths;
    const double height = std::clamp(0.0, space.low[2], space.high[2]) / space.sphere;
    const double longest = radius * std::sqrt(std::max(1 - height * height, 0.0)) + kParallelMargin;
    lattice.dim = 2;
    lattice.turn[1] = std::ceil(2 * std::numbers::pi * longest / kSphereSpacing / kSphereSide);
    for (int j = 0; j < 2; ++j)
      lattice.width[j] = kSphereSide, lattice.origin[j] = -std::ldexp(1.0, lattice.bits() - 1);
    steps[0] = kSphereSpacing / radius;
    steps[1] = 2 * std::numbers::pi / (lattice.turn[1] * kSphereSide);
    set_origin(space, *this);

    const Buffer<double> charted =
        chart(*this, space.size, [&](Index i) { return space.x + 3 * i; }, run);
    const Index most_cells = job.route == kSphere ? space.size : space.size / kLeastOccupancy;
    const Index room = std::max(kRoom / job.columns, kRoomPerValue * space.size) / 2 / kSphereArea;
    if (!bin_points(lattice, charted.data(), space.size, &job.sample, std::min(most_cells, room),
                    cells, run) ||
        count_points(run) > room) {
      cells = Cells();
    }
  }

  // The ratio of height to width of the grid's squares, at its largest in the bricks around a cell.
  // It is infinite if those bricks are too near a pole.
  double convergence(CellKey cell) const {
    const double farthest =
        std::max(-latitude(cell, -kSphereSide - 1), latitude(cell, 2 * kSphereSide));
    const double parallel = radius * std::cos(std::min(farthest, std::numbers::pi / 2));
    return parallel >= kLeastParallel ? kSphereSpacing / (parallel * steps[1]) : kInfinity;
  }

  // The number of points in the bricks that lie within two brick heights of a cell.
  double points_around(CellKey cell) const {
    const Index wide = std::lround(2 * convergence(cell));
    double points = 0;
    for (Index north = -2; north <= 2; ++north) {
      for (Index east = -wide; east <= wide; ++east) {
        if (const Index brick = occupied_.find(moved(cell, north, east)); brick >= 0)
          points += points_[brick];
      }
    }
    return points;
  }

  std::shared_ptr<const Values> values(int columns, const Run& run) const {
    return values_.get(0, [&] { return spread(columns, run); });
  }

  Cells cells;

 private:
  // Counts the points in each brick. Returns how many bricks their stencils reach.
  Index count_points(const Run& run) {
    SphereBricks reached;
    parallel_ranges(run.serial(), cells.count(), 1 << 12, [&](Index begin, Index end) {
      for (Index cell = begin; cell < end; ++cell) {
        const Index brick = occupied_.insert(lattice.wrapped(cells.keys[cell]));
        points_.resize(occupied_.size());
        points_[brick] += cells.starts[cell + 1] - cells.starts[cell];
        insert_around(*this, cells.keys[cell], reached);
      }
    });
    return reached.numbers.size();
  }

  std::shared_ptr<const Values> spread(int columns, const Run& run) const {
    auto made = std::make_shared<Values>();
    std::vector<Errand> tasks;
    for (Index cell = 0; cell < cells.count(); ++cell) {
      insert_around(*this, cells.keys[cell], *made);
      append_errands(cells, cell, kPointsPerTask, tasks);
    }
    made->layers = 2 * columns, made->magnitudes.resize(columns);
    made->values = Buffer<double>(made->numbers.size() * made->layers * kSphereArea, 0);
    const Index size = Index{columns} * stencil.side * stencil.side;
    const Index together = std::min(ceil_div(kMostPartialSums, columns), Index{std::ssize(tasks)});
    const Buffer<double> sums(together * size);
    for (Index first = 0; first < std::ssize(tasks); first += together) {
      const Index count = std::min<Index>(together, std::ssize(tasks) - first);
      parallel_for(run, count, [&](Index i) {
        std::fill_n(&sums[i * size], size, 0.0);
        PYSMOOTH_DISPATCH(add_to_grid)(stencil, cells, columns, tasks[first + i].begin,
                                       tasks[first + i].end, &sums[i * size]);
      });
      parallel_for(run.serial(), count,
                   [&](Index i) { add_to_bricks(tasks[first + i], &sums[i * size], *made); });
    }
    return made;
  }

  // Adds a task's sums at the nodes to the bricks, and its points' absolute values to their
  // squares.
  void add_to_bricks(const Errand& task, const double* sums, Values& to) const {
    const Index columns = to.layers / 2, side = stencil.side;
    for (int n = 0; n < 9; ++n) {
      double* out = to.find(moved(task.key, n / 3 - 1, n % 3 - 1));
      for (Index c = 0; c < columns; ++c) {
        const double* from = sums + c * side * side + (n / 3 * side + n % 3) * kSphereSide;
        for (int row = 0; row < kSphereSide; ++row, from += side, out += kSphereSide) {
          for (int k = 0; k < kSphereSide; ++k) out[k] += from[k];
        }
      }
    }
    double* const squares = to.find(lattice.wrapped(task.key)) + columns * kSphereArea;
    for (Index point = task.begin; point < task.end; ++point) {
      const Index square = square_of(cells, point);
      for (int c = 0; c < columns; ++c) {
        const double magnitude = std::abs(cells.value(point, c));
        squares[c * kSphereArea + square] += magnitude, to.magnitudes[c] += magnitude;
      }
    }
  }

  // The bricks that hold points, and how many each does.
  HashTable occupied_;
  std::vector<double> points_;
  Cached<Values> values_;
};

namespace {

// As SpherePass::moments.
std::vector<Row> moments_by_layer(const Job& job) {
  const Monomials& monomials = job.monomials;
  std::vector<Row> moments;
  for (int c = 0; c < job.columns; ++c) {
    for (int east = 0; east <= job.degree(c); ++east) {
      Index monomial = 0;
      for (int k = 0; k < east; ++k) monomial = monomials.times_variable(monomial, 1);
      moments.push_back(job.offset(c) + monomial);
      for (int north = 1; north + east <= job.degree(c); ++north) {
        monomial = monomials.times_variable(monomial, 0);
        moments.push_back(job.offset(c) + monomial);
      }
    }
  }
  return moments;
}

// What the route costs, and what it saves over the tree.
class Costs {
 public:
  Costs(const Job& job, Index layers)
      : of_brick(kCostOfLayer * (layers + kLayersForWeights)),
        of_points(job.sample.space.size * (job.columns * kCostOfStencil + kCostOfCharting) *
                  (job.windows.once ? 1 : kRepaidIfKept)),
        of_pair_(kTreeSlowness * (kCostOfPair + job.moment_count)),
        of_query_(layers * kCostOfStencil + kCostOfCharting) {}

  // The saving on `queries` queries, for each of which the tree would visit `visited` points.
  double saved(Index queries, double visited) const {
    return queries * (visited * of_pair_ - of_query_);
  }

  const double of_brick, of_points;

 private:
  const double of_pair_, of_query_;
};

// Returns the errands that are worth running, from south to north, and lists the other queries.
std::vector<Errand> choose_errands(const SphereSources& grid, const Cells& queries,
                                   const Costs& costs, bool forced, Index most_queries,
                                   const Run& run, std::vector<Row>& passed) {
  std::vector<Errand> errands;
  SphereBricks needed;
  double saved = 0;
  parallel_ranges(run.serial(), queries.count(), 1 << 10, [&](Index first_cell, Index end_cell) {
    for (Index cell = first_cell; cell < end_cell; ++cell) {
      const CellKey key = queries.keys[cell];
      const Index begin = queries.starts[cell], end = queries.starts[cell + 1];
      const double convergence = grid.convergence(key), of_brick = convergence * costs.of_brick;
      const double around = convergence <= kMostConvergence ? grid.points_around(key) : 0;
      const double gain = costs.saved(end - begin, kVisitedShare * around);
      if (!(around > 0 && end - begin <= most_queries && (forced || gain > of_brick))) {
        passed.insert(passed.end(), &queries.rows[begin], &queries.rows[begin] + (end - begin));
        continue;
      }
      const Index before = needed.numbers.size();
      insert_around(grid, key, needed);
      saved += gain - (needed.numbers.size() - before) * of_brick;
      append_errands(queries, cell, kQueriesPerErrand, errands);
    }
  });
  if (!forced && !(saved > costs.of_points)) return {};
  std::stable_sort(errands.begin(), errands.end(),
                   [](const Errand& a, const Errand& b) { return a.key < b.key; });
  return errands;
}

void run_errands(const SpherePass& pass, const Cells& queries, std::vector<Errand>& errands,
                 Row* left_over, const Run& run) {
  SphereBricks moments;
  moments.layers = pass.moment_layers + 2 * pass.job.columns;
  const Index size = moments.layers * kSphereArea;
  for (Index begin = 0, end = 0; begin < std::ssize(errands); begin = end) {
    moments.numbers = HashTable();
    while (end < std::ssize(errands) && moments.numbers.size() * size < kMostMoments)
      insert_around(pass.grid, errands[end++].key, moments);
    if (const Index count = moments.numbers.size() * size; count > moments.values.size())
      moments.values = Buffer<double>(count);
    parallel_for(run, moments.numbers.size(), [&](Index brick) {
      PYSMOOTH_DISPATCH(convolve_on_sphere)(pass, moments.keys[brick],
                                            &moments.values[brick * size]);
    });
    parallel_for(run, end - begin, [&](Index i) {
      PYSMOOTH_DISPATCH(gather_on_sphere)(pass, moments, queries, errands[begin + i], left_over);
    });
  }
}

}  // namespace

bool sum_on_sphere(const Job& job, const Run& run, Leftovers& left, bool before_patches) {
  const Space& space = job.sample.space;
  const Windows& windows = job.windows;
  const bool forced = job.route == kSphere;
  if (space.sphere == 0 || space.dim != 3 || space.categories || !windows.kernel.gaussian() ||
      !windows.have_common_radius() || job.top_degree > kMostSphereDegree ||
      !(forced || job.route == kCheapest) ||
      !(windows.squared_radius > 1e-60 && windows.squared_radius < 1e60)) {
    return false;
  }
  const double radius = space.sphere * job.scale[0] / std::sqrt(windows.squared_radius);
  if (!(radius > kLeastParallel && radius < kLargestRadius)) return false;
  const Index count = windows.count();
  const std::vector<Row> moments = moments_by_layer(job);
  const Costs costs(job, std::ssize(moments));
  // A quick test, as if all the queries lay in one cell and reached every point.
  if (!forced && costs.saved(count, space.size) < costs.of_points + 9 * costs.of_brick)
    return false;

  // The grid is cached even for a radius that is used once, because patches ask for their nodes in
  // several rounds.
  const auto grid = job.sample.caches->on_sphere.get({windows.squared_radius, forced}, [&] {
    return std::make_shared<SphereSources>(job, radius, run);
  });
  if (grid->cells.count() == 0) return false;
  const bool own = windows.queries.own && !windows.subset.rows;
  Cells binned;
  if (!own) {
    const auto query = [&](Index i) { return windows.queries.at + 3 * windows.query(i); };
    const Buffer<double> charted = chart(*grid, count, query, run);
    bin_points(grid->lattice, charted.data(), count, nullptr, count, binned, run);
    for (Index i = 0; i < count; ++i) binned.rows[i] = windows.query(binned.rows[i]);
  }
  const Cells& queries = own ? grid->cells : binned;
  std::vector<Row> passed;
  const Index most_queries = before_patches ? kQueriesForPatches : count;
  std::vector<Errand> errands =
      choose_errands(*grid, queries, costs, forced, most_queries, run, passed);
  if (errands.empty()) return false;

  const auto sources = grid->values(job.columns, run);
  const double reach = std::sqrt(2 * (std::log(space.size) + kLogTail) + job.top_degree);
  std::vector<double> tails = sources->magnitudes;
  for (double& tail : tails) {
    tail *=
        kLebesgue * std::exp(-reach * reach / 2) * std::pow(reach / kSphereGrowth, job.top_degree);
  }
  const Buffer<Row> refused(count);
  run_errands({job, *grid, *sources, reach, tails.data(), moments.data(), std::ssize(moments)},
              queries, errands, refused.data(), run);
  left = gather_leftovers(passed, errands, refused);
  count_served(kSphere, count - left.count);
  return true;
}

}  // namespace pysmooth
