#include "arrays/smooth.hpp"

#include <cmath>

#include "arrays/general.hpp"
#include "arrays/running.hpp"
#include "sums/route.hpp"

namespace pysmooth {
namespace {

// The least lengths of a tile for the general routes, by the number of axes, and for a running
// quantile.
constexpr Index kGeneralTiles[] = {1 << 16, 256, 48}, kRunningTile = 512;
// A tile is this many times as long as a window, so that little of the work is done twice.
constexpr Index kWindowsPerTile = 4;

// The points at the two far corners of the grid have the scales of all its points.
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

Tiling tiling_by_windows(const Grid& grid, Index least) {
  Tiling tiling;
  for (int j = grid.first_axis(); j < kGridAxes; ++j)
    tiling.lengths[j] = std::max(least, kWindowsPerTile * grid.axes[j].width(grid.far));
  return tiling;
}

}  // namespace

Index smooth_array(const ArrayModel& job, SeriesArray array, const Run& run) {
  const Grid grid = make_grid(job);
  // The routes give a polynomial's coefficients.
  for (int k = 2; k <= job.order; ++k) array.first.result_factor *= k;
  const bool widened = job.model.min_neighbors > 0, quantile = !std::isnan(job.level);
  const GridAxis& last = grid.axes[kLastAxis];
  if (quantile && grid.flat() && !widened && !array.first.weights.data &&
      first_route() == kCheapest && last.width(grid.far) <= last.size) {
    Tiling tiling = tiling_by_windows(grid, kRunningTile);
    tiling.rest = [&](const Bundle& one, const Patch& results, Index, const Run& inner) {
      run_quantile(grid, job.level, one, results, inner);
    };
    sweep(grid, array, tiling, run);
    return 0;
  }

  Tiling tiling = widened || quantile ? Tiling() : tiling_for_convolution(grid, array.count());
  // A window that is widened depends on all the points, so its series is one tile.
  if (!tiling.convolved)
    tiling = tiling_by_windows(grid, widened ? kMostRows : kGeneralTiles[grid.dim - 1]);
  GeneralRoutes general(job, grid);
  tiling.rest = [&](const Bundle& one, const Patch& results, Index series, const Run& inner) {
    general.finish(one, results, series, inner);
  };
  sweep(grid, array, tiling, run);
  return general.unsolved;
}

}  // namespace pysmooth
