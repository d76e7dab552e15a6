// Likelihoods, quantiles, varying coefficients and additive models. Each local model has a closed
// form at degree 0, and at degree 1 must find a plane that was planted in the data.
#include "iterative/models.hpp"

#include <algorithm>

#include "additive/backfitting.hpp"
#include "check.hpp"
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
      .evaluate(fit.question, &level, 1, results.data(), nullptr, 0, fit.run);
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

// At degree 0, each curve is the kernel average of its partial residuals, less a constant.
void check_additive_model(const Case& data) {
  const Run run{2};
  const Vector ones(kRows, 1);
  const Index step = 0;
  const Bases intercept{{{0, 1, ones.data(), &step, nullptr}}, kRows, 1};
  const LeastSquares mean(intercept, nullptr, nullptr, run);
  Vector y = data.y, fitted(kRows);
  std::vector<Case> columns(data.dim, Case(1, false));
  std::vector<std::unique_ptr<Fit>> fits;
  std::vector<Vector> curves(data.dim, Vector(kRows)), partial_residuals = curves;
  Vector taken(data.dim);
  std::vector<SmoothTerm> terms;
  for (int j = 0; j < data.dim; ++j) {
    for (Index i = 0; i < kRows; ++i) {
      // The first column is part of the others, so that one sweep is not enough.
      columns[j].x[i] = (data.x[i * data.dim + j] + data.x[i * data.dim]) / 2;
      y[i] += std::sin(5 * columns[j].x[i]);
    }
    std::copy_n(columns[j].x.begin(), kQueries, columns[j].at.begin());
    const Fit& fit = *fits.emplace_back(std::make_unique<Fit>(columns[j], Kernel{}, 0));
    const Windows windows{.kernel = {},
                          .queries = fit.space.own_points(),
                          .squared_radius = fit.space.squared_radius};
    terms.push_back({&fit.locations, &fit.space, windows, 0, &mean, curves[j].data(),
                     partial_residuals[j].data(), &taken[j]});
  }
  double level = 0;
  expect(backfit(mean, terms, nullptr, y.data(), 1e-11, &level, fitted.data(), run), "convergence",
         data.dim);
  for (int j = 0; j < data.dim; ++j) {
    const auto partial = [&](Index i) { return y[i] - fitted[i] + curves[j][i]; };
    for (Index q = 0; q < kQueries; q += 3) {
      const double average = fits[j]->mean(fits[j]->weights(q), partial);
      expect(std::abs(curves[j][q] + taken[j] - average) <= 1e-9, "additive curve", data.dim);
    }
  }
}

}  // namespace pysmooth::check
