#include "varying/model.hpp"

#include "finish/copies.hpp"
#include "sums/images.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// Each location's weighted mean of every product but that in column 0.
Buffer<double> mean_products(const Locations& locations, const RowTable& rows, const double* totals,
                             int columns, bool intercept) {
  Buffer<double> means(locations.size * (columns - 1), 0);
  for (Index row = 0; row < rows.count; ++row) {
    const double* const values = rows.values + row * rows.columns;
    const Index location = locations.merged() ? locations.of_row[row] : row;
    const double share = locations.merged() ? values[0] / totals[location] : 1;
    double* out = &means[location * (columns - 1)];
    for (int k = intercept; k < rows.columns - 1; ++k) {
      for (int l = 0; l <= k; ++l) *out++ += share * (values[1 + k] * values[1 + l]);
    }
  }
  return means;
}

}  // namespace

VaryingCoefficients::VaryingCoefficients(const Smoother& smoother, const double* values,
                                         int regressors, const double* centres,
                                         const double* weights, const Index* labels)
    : smoother_(smoother),
      regressors_(regressors),
      centres_(centres),
      rows_(smoother.rule.locations, values, regressors + 2, labels),
      design_(smoother.rule.space, smoother.rule.model.degree, 0),
      layout_(design_.layout.dim, product_column(regressors, regressors, centres) + 1,
              2 * design_.degree, 2 * design_.degree),
      pooled_(smoother.rule.locations, weights, nullptr, 0),
      means_(
          mean_products(smoother.rule.locations, rows_, pooled_.weights, layout_.columns, centres)),
      weights_(smoother.rule.space, true, pooled_.weights, nullptr, 0),
      products_(smoother.rule.space, true, pooled_.weights, means_.data(), layout_.columns - 1) {}

// Each term's sum is the leverage of an equivalent kernel that is that term alone.
Buffer<double> VaryingCoefficients::sum_copies(const Windows& windows) const {
  const Index count = windows.queries.count, width = design_.layout.other_count;
  Buffer<double> copies(count * design_.size), polynomials(count * width), sums(count);
  const Buffer<double> factors(count, 0);
  const Buffer<std::uint8_t> tied(count, false);
  const Equivalent equivalent{polynomials.data(), const_cast<double*>(windows.queries.at),
                              factors.data(), tied.data()};
  for (int t = 0; t < design_.size; ++t) {
    polynomials.fill(0), sums.fill(t == 0);
    for (Index i = 0; i < count; ++i) polynomials[i * width + design_.monomial[t]] = 1;
    add_copies(products_.space, windows, equivalent, design_.degree, sums.data());
    for (Index i = 0; i < count; ++i) copies[i * design_.size + t] = sums[i];
  }
  return copies;
}

void VaryingCoefficients::solve_from_moments(const Windows& windows, const Wanted& wanted,
                                             std::uint8_t* refused, const Run& run) const {
  const Space& space = products_.space;
  const Index count = windows.queries.count;
  Buffer<double> copies, equivalents;
  if (wanted.probes.leverages && space.periods.size()) copies = sum_copies(windows);
  if (wanted.variances)
    equivalents = Buffer<double>(count * regressors_ * regressors_ * design_.size, 0);
  VaryingOutput output{{Output::kVarying, layout_, wanted.coefficients, regressors_},
                       design_,
                       wanted,
                       products_.factors.data(),
                       copies.data(),
                       equivalents.data()};
  output.refused = refused;
  accumulate(products_, windows, output, run);
  if (!wanted.variances) return;

  // Where a row weighs through several copies, the square of its weight is no sum over those.
  for (Index i = 0; space.periods.size() && i < count; ++i)
    refused[i] |= copies_overlap(space, windows.kernel, windows.squared_radius_of(i));
  Buffer<double> radii;
  const Windows squared = raised_windows(windows, 2, radii);
  const SomeWindows solved(squared, [&](Index query) { return !refused[query]; });
  output.squared = true;
  accumulate(products_, solved.count() < count ? solved : squared, output, run);
}

void VaryingCoefficients::evaluate(const Request& request, const Run& run) const {
  const bool at_rows = request.where.at_rows;
  const HeldWindows windows = smoother_.windows(request.where, run);
  Probes probes{request.z, regressors_};
  if (at_rows)
    probes = {rows_.values + 1, rows_.columns, rows_.starts.data(), rows_.members.data()};
  if (!request.predictions) probes.z = nullptr;
  probes.strict = !at_rows && !request.left_out;
  probes.predictions = request.predictions, probes.leverages = request.leverages;
  const Wanted wanted{regressors_,       centres_,          request.coefficients,
                      request.variances, request.residuals, probes};

  const bool by_cluster = request.residuals || request.left_out;
  const Buffer<std::uint8_t> refused(windows.queries.count, by_cluster);
  products_.space.check_range(windows.queries);
  if (!by_cluster) solve_from_moments(windows, wanted, refused.data(), run);
  const Buffer<std::int8_t> degrees(windows.queries.count);
  serve_windows(VaryingPass{{weights_, design_, &rows_, request.left_out, degrees.data()}, wanted},
                SomeWindows(windows, [&](Index query) { return refused[query]; }),
                PYSMOOTH_DISPATCH(solve_from_rows), run);
  if (!at_rows) return;
  smoother_.rule.locations.spread(request.coefficients, regressors_);
  if (request.variances) smoother_.rule.locations.spread(request.variances, regressors_);
}

}  // namespace pysmooth
