#include "grid/rows.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "grid/sweep.hpp"

namespace pysmooth {
namespace {

// Fewer points do not repay the set-up.
constexpr Index kLeastPoints = 256;

// One column of the points: its distinct values, and the number of points from one to the next.
struct Factor {
  int column;
  Index stride;
  std::vector<double> values;
};

// The columns, from the slowest varying to the fastest, if the points run through all combinations
// of ascending values, as those of a flattened array do. Otherwise the result is empty.
std::vector<Factor> find_factors(const Space& space) {
  const auto at = [&](Index point, int column) { return space.x[point * space.dim + column]; };
  std::vector<Factor> factors;
  for (int j = 0; j < space.dim; ++j) {
    Index stride = 1;
    while (stride < space.size && at(stride, j) == at(0, j)) ++stride;
    factors.push_back({j, stride, {}});
  }
  std::ranges::sort(factors, std::greater(), &Factor::stride);
  Index cycle = space.size;
  for (auto& [column, stride, values] : factors) {
    if (cycle == stride || cycle % stride != 0) return {};
    for (Index point = 0; point < cycle; point += stride) {
      if (point > 0 && !(at(point, column) > values.back())) return {};
      values.push_back(at(point, column));
    }
    for (Index point = 0; point < space.size;) {
      for (const double value : values) {
        for (Index i = 0; i < stride; ++i) {
          if (at(point++, column) != value) return {};
        }
      }
    }
    cycle = stride;
  }
  return cycle == 1 ? factors : std::vector<Factor>();
}

bool are_own_points(const Space& space, Queries queries) {
  return queries.own || (queries.count == space.size &&
                         std::equal(space.x, space.x + space.size * space.dim, queries.at));
}

char* bytes_of(const double* array) { return reinterpret_cast<char*>(const_cast<double*>(array)); }

}  // namespace

bool fit_rows_on_grid(const Space& space, const double* weights, const double* y, int responses,
                      const Design& design, const Windows& windows, const Solution& solution,
                      const Run& run, Leftovers& left) {
  const int dim = space.dim;
  if (space.size < kLeastPoints || dim > kGridAxes || (dim > 1 && solution.order > 0) ||
      space.has_parts() || windows.squared_radii || design.full_degree < design.degree ||
      solution.order > design.degree || !are_own_points(space, windows.queries))
    return false;
  // One column is its own list of values, and is even only if it ascends.
  const std::vector<Factor> factors =
      dim == 1 ? std::vector<Factor>{{0, 1, {}}} : find_factors(space);
  if (factors.empty()) return false;

  constexpr Index kBytes = sizeof(double);
  SeriesArray array{{{bytes_of(y)}, {bytes_of(weights)}, {bytes_of(solution.coefficients)}},
                    {{responses, kBytes, 0, kBytes}}};
  Coordinates coordinates[kGridAxes];
  double scale[kGridAxes];
  for (int j = 0; j < dim; ++j) {
    const auto& [column, stride, values] = factors[j];
    coordinates[j] = dim == 1 ? Coordinates{space.x, nullptr, space.size}
                              : Coordinates{values.data(), nullptr, std::ssize(values)};
    scale[j] = space.scale[column];
    const int axis = kGridAxes - dim + j;
    array.first.weights.strides[axis] = stride * kBytes;
    array.first.values.strides[axis] = array.first.results.strides[axis] =
        stride * responses * kBytes;
  }
  const Grid grid(dim, coordinates, scale, windows.squared_radius, windows.kernel, design.degree,
                  solution.order, kBothSides);
  // Only the careful route can tell whether very faint neighbours determine a term.
  const auto suits = [&](const GridAxis& axis) {
    return axis.even() &&
           design.degree * axis.step * axis.scale <= 8 * std::sqrt(grid.squared_radius);
  };
  if (!std::all_of(grid.axes + grid.first_axis(), grid.axes + kGridAxes, suits)) return false;
  const Plan plan = plan_convolution(grid, responses);
  if (!plan.convolved) return false;
  if (weights) array.scale_weights(*std::max_element(weights, weights + space.size));
  sweep(grid, array, plan, run);

  std::fill_n(solution.degrees, space.size, design.degree);
  for (Index point = 0; point < space.size; ++point) {
    const double* const results = solution.coefficients + point * responses;
    if (std::all_of(results, results + responses, [](double value) { return value < kPending; }))
      continue;
    left.rows.grow(left.count + 1);
    left.rows[left.count++] = point;
  }
  return true;
}

}  // namespace pysmooth
