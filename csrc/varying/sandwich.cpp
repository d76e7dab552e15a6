#include "varying/sandwich.hpp"

#include <algorithm>
#include <cmath>

#include "sums/patches.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// With fewer degrees of freedom, one cluster fills the window. Its residuals are then orthogonal to
// its regressors, and say nothing.
constexpr double kLeastFreedom = 0.1;

// For each location, what says how much it matters: its rows' weights, and those times the squared
// residuals.
Buffer<double> find_masses(const VaryingPass& pass, const Locations& locations) {
  Buffer<double> masses(2 * locations.size, 0);
  for (Index row = 0; row < locations.rows; ++row) {
    const double weight = pass.rows->values[row * pass.rows->columns];
    const double residual = pass.wanted.residuals[row], noise = weight * residual * residual;
    double* const out = &masses[2 * (locations.merged() ? locations.of_row[row] : row)];
    out[0] += weight;
    if (std::isfinite(noise)) out[1] += noise;
  }
  return masses;
}

// The sandwiches are analytic in the query wherever no term is dropped and no cluster dominates.
class Sandwiches final : public Interpolation {
 public:
  // The references outlive this object.
  Sandwiches(const VaryingPass& pass, const Locations& locations, SandwichResults results,
             const FindEquivalents& find_equivalents, const Run& run)
      : Interpolation(results.width),
        pass_(pass),
        results_(results),
        space_(pass.sample.space),
        regressors_(pass.wanted.regressors),
        find_equivalents_(find_equivalents),
        run_(run),
        rows_(*pass.rows, space_.tree(run), pass.wanted.residuals),
        masses_(find_masses(pass, locations)),
        sample_(space_, false, nullptr, masses_.data(), 2) {}

  // Takes the queries one by one, and writes the outputs of a ClusterPass. With `by_cluster`, the
  // windows must be all their queries.
  void sum(const Windows& windows, double* variances, double* freedoms, std::uint8_t* refused,
           double* by_cluster) const;

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override;
  void write(const Windows& windows, Index first, Index count, double* results) const override;
  bool visits_rows() const override { return true; }
  // The degrees of freedom sum the kernel's fourth power times the eighth of a polynomial.
  double sharpness() const override {
    return 1.25 + (results_.by_cluster ? 0.15 : 0.7) * std::min(pass_.design.degree, 2);
  }

 private:
  const VaryingPass& pass_;
  const SandwichResults results_;
  const Space& space_;
  const int regressors_;
  const FindEquivalents& find_equivalents_;
  const Run& run_;
  const ClusterRows rows_;
  const Buffer<double> masses_;
  const Sample sample_;
};

// Solves the flagged queries from their rows, and returns every query's degree.
Buffer<std::int8_t> solve_refused(VaryingPass pass, const Windows& windows,
                                  const std::uint8_t* refused, const Run& run) {
  Buffer<std::int8_t> degrees(windows.queries.count, pass.design.full_degree);
  pass.degrees = degrees.data();
  const SomeWindows rest(windows, [&](Index query) { return refused[query]; });
  serve_windows(pass, rest, PYSMOOTH_DISPATCH(solve_from_rows), run);
  count_served(kCareful, rest.count());
  return degrees;
}

void Sandwiches::sum(const Windows& windows, double* variances, double* freedoms,
                     std::uint8_t* refused, double* by_cluster) const {
  const Index entries = regressors_ * regressors_ * pass_.design.size;
  for (Index first = 0; first < windows.count();) {
    const CopiedWindows some(space_, windows, first, entries);
    const Index count = some.count();
    const Buffer<double> equivalents(count * entries), found(count * regressors_),
        found_freedoms(count * regressors_);
    const Buffer<std::uint8_t> flags(count, false);
    find_equivalents_(some, equivalents.data(), flags.data());
    const CoefficientSandwiches pass{{{sample_, pass_.design, pass_.rows},
                                      rows_,
                                      equivalents.data(),
                                      entries,
                                      regressors_,
                                      found.data(),
                                      found_freedoms.data(),
                                      flags.data(),
                                      by_cluster ? by_cluster + first * width : nullptr},
                                     pass_.wanted.centres};
    sum_clusters(pass, some, PYSMOOTH_DISPATCH(sum_coefficient_sandwiches), run_);
    for (Index i = 0; i < count; ++i, ++first) {
      const Index query = windows.query(first);
      std::copy_n(&found[i * regressors_], regressors_, variances + query * regressors_);
      std::copy_n(&found_freedoms[i * regressors_], regressors_, freedoms + query * regressors_);
      refused[query] = flags[i];
    }
  }
}

void Sandwiches::solve(const Windows& nodes, double* values, Accuracy accuracy) const {
  const Index count = nodes.count(), sums = results_.by_cluster * width;
  const Buffer<double> variances(count * regressors_), freedoms(count * regressors_),
      clusters(count * sums, 0);
  const Buffer<std::uint8_t> refused(count);
  sum(nodes, variances.data(), freedoms.data(), refused.data(), sums ? clusters.data() : nullptr);
  if (!results_.by_cluster) {
    VaryingPass pass = pass_;
    pass.wanted.variances = variances.data(), pass.wanted.freedoms = freedoms.data();
    const Buffer<std::int8_t> degrees = solve_refused(pass, nodes, refused.data(), run_);
    for (Index i = 0; i < count; ++i) refused[i] = degrees[i] != pass.design.full_degree;
  }
  std::fill_n(values, count * width, kNaN);
  for (Index i = 0; i < count; ++i) {
    if (refused[i]) continue;
    results_.write_node(&variances[i * regressors_], &freedoms[i * regressors_],
                        clusters.data() + i * sums, values, accuracy, i * width);
  }
}

void Sandwiches::write(const Windows& windows, Index first, Index count, double* results) const {
  results_.restore(results, count);
  for (Index k = 0; k < regressors_; ++k, results += 2 * kBatch) {
    write_batch(windows, first, count, results, pass_.wanted.variances + k, regressors_);
    write_batch(windows, first, count, results + kBatch, pass_.wanted.freedoms + k, regressors_);
  }
}

}  // namespace

void sum_sandwiches(const VaryingPass& pass, const Locations& locations, const Windows& windows,
                    const FindEquivalents& find_equivalents, const Run& run) {
  const Wanted& wanted = pass.wanted;
  const bool many = repays_cluster_pass(windows.count());
  const Buffer<std::uint8_t> refused(windows.count(), !many);
  pass.sample.space.check_range(windows.queries);
  if (many) {
    const Sandwiches sandwiches(pass, locations, {*pass.rows, wanted.regressors}, find_equivalents,
                                run);
    sandwiches.sum(Remainder(pass.sample.space, windows, sandwiches, run), wanted.variances,
                   wanted.freedoms, refused.data(), nullptr);
  }
  solve_refused(pass, windows, refused.data(), run);
  for (Index i = 0; i < windows.count() * wanted.regressors; ++i) {
    if (!(wanted.freedoms[i] > kLeastFreedom)) wanted.variances[i] = wanted.freedoms[i] = kNaN;
  }
}

}  // namespace pysmooth
