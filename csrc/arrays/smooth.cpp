#include "arrays/smooth.hpp"

#include <algorithm>
#include <cmath>

#include "arrays/general.hpp"
#include "arrays/running.hpp"
#include "sums/route.hpp"

namespace pysmooth {
namespace {

// Minimum slab lengths: for the general routes with one, two or three axes, and for a running
// quantile.
constexpr Index kGeneralSlabs[] = {1 << 16, 256, 48}, kRunningSlab = 512;
// A slab is this many times as long as a window, so that little of the work is done twice.
constexpr Index kWindowsPerSlab = 4;

// The space is built from two opposite corners of the grid, which give the same scales as all its
// points would.
Grid make_grid(const ArrayModel& job) {
  double corners[2 * kGridAxes];
  for (int j = 0; j < job.dim; ++j) {
    const Coordinates& axis = job.coordinates[j];
    corners[j] = axis.x ? axis.x[0] : 0;
    corners[job.dim + j] = axis.x ? axis.x[axis.size - 1] : static_cast<double>(axis.size - 1);
  }
  const Kernel kernel = job.model.kernel;
  const Space space(corners, 2, job.dim, Space::Lengths{job.bandwidth, kernel.uniform()});
  return Grid(job.dim, job.coordinates, space.scale.data(), space.squared_radius, kernel,
              job.model.degree, job.order, job.side);
}

Plan plan_by_windows(const Grid& grid, Index least) {
  Plan plan;
  for (int j = grid.first_axis(); j < kGridAxes; ++j)
    plan.lengths[j] = std::max(least, kWindowsPerSlab * grid.axes[j].width(grid.far));
  return plan;
}

}  // namespace

Index smooth_array(const ArrayModel& job, SeriesArray array, const Run& run) {
  const Grid grid = make_grid(job);
  // The routes give a polynomial's coefficient. The derivative is order! times that.
  for (int k = 2; k <= job.order; ++k) array.first.result_factor *= k;
  const bool widened = job.model.min_neighbors > 0, quantile = !std::isnan(job.level);
  const GridAxis& last = grid.axes[kLastAxis];
  if (quantile && grid.flat() && !widened && !array.first.weights.data &&
      first_route() == kCheapest && last.width(grid.far) <= last.size) {
    Plan plan = plan_by_windows(grid, kRunningSlab);
    plan.rest = [&](const Bundle& one, const Patch& results, Index, const Run& inner) {
      run_quantile(grid, job.level, one, results, inner);
    };
    sweep(grid, array, plan, run);
    return 0;
  }

  Plan plan = widened || quantile ? Plan() : plan_convolution(grid, array.count());
  // A window that `min_neighbors` widens can depend on any point, so the whole series is one slab.
  if (!plan.convolved)
    plan = plan_by_windows(grid, widened ? kMostRows : kGeneralSlabs[grid.dim - 1]);
  GeneralRoutes general(job, grid);
  plan.rest = [&](const Bundle& one, const Patch& results, Index series, const Run& inner) {
    general.finish(one, results, series, inner);
  };
  sweep(grid, array, plan, run);
  return general.unsolved;
}

}  // namespace pysmooth
