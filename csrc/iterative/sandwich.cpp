#include "iterative/sandwich.hpp"

#include <algorithm>
#include <cmath>

#include "iterative/interpolated.hpp"
#include "sums/patches.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// The first stage for some windows, and then the second.
class TwoStages {
 public:
  TwoStages(const LikelihoodPass& pass, Index count)
      : polynomials(count * width_of(pass)),
        variances(count),
        freedoms(count),
        degrees(count, pass.design.full_degree),
        refused(count, false),
        first{{pass.sample, pass.design, nullptr, nullptr, degrees.data()},
              pass.family,
              LikelihoodPass::kPolynomials,
              polynomials.data(),
              width_of(pass)},
        table_(pass.rows) {}

  static Index width_of(const LikelihoodPass& pass) {
    return kBeforePolynomials + 2 * pass.design.size;
  }

  void sum(const ClusterRows& rows, const Windows& windows, double* by_cluster, const Run& run) {
    for (Index i = 0; i < windows.count(); ++i)
      refused[i] |= !std::isfinite(polynomials[i * first.width]);
    const LinkSandwich second{{{first.sample, first.design, table_},
                               rows,
                               polynomials.data(),
                               first.width,
                               1,
                               variances.data(),
                               freedoms.data(),
                               refused.data(),
                               by_cluster},
                              first.family};
    sum_clusters(second, windows, PYSMOOTH_DISPATCH(sum_link_sandwiches), run);
  }

  const Buffer<double> polynomials, variances, freedoms;
  const Buffer<std::int8_t> degrees;
  const Buffer<std::uint8_t> refused;
  const LikelihoodPass first;

 private:
  const RowTable* const table_;
};

// The results are the link, its variance under the model, and then those of the sandwich.
class InterpolatedLinkSandwich final : public Interpolation {
 public:
  // `pass`, `rows` and `run` outlive this object.
  InterpolatedLinkSandwich(const LikelihoodPass& pass, const ClusterRows& rows,
                           SandwichResults sandwich, double squared_radius, const Run& run)
      : Interpolation(kBeforePolynomials + sandwich.width),
        pass_(pass),
        rows_(rows),
        sandwich_(sandwich),
        pattern_(pass, 0),
        fits_(pattern_.first, squared_radius, run),
        run_(run) {}

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override {
    approximate(-1, nodes, values, accuracy);
  }
  bool offers(int grade) const override { return fits_.offers(grade); }
  // A grade of -1 is the sample itself.
  void approximate(int grade, const Windows& nodes, double* values,
                   Accuracy accuracy) const override;
  void write(const Windows& windows, Index first, Index count, double* results) const override;
  bool visits_rows() const override { return sandwich_.by_cluster; }
  double sharpness() const override { return fits_.sharpness(); }

 private:
  const LikelihoodPass& pass_;
  const ClusterRows& rows_;
  const SandwichResults sandwich_;
  // It has no queries, and only describes the first stage to `fits_`.
  const TwoStages pattern_;
  const InterpolatedLikelihood fits_;
  const Run& run_;
};

void InterpolatedLinkSandwich::approximate(int grade, const Windows& nodes, double* values,
                                           Accuracy accuracy) const {
  const Index count = nodes.count(), sums = sandwich_.by_cluster * sandwich_.width;
  TwoStages stages(pass_, count);
  const Buffer<double> errors(count * fits_.width, kInfinity), allowed(count * fits_.width, 0);
  const Accuracy of_fits{errors.data(), allowed.data()};
  grade < 0 ? fits_.solve(nodes, stages.polynomials.data(), of_fits)
            : fits_.approximate(grade, nodes, stages.polynomials.data(), of_fits);
  for (Index i = 0; i < count; ++i) stages.refused[i] = errors[i * fits_.width] == kInfinity;
  const Buffer<double> clusters(count * sums, 0);
  stages.sum(rows_, nodes, sums ? clusters.data() : nullptr, run_);

  std::fill_n(values, count * width, kNaN);
  for (Index i = 0; i < count; ++i) {
    if (stages.refused[i]) continue;
    const Index from = i * fits_.width, to = i * width;
    std::copy_n(&stages.polynomials[from], kBeforePolynomials, values + to);
    std::copy_n(&errors[from], kBeforePolynomials, accuracy.errors + to);
    std::copy_n(&allowed[from], kBeforePolynomials, accuracy.allowed + to);
    sandwich_.write_node(&stages.variances[i], &stages.freedoms[i], clusters.data() + i * sums,
                         values, accuracy, to + kBeforePolynomials);
  }
}

void InterpolatedLinkSandwich::write(const Windows& windows, Index first, Index count,
                                     double* results) const {
  sandwich_.restore(results + kBeforePolynomials * kBatch, count);
  for (Index c = 0; c < pass_.width; ++c)
    write_batch(windows, first, count, results + c * kBatch, pass_.results + c, pass_.width);
}

// Takes the queries one by one, and flags those that the second stage refuses.
void serve_in_stages(const LikelihoodPass& pass, const ClusterRows& rows, const Windows& windows,
                     std::uint8_t* refused, const Run& run) {
  for (Index first = 0; first < windows.count();) {
    const CopiedWindows some(pass.sample.space, windows, first, TwoStages::width_of(pass));
    TwoStages stages(pass, some.count());
    maximise_everywhere(stages.first, some, run);
    stages.sum(rows, some, nullptr, run);
    for (Index i = 0; i < some.count(); ++i, ++first) {
      const Index query = windows.query(first);
      double* const out = std::copy_n(&stages.polynomials[i * stages.first.width],
                                      kBeforePolynomials, pass.results + query * pass.width);
      out[0] = stages.variances[i], out[1] = stages.freedoms[i];
      pass.degrees[query] = stages.degrees[i], refused[query] = stages.refused[i];
    }
  }
}

}  // namespace

void maximise_with_sandwiches(const LikelihoodPass& pass, const Windows& windows, const Run& run) {
  const Space& space = pass.sample.space;
  const ClusterRows rows(*pass.rows, space.tree(run), nullptr);
  const SandwichResults sandwich(*pass.rows, 1);
  const InterpolatedLinkSandwich interpolation(pass, rows, sandwich, windows.squared_radius, run);
  const Buffer<std::uint8_t> refused(windows.queries.count, false);
  if (sandwich.by_cluster || space.dim == 1) {
    const Remainder left(space, windows, interpolation, run);
    serve_in_stages(pass, rows, left, refused.data(), run);
  } else {
    // On two axes, every patch would hold a kink.
    serve_in_stages(pass, rows, windows, refused.data(), run);
  }
  const SomeWindows rest(windows, [&](Index query) { return refused[query]; });
  serve_windows(pass, rest, PYSMOOTH_DISPATCH(maximise_likelihoods), run);
  count_served(kCareful, rest.count());
}

}  // namespace pysmooth
