// Arrays: the grid route, with and without gaps, and running quantiles.
#include <algorithm>

#include "arrays/smooth.hpp"
#include "check.hpp"

namespace pysmooth::check {
namespace {

// By the number of axes. Each has kRows entries.
constexpr Index kShapes[3][3] = {{kRows}, {40, 150}, {10, 20, 30}};

struct Array {
  Array(int dim, Kernel kernel, bool even) : dim(dim), kernel(kernel), points(kRows * dim) {
    Index stride = kRows;
    for (int j = 0; j < dim; ++j) {
      const Index size = kShapes[dim - 1][j];
      for (Index i = 0; i < size; ++i) x[j].push_back(i + (even ? 0 : std::sin(i) / 3));
      strides[j] = stride /= size, coordinates[j] = {x[j].data(), nullptr, size};
      for (Index i = 0; i < kRows; ++i) points[i * dim + j] = x[j][i / stride % size];
    }
  }

  Vector smooth(Vector values, int degree, Side side, double level = kNaN) const {
    Vector results(kRows);
    SeriesArray array{{}, {{1, 0, 0, 0}}};
    array.first.values.data = reinterpret_cast<char*>(values.data());
    array.first.results.data = reinterpret_cast<char*>(results.data());
    for (int j = 0; j < dim; ++j) {
      const int axis = kGridAxes - dim + j;
      array.first.values.strides[axis] = array.first.results.strides[axis] = 8 * strides[j];
    }
    const double lengths[] = {bandwidth, bandwidth, bandwidth};
    smooth_array({{kernel, degree}, dim, coordinates, lengths, 0, side, level}, array, Run{2});
    return results;
  }

  double weight_of(Index point, Index query, Side side) const {
    double squared = 0;
    for (int j = 0; j < dim; ++j)
      squared += std::pow(points[point * dim + j] - points[query * dim + j], 2);
    return side == kPast && point > query ? 0 : weight(kernel, squared, bandwidth * bandwidth);
  }

  const int dim;
  const Kernel kernel;
  const double bandwidth = kernel.gaussian() ? 1.7 : dim == 1 ? 17.5 : 2.5;
  Vector x[3], points;
  Coordinates coordinates[3];
  Index strides[3];
};

void check_array(const Array& array, Vector values, bool gaps, Side side) {
  const int dim = array.dim;
  Vector planted(kRows);
  for (Index i = 0; i < kRows; ++i) {
    planted[i] = plane(&array.points[i * dim], dim);
    if (gaps && i % 7 == 3) planted[i] = values[i] = kNaN;
  }
  const bool running = dim == 1 && array.kernel.uniform();
  const Vector means = array.smooth(values, 0, side), planes = array.smooth(planted, 1, side),
               medians = running ? array.smooth(values, 0, side, 0.5) : Vector();
  for (Index query = 0; query < kRows; query += 857) {
    double sum = 0, total = 0;
    Vector window;
    for (Index i = 0; i < kRows; ++i) {
      const double weight = std::isnan(values[i]) ? 0 : array.weight_of(i, query, side);
      if (weight > 0) sum += weight * values[i], total += weight, window.push_back(values[i]);
    }
    expect_close(means[query], sum / total, "mean on a grid", dim);
    expect_close(planes[query], plane(&array.points[query * dim], dim), "line on a grid", dim);
    if (!running) continue;
    std::sort(window.begin(), window.end());
    expect(medians[query] == window[(window.size() - 1) / 2], "running median", dim);
  }
}

}  // namespace

void check_grids(const Case& data, Kernel kernel) {
  const Index before = slabs_convolved();
  for (const bool even : {true, false}) {
    const Array array(data.dim, kernel, even);
    for (const bool gaps : {false, true}) {
      check_array(array, data.y, gaps, kBothSides);
      if (data.dim == 1) check_array(array, data.y, gaps, kPast);
    }
  }
  const bool separable = data.dim == 1 || kernel.gaussian();
  expect((slabs_convolved() > before) == separable, "choice of the grid route", data.dim);
}

}  // namespace pysmooth::check
