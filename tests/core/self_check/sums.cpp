// Kernel sums, on lines, cycles, the sphere and categories, and their variances under dependence.
#include <algorithm>
#include <numbers>

#include "check.hpp"
#include "dependence/ordered_rows.hpp"
#include "finish/moments.hpp"
#include "sums/route.hpp"

namespace pysmooth::check {

// Every route's sums, and its local linear fit to a plane, which is the plane itself.
void check_sums(const Case& data, Kernel kernel) {
  const int dim = data.dim;
  Vector flat(kRows), expected(kQueries), sums(kQueries), estimates(kQueries);
  for (Index i = 0; i < kRows; ++i) flat[i] = plane(&data.x[i * dim], dim);
  const Space space(data.x.data(), kRows, dim, Space::kDistances);
  const Sample values(space, false, nullptr, data.y.data(), 1);
  const Sample responses(space, true, nullptr, flat.data(), 1);
  const Windows windows{
      .kernel = kernel, .queries = {data.at.data(), kQueries}, .squared_radius = 0.04 * dim * dim};
  std::int8_t degrees[kQueries];
  for (Index q = 0; q < kQueries; ++q) {
    const Vector squared = data.squared_distances(data.query(q));
    for (Index i = 0; i < kRows; ++i)
      expected[q] += weight(kernel, squared[i], windows.squared_radius) * data.y[i];
  }
  for (int route = 0; route < kRoutes; ++route) {
    start_from(Route(route));
    sum_moments(values, windows, 0, sums.data(), nullptr, Run{2});
    fit_polynomials(responses, Design(space, 1, 1), windows, {0, estimates.data(), degrees},
                    Run{2});
    for (Index q = 0; q < kQueries; ++q) {
      expect_close(sums[q], expected[q], "sum", dim);
      expect_close(estimates[q], plane(data.query(q), dim), "fit", dim);
    }
  }
  start_from(kCheapest);
}

namespace {

// `recode` turns a point of the cube into one of the geometry, and `weigh` is a pair's weight.
template <class Recode, class Weigh>
void check_geometry(Case data, Kernel kernel, Geometry geometry, const double* bandwidth,
                    const char* what, const Recode& recode, const Weigh& weigh) {
  for (Vector* points : {&data.x, &data.at})
    for (std::size_t i = 0; i < points->size(); i += data.dim) recode(&(*points)[i]);
  const Space space(data.x.data(), kRows, data.dim, {bandwidth, false}, geometry);
  Buffer<double> placed;
  const Windows windows{.kernel = kernel,
                        .queries = space.place(data.at.data(), kQueries, placed),
                        .squared_radius = space.squared_radius};
  Vector sums(kQueries);
  sum_moments(Sample(space, false, nullptr, data.y.data(), 1), windows, 0, sums.data(), nullptr,
              Run{2});
  for (Index q = 0; q < kQueries; q += 5) {
    double expected = 0;
    for (Index i = 0; i < kRows; ++i)
      expected += weigh(&data.x[data.dim * i], data.query(q)) * data.y[i];
    expect_close(sums[q], expected, what, data.dim);
  }
}

double square(double value) { return value * value; }

// Between two places, on the unit sphere.
double squared_half_chord(const double* a, const double* b) {
  constexpr double kDegree = std::numbers::pi / 180;
  return square(std::sin((a[0] - b[0]) * kDegree / 2)) +
         std::cos(a[0] * kDegree) * std::cos(b[0] * kDegree) *
             square(std::sin((a[1] - b[1]) * kDegree / 2));
}

}  // namespace

void check_grid_on_sphere(const Case& data) {
  const std::uint8_t places[] = {kLatitude, kLongitude};
  const double radii[] = {1, 1}, arcs[] = {0.02, 0.02};
  start_from(kSphere);
  check_geometry(
      data, Kernel{0, 0}, {places, radii}, arcs, "sum on the sphere's grid",
      [](double* point) { point[0] = 40 + 6 * point[0], point[1] = 177 + 6 * point[1]; },
      [](const double* a, const double* b) {
        return weight(Kernel{0, 0}, squared_half_chord(a, b), square(std::sin(0.01)));
      });
  start_from(kCheapest);
}

void check_geometries(const Case& data, Kernel kernel) {
  const std::uint8_t mixed[] = {kCycle, kLine, kCategory},
                     places[] = {kLatitude, kLongitude, kLine};
  const double period_and_lambda[] = {1, 0, 0.3}, lengths[] = {0.23, 0.23, 1};
  check_geometry(
      data, kernel, {mixed, period_and_lambda}, lengths, "sum on a cycle with a category",
      [](double* point) { point[0] = std::fmod(point[0], 1), point[2] = std::floor(3 * point[2]); },
      [&](const double* a, const double* b) {
        double total = 0;
        for (int turns = -3; turns <= 3; ++turns)
          total += weight(kernel, square(a[0] + turns - b[0]) + square(a[1] - b[1]), square(0.23));
        return a[2] == b[2] ? total : 0.3 * total;
      });

  const double radii[] = {1, 1, 0}, arcs[] = {0.7, 0.7, 0.43};
  check_geometry(
      data, kernel, {places, radii}, arcs, "sum on the sphere",
      [](double* point) { point[0] = 180 * point[0] - 90, point[1] *= 360; },
      [&](const double* a, const double* b) {
        return weight(
            kernel,
            squared_half_chord(a, b) / square(std::sin(0.35)) + square((a[2] - b[2]) / 0.43), 1);
      });
}

// The variance of a kernel sum under autoregressive noise, and its sandwich for clusters.
void check_dependence(Case data, Kernel kernel) {
  std::ranges::sort(data.x);
  constexpr Index kClusterRows = 7;
  constexpr double kCorrelation = 0.6, kSquaredRadius = 0.0121;
  const Space space(data.x.data(), kRows, 1, Space::kDistances);
  Vector ones(kQueries, 1), zeros(kQueries), centres = data.at, values(2 * kRows, 1);
  std::vector<std::uint8_t> tied(kQueries);
  std::vector<Index> clusters(kRows);
  for (Index i = 0; i < kRows; ++i) values[2 * i + 1] = data.y[i], clusters[i] = i / kClusterRows;
  const EquivalentKernels kernels{
      {.kernel = kernel, .queries = {data.at.data(), kQueries}, .squared_radius = kSquaredRadius},
      {ones.data(), centres.data(), zeros.data(), tied.data()},
      0};
  const OrderedRows rows(space, data.x.data(), nullptr, kRows, 10, Run{2});
  const SeriesSums::Recursion recursion{kCorrelation, 0, kCorrelation};
  const Vector norms(kQueries, 1e4);
  Vector serial(kQueries), sandwich(2 * kQueries);
  std::vector<Index> steps(kRows);
  for (Index i = 0; i < kRows; ++i) steps[i] = i;
  rows.sum(kernels, SeriesSums{steps.data(), data.y.data(), &recursion, 1, serial.data()}, Run{2});
  rows.sum(kernels, ClusterSums{clusters.data(), values.data(), 1, norms.data(), sandwich.data()},
           Run{2});
  for (Index q = 0; q < kQueries; ++q) {
    const Vector squared = data.squared_distances(data.query(q));
    Vector sums(clusters.back() + 1), shares(sums.size());
    double variance = 0, earlier = 0, total = 0;
    for (Index i = 0; i < kRows; ++i) {
      const double w = weight(kernel, squared[i], kSquaredRadius), term = w * data.y[i];
      variance += term * (term + 2 * earlier), earlier = kCorrelation * (earlier + term);
      sums[clusters[i]] += term, shares[clusters[i]] += w * w / norms[q];
    }
    for (std::size_t c = 0; c < sums.size(); ++c) total += square(sums[c] / (1 - shares[c]));
    expect_close(serial[q], variance, "serial variance", 1);
    expect_close(sandwich[2 * q], total, "sandwich", 1);
  }
}

}  // namespace pysmooth::check
