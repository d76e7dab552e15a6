// Checks the core against direct sums, on processors for which CI has an emulator but no Python.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "api/point_index.hpp"
#include "finish/moments.hpp"
#include "finish/polynomials.hpp"
#include "sums/route.hpp"

namespace {

using namespace pysmooth;
using Vector = std::vector<double>;

constexpr Index kRows = 6000, kQueries = 101;

int failures = 0;

void expect(bool condition, const char* what, int dim) {
  if (!condition && ++failures <= 20) std::printf("wrong %s in %d columns\n", what, dim);
}

struct Case {
  // Rounded coordinates make ties, and put points exactly on the edges of balls.
  Case(int dim, bool rounded) : dim(dim), x(kRows * dim), y(kRows), at(kQueries * dim) {
    std::mt19937_64 bits(dim);
    for (Vector* values : {&x, &y, &at}) {
      for (double& value : *values) {
        value = rounded ? bits() % 21 / 20.0 : std::ldexp(bits() >> 11, -53);
      }
    }
  }

  Vector squared_distances(Index query) const {
    Vector squared(kRows);
    for (Index i = 0; i < kRows * dim; ++i) {
      const double offset = x[i] - at[query * dim + i % dim];
      squared[i / dim] += offset * offset;
    }
    return squared;
  }

  const int dim;
  Vector x, y, at;
};

double weight(Kernel kernel, double squared, double squared_radius) {
  if (kernel.gaussian()) return std::exp(-squared / squared_radius / 2);
  if (squared > squared_radius) return 0;
  return std::pow(1 - std::pow(squared / squared_radius, kernel.power / 2.0), kernel.exponent);
}

// Every route's sums, and its local linear fit to a plane, which is the plane itself.
void check_sums(const Case& data, Kernel kernel) {
  const int dim = data.dim;
  Vector plane(kRows, 1), expected(kQueries), sums(kQueries), estimates(kQueries);
  for (Index i = 0; i < kRows * dim; ++i) plane[i / dim] += data.x[i];
  const Space space(data.x.data(), kRows, dim, Space::kDistances);
  const Sample values(space, false, nullptr, data.y.data(), 1);
  const Sample responses(space, true, nullptr, plane.data(), 1);
  const Windows windows{
      .kernel = kernel, .queries = {data.at.data(), kQueries}, .squared_radius = 0.04 * dim * dim};
  std::int8_t degrees[kQueries];
  for (Index q = 0; q < kQueries; ++q) {
    const Vector squared = data.squared_distances(q);
    for (Index i = 0; i < kRows; ++i)
      expected[q] += weight(kernel, squared[i], windows.squared_radius) * data.y[i];
  }
  for (int route = 0; route < kRoutes; ++route) {
    start_from(Route(route));
    sum_moments(values, windows, 0, sums.data(), nullptr, Run{2});
    fit_polynomials(responses, Design(space, 1, 1), windows, {0, estimates.data(), degrees},
                    Run{2});
    for (Index q = 0; q < kQueries; ++q) {
      expect(std::abs(sums[q] - expected[q]) <= 1e-9 * expected[q], "sum", dim);
      const double* at = &data.at[q * dim];
      expect(std::abs(estimates[q] / std::accumulate(at, at + dim, 1.0) - 1) <= 1e-9, "fit", dim);
    }
  }
  start_from(kCheapest);
}

void check_neighbors(const Case& data, Index k) {
  const double radius = 0.3;
  const PointIndex index(data.x.data(), nullptr, kRows, data.dim);
  std::vector<Index> counts(kQueries), rows(kQueries * k), order(kRows);
  Vector distances(kQueries * k);
  index.count(data.at.data(), kQueries, radius, counts.data(), 2);
  index.nearest(data.at.data(), kQueries, k, distances.data(), rows.data(), 2);
  for (Index q = 0; q < kQueries; ++q) {
    const Vector squared = data.squared_distances(q);
    const auto inside = [&](double value) { return value <= radius * radius; };
    expect(counts[q] == std::ranges::count_if(squared, inside), "count", data.dim);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + k, {},
                              [&](Index row) { return std::pair(squared[row], row); });
    for (Index i = 0; i < k; ++i) {
      expect(rows[q * k + i] == order[i], "neighbour", data.dim);
      expect(distances[q * k + i] == std::sqrt(squared[order[i]]), "distance", data.dim);
    }
  }
}

}  // namespace

int main() {
  for (const int dim : {1, 2, 3, 5}) {
    for (const bool rounded : {false, true}) {
      const Case data(dim, rounded);
      for (const NamedKernel named : kKernels) check_sums(data, named.kernel);
      for (const Index k : {1, 10, 100}) check_neighbors(data, k);
    }
  }
  for (int route = 0; route < kRoutes; ++route)
    expect(served_by(Route(route)) > 0, "choice of route", 0);
  std::printf("self-check: %d wrong results\n", failures);
  return failures != 0;
}
