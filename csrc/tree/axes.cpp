#include "tree/axes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "tree/hash_table.hpp"

namespace pysmooth {
namespace {

constexpr Index kMostLevelsOfAxis = 256;

// Whether the axis is a plain line. On a cycle or the sphere, offsets are not differences of the
// stored values, so those values say nothing about them.
bool is_line(const Space& space, int axis) {
  return !(space.sphere > 0 && axis < 3) && !(space.periods.size() && space.periods[axis] > 0);
}

// The axis's distinct values in order, or none if there are too many.
std::vector<double> levels_of(const Space& space, int axis) {
  HashTable seen(std::min(space.size, kMostLevelsOfAxis));
  std::vector<double> levels;
  for (Index i = 0; i < space.size; ++i) {
    const double value = space.x[i * space.dim + axis] + 0.0;
    if (seen.insert(std::bit_cast<std::uint64_t>(value)) < std::ssize(levels)) continue;
    if (std::ssize(levels) == kMostLevelsOfAxis) return {};
    levels.push_back(value);
  }
  std::sort(levels.begin(), levels.end());
  return levels;
}

// A combination of the axes' offsets from the first point, and its values at a few points.
struct Combination {
  std::vector<double> factors, values;

  double dot(const Combination& other) const {
    return std::inner_product(values.begin(), values.end(), other.values.begin(), 0.0);
  }
  void add(double times, const Combination& other) {
    for (std::size_t i = 0; i < factors.size(); ++i) factors[i] += times * other.factors[i];
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += times * other.values[i];
  }
};

// Whether the combination is only rounding noise at every point, and also far below one unit of the
// scaled axis.
bool vanishes(const Space& space, const Combination& combination, int axis) {
  double size = 0;
  for (int j = 0; j <= axis; ++j)
    size += std::abs(combination.factors[j]) * std::max(-space.low[j], space.high[j]);
  const double limit = std::min(32 * kEpsilon * size, 1e-9);
  for (Index i = 0; i < space.size; ++i) {
    double value = 0;
    for (int j = 0; j <= axis; ++j)
      value += combination.factors[j] * (space.x[i * space.dim + j] - space.x[j]);
    if (!(std::abs(value) <= limit)) return false;
  }
  return true;
}

// Gram–Schmidt on a few points proposes each dependence, and all the points must confirm it.
void find_dependent(const Space& space, bool* dependent) {
  const Index dim = space.dim, count = std::min(space.size, 4 * dim + 128);
  std::vector<Combination> basis;
  for (int axis = 0; axis < dim; ++axis) {
    if (!is_line(space, axis)) continue;
    dependent[axis] = space.low[axis] == space.high[axis];
    if (dependent[axis]) continue;
    Combination rest{std::vector<double>(dim), std::vector<double>(count)};
    rest.factors[axis] = space.scale[axis];
    for (Index i = 0; i < count; ++i) {
      rest.values[i] =
          (space.x[i * space.size / count * dim + axis] - space.x[axis]) * space.scale[axis];
    }
    const double before = rest.dot(rest);
    for (int round = 0; round < 2; ++round) {
      for (const Combination& other : basis) rest.add(-rest.dot(other) / other.dot(other), other);
    }
    if (rest.dot(rest) > 1e-16 * before) {
      basis.push_back(std::move(rest));
    } else {
      // An axis that is tiny in scaled units would also vanish, so require that it varied
      // beforehand.
      dependent[axis] = before > 1e-200 && vanishes(space, rest, axis);
    }
  }
}

}  // namespace

Axes::Axes(const Space& space) : Axes(space.dim) {
  for (int j = 0; j < space.periods.size(); ++j) grain[j] = space.periods[j];
  if (space.sphere > 0) lie_on_sphere(space.sphere);
  if (space.dim == 1) {
    dependent[0] = space.varying_axes == 0 && is_line(space, 0);
    return;
  }
  find_dependent(space, dependent.data());
  std::vector<double> all;
  for (int j = 0; j < space.dim; ++j) {
    const std::vector<double> some =
        is_line(space, j) ? levels_of(space, j) : std::vector<double>();
    all.insert(all.end(), some.begin(), some.end());
    starts[j + 1] = std::ssize(all);
    if (some.size() < 2 || 4 * std::ssize(some) > space.size) continue;
    gaps[j] = kInfinity;
    for (std::size_t i = 1; i < some.size(); ++i)
      gaps[j] = std::min(gaps[j], (some[i] - some[i - 1]) * space.scale[j]);
  }
  levels = Buffer<double>(std::ssize(all));
  std::copy(all.begin(), all.end(), levels.data());
}

}  // namespace pysmooth
