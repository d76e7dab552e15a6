#include "varying/model.hpp"

#include <algorithm>

#include "finish/copies.hpp"
#include "sums/images.hpp"
#include "sums/some_windows.hpp"
#include "varying/interpolated.hpp"
#include "varying/sandwich.hpp"

namespace pysmooth {

VaryingCoefficients::Products::Products(const VaryingCoefficients& model, int count,
                                        const double* weights)
    : layout(model.design_.layout.dim, product_column(count - 1, count - 1, model.centres_) + 1,
             2 * model.design_.degree, 2 * model.design_.degree),
      pooled(model.sizer_.rule.locations, weights, nullptr, 0) {
  const Locations& locations = model.sizer_.rule.locations;
  const RowTable& rows = model.rows_;
  const Index width = layout.columns - 1;
  means = Buffer<double>(locations.size * width, 0);
  for (Index row = 0; row < rows.count; ++row) {
    const double* const values = rows.values + row * rows.columns;
    const Index location = locations.merged() ? locations.of_row[row] : row;
    const double weight = weights ? weights[row] : 1;
    if (weight == 0) continue;
    const double share = locations.merged() ? weight / pooled.weights[location] : 1;
    double* out = means.data() + location * width;
    for (int k = model.centres_ != nullptr; k < count; ++k) {
      for (int l = 0; l <= k; ++l) *out++ += share * (values[1 + k] * values[1 + l]);
    }
  }
  sample.emplace(model.weights_.space, true, pooled.weights, means.data(), width);
}

VaryingCoefficients::VaryingCoefficients(const WindowSizer& sizer, const double* values,
                                         int regressors, const double* centres,
                                         const double* weights, const Index* labels)
    : sizer_(sizer),
      regressors_(regressors),
      centres_(centres),
      row_weights_(weights),
      rows_(sizer.rule.locations, values, regressors + 2, labels),
      design_(sizer.rule.space, sizer.rule.model.degree, 0),
      pooled_(sizer.rule.locations, weights, nullptr, 0),
      weights_(sizer.rule.space, true, pooled_.weights, nullptr, 0) {}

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
    add_copies(weights_.space, windows, equivalent, design_.degree, sums.data());
    for (Index i = 0; i < count; ++i) copies[i * design_.size + t] = sums[i];
  }
  return copies;
}

std::shared_ptr<const VaryingCoefficients::Products> VaryingCoefficients::products(
    bool with_y) const {
  return (with_y ? with_y_ : without_y_).get(0, [&] {
    return std::make_shared<Products>(*this, regressors_ + with_y, row_weights_);
  });
}

void VaryingCoefficients::sum(const Products& products, const Windows& windows,
                              const Wanted& wanted, const double* copies, Solved solved,
                              const Run& run) const {
  const bool squared = wanted.variances;
  VaryingOutput output{
      {Output::kVarying, products.layout, squared ? wanted.variances : wanted.coefficients,
       regressors_ * wanted.noises.versions},
      design_,
      wanted,
      products.sample->factors.data(),
      copies,
      solved.equivalents};
  output.refused = solved.refused;
  const Sample& sample = *products.sample;
  // With many terms, interpolating the inverse would cost more time and memory than it saves.
  constexpr Index kMostResults = 128;
  const InterpolatedCoefficients interpolation(sample, output, run);
  if (squared || copies || interpolation.width > kMostResults)
    return accumulate(sample, windows, output, run);
  accumulate(sample, windows, output, interpolation, run);
}

void VaryingCoefficients::take_rows(const Windows& windows, const Wanted& wanted,
                                    const Index* left_out, const std::uint8_t* refused,
                                    const Run& run) const {
  weights_.space.check_range(windows.queries);
  const Buffer<std::int8_t> degrees(windows.queries.count);
  const VaryingPass pass{{weights_, design_, &rows_, left_out, degrees.data()}, wanted};
  const SomeWindows some(windows, [&](Index query) { return refused[query]; });
  serve_windows(pass, some, PYSMOOTH_DISPATCH(solve_from_rows), run);
}

void VaryingCoefficients::solve(Where where, const double* z, const Index* left_out,
                                double* coefficients, double* predictions, double* leverages,
                                Solved solved, const Run& run) const {
  const HeldWindows windows = sizer_.windows(where, run);
  Probes probes{z, regressors_};
  if (where.at_rows)
    probes = {rows_.values + 1, rows_.columns, rows_.starts.data(), rows_.members.data()};
  probes.strict = !where.at_rows && !left_out;
  probes.predictions = predictions, probes.leverages = leverages;
  const Wanted wanted{regressors_, centres_, coefficients, nullptr, nullptr, probes};
  std::fill_n(solved.refused, windows.queries.count, left_out != nullptr);
  const Buffer<double> copies =
      leverages && weights_.space.periods.size() ? sum_copies(windows) : Buffer<double>();
  if (!left_out) sum(*products(true), windows, wanted, copies.data(), solved, run);
  take_rows(windows, wanted, left_out, solved.refused, run);
  if (where.at_rows) sizer_.rule.locations.spread(coefficients, regressors_);
}

void VaryingCoefficients::find_variances(Where where, Solved solved, Noises noises,
                                         double* variances, const Run& run) const {
  const HeldWindows windows = sizer_.windows(where, run);
  const Space& space = weights_.space;
  const Index count = windows.queries.count;
  const Wanted wanted{regressors_, centres_, nullptr, variances, nullptr, {}, nullptr, noises};
  const Buffer<std::uint8_t> refused(count);
  // If several copies of a row have weight, the square of their total weight is not a kernel sum.
  for (Index i = 0; i < count; ++i) {
    refused[i] =
        solved.refused[i] || (space.periods.size() &&
                              copies_overlap(space, windows.kernel, windows.squared_radius_of(i)));
  }
  Buffer<double> radii;
  const Windows squared = raised_windows(windows, 2, radii);
  for (int version = 0; version < noises.versions; ++version) {
    const SomeWindows rest(squared, [&](Index query) { return !refused[query]; });
    if (rest.count() == 0) break;
    const Buffer<double> weights(noises.variances ? rows_.count : 0);
    for (Index row = 0; row < weights.size(); ++row) {
      const double weight = rows_.values[row * rows_.columns];
      weights[row] = weight * weight * noises.variances[row * noises.versions + version];
    }
    const auto own = noises.variances
                         ? std::make_shared<const Products>(*this, regressors_, weights.data())
                         : products(false);
    Wanted one = wanted;
    one.variances += version;
    sum(*own, rest.count() < count ? rest : squared, one, nullptr,
        {solved.equivalents, refused.data()}, run);
  }
  take_rows(windows, wanted, nullptr, refused.data(), run);
  if (where.at_rows) sizer_.rule.locations.spread(variances, regressors_ * noises.versions);
}

void VaryingCoefficients::find_sandwiches(Where where, const double* residuals, double* variances,
                                          double* freedoms, const Run& run) const {
  const auto find_equivalents = [&](const Windows& some, double* equivalents,
                                    std::uint8_t* refused) {
    const Buffer<double> coefficients(some.count() * regressors_);
    const Wanted wanted{regressors_, centres_, coefficients.data(), nullptr, nullptr, {}};
    sum(*products(true), some, wanted, nullptr, {equivalents, refused}, run);
  };
  const Wanted wanted{regressors_, centres_, nullptr, variances, residuals, {}, freedoms};
  const Locations& locations = sizer_.rule.locations;
  sum_sandwiches({{weights_, design_, &rows_}, wanted}, locations, sizer_.windows(where, run),
                 find_equivalents, run);
  if (!where.at_rows) return;
  locations.spread(variances, regressors_), locations.spread(freedoms, regressors_);
}

}  // namespace pysmooth
