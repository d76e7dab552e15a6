// Likelihoods, quantiles, varying coefficients and penalised splines. Each local model has a closed
// form at degree 0, and at degree 1 must find a plane that was planted in the data.
#include "iterative/models.hpp"

#include <algorithm>

#include "check.hpp"
#include "models/smoother.hpp"
#include "splines/design.hpp"
#include "varying/model.hpp"

namespace pysmooth::check {
namespace {

constexpr double kBandwidth = 0.23;

struct Fit {
  Fit(const Case& data, Kernel kernel, int degree)
      : data(data),
        kernel(kernel),
        degree(degree),
        bandwidth(data.dim, kBandwidth),
        locations(data.x.data(), kRows, data.dim, Locations::kAlways, run),
        space(locations.x, locations.size, data.dim, {bandwidth.data(), false}),
        smoother(locations, space, {kernel, degree}, {}, nullptr, data.y.data(), 1, 0, run) {}

  Vector weights(Index q) const {
    Vector found = data.squared_distances(data.query(q));
    for (double& value : found) value = weight(kernel, value, kBandwidth * kBandwidth);
    return found;
  }
  // Of a value for each row, in the window of a query.
  template <class Value>
  double mean(const Vector& weights, const Value& value) const {
    double sum = 0, total = 0;
    for (Index i = 0; i < kRows; ++i) sum += weights[i] * value(i), total += weights[i];
    return sum / total;
  }
  double plane_at_row(Index i) const { return plane(&data.x[i * data.dim], data.dim); }
  double plane_at_query(Index q) const { return plane(data.query(q), data.dim); }

  const Case& data;
  const Kernel kernel;
  const int degree;
  const Run run{2};
  const Vector bandwidth;
  const Locations locations;
  const Space space;
  const Smoother smoother;
  const Where where{false, data.at.data(), kQueries};
  mutable std::int8_t degrees[kQueries];
  const Question question{where, degree, nullptr, degrees};
};

// A row's likelihood is greatest at the logarithm of its second value over its first.
void check_likelihood(const Fit& fit, Family family) {
  Vector values(2 * kRows), links(kQueries);
  for (Index i = 0; i < kRows; ++i) {
    values[2 * i] = 1 + fit.data.y[i];
    values[2 * i + 1] = values[2 * i] * std::exp(fit.plane_at_row(i));
  }
  LocalLikelihood(fit.smoother, family, values.data(), 2, nullptr, {})
      .evaluate(fit.question, LikelihoodPass::kNothing, links.data(), fit.run);
  for (Index q = 0; q < kQueries; q += 3) {
    const Vector weights = fit.weights(q);
    const auto mean = [&](int column) {
      return fit.mean(weights, [&](Index i) { return values[2 * i + column]; });
    };
    expect_close(links[q], fit.degree ? fit.plane_at_query(q) : std::log(mean(1) / mean(0)),
                 "likelihood", fit.data.dim);
  }
}

void check_quantile(const Fit& fit) {
  const double level = 0.4321, unit = 0x1p400;
  Vector values(2 * kRows, 1), results(kQueries);
  // Most rows lie on the plane, and the others on both sides of it.
  const auto y = [&](Index i) { return fit.plane_at_row(i) + (i % 4 ? 0 : fit.data.y[i] - 0.3); };
  for (Index i = 0; i < kRows; ++i) values[2 * i + 1] = unit * y(i);
  LocalQuantile(fit.smoother, values.data(), nullptr, nullptr)
      .evaluate(fit.question, &level, 1, results.data(), nullptr, 0, false, fit.run);
  for (Index q = 0; q < kQueries; q += 3) {
    const double found = results[q] / unit;
    if (fit.degree) {
      expect_close(found, fit.plane_at_query(q), "quantile", fit.data.dim);
      continue;
    }
    const Vector weights = fit.weights(q);
    const auto share_below = [&](double edge) {
      return fit.mean(weights, [&](Index i) { return y(i) < edge; });
    };
    expect(share_below(found - 1e-12) <= level && level <= share_below(found + 1e-12), "quantile",
           fit.data.dim);
  }
}

// One regressor without an intercept, whose coefficient is the plane.
void check_varying(const Fit& fit) {
  Vector values(3 * kRows, 1), coefficients(kQueries);
  std::vector<std::uint8_t> refused(kQueries);
  const Vector& z = fit.data.y;
  for (Index i = 0; i < kRows; ++i)
    values[3 * i + 1] = z[i], values[3 * i + 2] = z[i] * fit.plane_at_row(i);
  VaryingCoefficients(fit.smoother, values.data(), 1, nullptr, nullptr, nullptr)
      .solve(fit.where, nullptr, nullptr, coefficients.data(), nullptr, nullptr,
             {nullptr, refused.data()}, fit.run);
  for (Index q = 0; q < kQueries; q += 3) {
    Vector weights = fit.weights(q);
    for (Index i = 0; i < kRows; ++i) weights[i] *= z[i] * z[i];
    const double mean = fit.mean(weights, [&](Index i) { return fit.plane_at_row(i); });
    expect_close(coefficients[q], fit.degree ? fit.plane_at_query(q) : mean, "varying coefficient",
                 fit.data.dim);
  }
}

}  // namespace

void check_models(const Case& data, Kernel kernel) {
  for (const int degree : {0, 1}) {
    const Fit fit(data, kernel, degree);
    for (const Family family : {kBinomial, kPoisson, kGamma}) check_likelihood(fit, family);
    check_quantile(fit);
    check_varying(fit);
  }
}

// The passes over a model matrix agree with each other, and its splines reproduce a line.
void check_splines(const Case& data) {
  using splines::Basis;
  const Run run{2};
  // The cubic B-splines on one interval, as [power][function], for each of three pieces. They
  // are evaluated at x / 2, so that no row reaches an outer piece.
  const Vector piece{1, 4, 1, 0, -3, 0, 3, 0, 3, -6, 3, 0, -1, 3, -3, 1}, knots{0, 1}, ones(3, 1);
  Vector polynomials(48);
  for (int i = 0; i < 48; ++i) polynomials[i] = piece[i % 16] / 6;
  const auto spline = [&](int column, bool even) {
    return Basis{Basis::kSpline,     column, 4, 0.5, 0, knots.data(), ones.data(),
                 polynomials.data(), even};
  };
  const splines::Block blocks[] = {{spline(0, true), {}}, {spline(1, false), spline(2, true)}};
  constexpr Index kWidth = 2 + 4 + 16;
  const splines::Design design{data.x.data(), kRows, data.dim, blocks, 2, kWidth};
  Vector coefficients(kWidth), values(kRows), products(kWidth * kWidth), outer = products;
  for (int k = 0; k < 4; ++k) coefficients[2 + k] = 2 * (k - 1);
  for (int k = 0; k < 16; ++k) coefficients[6 + k] = 2 * (k % 4 + k / 4 - 2);
  coefficients[1] = 1;
  multiply(design, coefficients.data(), values.data(), run);
  for (Index i = 0; i < kWidth * kWidth; ++i)
    outer[i] = coefficients[i / kWidth] * coefficients[i % kWidth];
  Vector forms(kRows), combined = products;
  quadratic_forms(design, outer.data(), forms.data(), run);
  double squares = 0;
  for (Index i = 0; i < kRows; ++i) {
    expect_close(values[i], plane(&data.x[i * data.dim], data.dim), "spline values", data.dim);
    expect_close(forms[i], values[i] * values[i], "spline forms", data.dim);
    squares += data.y[i] * data.y[i] * forms[i];
  }
  std::vector<Index> numbers(kRows + 1);
  for (Index i = 0; i <= kRows; ++i) numbers[i] = i;
  Vector weights(kRows);
  for (Index i = 0; i < kRows; ++i) weights[i] = data.y[i] * data.y[i];
  cross_products(design, nullptr, weights.data(), products.data(), run);
  cross_products(design, nullptr, {kRows, numbers.data(), numbers.data(), data.y.data()},
                 combined.data(), run);
  for (const Vector& sums : {products, combined}) {
    double total = 0;
    for (Index i = 0; i < kWidth * kWidth; ++i) total += sums[i] * outer[i];
    expect_close(total, squares, "spline products", data.dim);
  }
}

}  // namespace pysmooth::check
