#include "iterative/models.hpp"

#include <algorithm>
#include <cmath>

#include "iterative/interpolated.hpp"
#include "iterative/sandwich.hpp"
#include "neighbors/reach.hpp"
#include "sums/images.hpp"

namespace pysmooth {
namespace {

constexpr Index kRowsPerTask = 1 << 15;

Buffer<double> pool(const Locations& locations, const double* values, int columns) {
  if (!locations.merged()) return {};
  Buffer<double> totals(locations.size * columns);
  locations.total(values, columns, totals.data());
  return totals;
}

std::shared_ptr<const Design> design_of(const Cached<Design>& designs, const Space& space,
                                        int degree) {
  return designs.get(degree, [&] { return std::make_shared<Design>(space, degree, 0); });
}

// Whether a row's weight may be a sum over several parts. Its square is then not a sum over points.
bool repeats(const Space& space, const Windows& windows) {
  double widest = 0;
  for (Index i = 0; space.periods.size() && i < windows.queries.count; ++i)
    widest = std::max(widest, windows.squared_radius_of(i));
  return space.categories || copies_overlap(space, windows.kernel, widest);
}

}  // namespace

LocalLikelihood::LocalLikelihood(const WindowSizer& sizer, Family family, const double* values,
                                 int columns, const Index* labels, std::vector<Outcome> outcomes)
    : sizer_(sizer),
      family_(family),
      outcomes_(std::move(outcomes)),
      totals_(pool(sizer.rule.locations, values, columns)),
      sample_(sizer.rule.space, false, nullptr, totals_.size() ? totals_.data() : values, columns),
      values_(values),
      labels_(labels) {}

Index LocalLikelihood::width(LikelihoodPass::Extra extra) const {
  if (extra == LikelihoodPass::kGradient) return 1 + sample_.space.dim;
  return extra == LikelihoodPass::kNothing               ? 1
         : extra == LikelihoodPass::kVariance && labels_ ? 4
                                                         : 2;
}

HeldWindows LocalLikelihood::windows(Where where, const Run& run) const {
  HeldWindows windows = sizer_.windows(where, run);
  const WindowRule& rule = sizer_.rule;
  const Index count = windows.queries.count;
  for (const auto [outcome, enough] : outcomes_) {
    const WindowRule& own = outcome->rule;
    Buffer<double> placed;
    const Queries queries =
        own.space.place(where.at_rows ? rule.locations.x : where.at, count, placed);
    own.space.check_range(queries);
    // The two scales differ by a power of two, if at all.
    const double ratio = windows.sizing == Windows::kSpan
                             ? std::pow(rule.space.scale[0] / own.space.scale[0], 2)
                             : rule.space.squared_radius / own.space.squared_radius;
    const Buffer<double> reach(count);
    find_reach(
        own.census(run),
        {.queries = queries,
         .k = std::min(rule.model.min_neighbors, own.locations.rows),
         .at_least = windows.squared_radii ? 0 : windows.squared_radius * rule.cover / ratio / 2,
         .squared = reach.data()},
        run);
    const Buffer<double> most(count, kInfinity);
    bool short_of_it = false;
    for (Index i = 0; i < count; ++i)
      short_of_it |= reach[i] * ratio > windows.squared_radius_of(i) * rule.cover;
    if (short_of_it && enough < rule.locations.rows) {
      find_reach(rule.census(run),
                 {.queries = windows.queries,
                  .k = enough,
                  .at_least = windows.squared_radii ? 0 : windows.squared_radius * rule.cover,
                  .squared = most.data()},
                 run);
    }
    rule.widen(windows, [&](Index query) { return std::min(reach[query] * ratio, most[query]); });
  }
  return windows;
}

// Converts a gradient from the space's axes to the columns of x, by the chain rule. A dropped term
// stays NaN, and adds nothing to the others.
void LocalLikelihood::to_columns(double* gradient, double* scratch) const {
  const Space& space = sample_.space;
  for (int j = 0; j < space.dim; ++j) scratch[j] = gradient[j] *= space.scale[j];
  for (int j = 0; space.whitening.size() && j < space.dim; ++j) {
    gradient[j] *= 0;
    for (int k = 0; k < space.dim; ++k) {
      if (!std::isnan(scratch[k])) gradient[j] += scratch[k] * space.whitening[k * space.dim + j];
    }
  }
}

void LocalLikelihood::evaluate(const Question& question, LikelihoodPass::Extra extra,
                               double* results, const Run& run) const {
  const HeldWindows all = windows(question.where, run);
  const auto design = design_of(designs_, sample_.space, question.degree);
  std::shared_ptr<const RowTable> rows;
  if (question.left_out ||
      (extra == LikelihoodPass::kVariance && (labels_ || repeats(sample_.space, all)))) {
    rows = rows_.get(0, [&] {
      return std::make_shared<RowTable>(sizer_.rule.locations, values_, sample_.columns, labels_);
    });
  }
  const LikelihoodPass pass{{sample_, *design, rows.get(), question.left_out, question.degrees},
                            family_,
                            extra,
                            results,
                            width(extra)};
  std::fill_n(question.degrees, all.queries.count, design->full_degree);
  if (question.left_out) {
    serve_windows(pass, all, PYSMOOTH_DISPATCH(maximise_likelihoods), run);
  } else if (rows && !repeats(sample_.space, all) && first_route() != kCareful) {
    maximise_with_sandwiches(pass, all, run);
  } else {
    maximise_everywhere(pass, all, run);
  }
  const Buffer<double> scratch(pass.width);
  for (Index i = 0; extra == LikelihoodPass::kGradient && i < all.queries.count; ++i)
    to_columns(results + i * pass.width + 1, scratch.data());
  if (!question.where.at_rows) return;
  sizer_.rule.locations.spread(results, pass.width);
  sizer_.rule.locations.spread(question.degrees, 1);
}

LocalQuantile::LocalQuantile(const WindowSizer& sizer, const double* values, const double* weights,
                             const Index* labels)
    : sizer_(sizer),
      pooled_(sizer.rule.locations, weights, nullptr, 0),
      sample_(sizer.rule.space, true, pooled_.weights, nullptr, 0),
      rows_(sizer.rule.locations, values, 2, labels) {}

void LocalQuantile::evaluate(const Question& question, const double* levels, Index count,
                             double* results, QuantileError* errors, double critical,
                             bool informative_weights, const Run& run) const {
  const auto design = design_of(designs_, sample_.space, question.degree);
  const QuantilePass pass{{sample_, *design, &rows_, question.left_out, question.degrees},
                          levels,
                          count,
                          results,
                          errors,
                          critical,
                          informative_weights};
  serve_windows(pass, sizer_.windows(question.where, run), PYSMOOTH_DISPATCH(minimise_check_losses),
                run);
  if (!question.where.at_rows) return;
  const Locations& locations = sizer_.rule.locations;
  locations.spread(results, count), locations.spread(question.degrees, 1);
  if (errors) locations.spread(errors, count);
}

void invert_links(Family family, bool slopes, const double* links, Index count, double* out,
                  const Run& run) {
  parallel_ranges(run, count, kRowsPerTask, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(invert_links)(family, slopes, links + begin, end - begin, out + begin);
  });
}

void likelihood_terms(Family family, const double* links, const double* values, Index count,
                      double* out, const Run& run) {
  parallel_ranges(run, count, kRowsPerTask, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(likelihood_terms)(family, links + begin, values + 2 * begin, end - begin,
                                        out + kLikelihoodTerms * begin);
  });
}

}  // namespace pysmooth
