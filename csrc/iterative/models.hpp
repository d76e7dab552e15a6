// The compiled local likelihood and local quantile fits. Each takes its points and windows from a
// WindowSizer. All arguments must outlive them, and several threads may query them at once.
#pragma once

#include <vector>

#include "iterative/likelihood.hpp"
#include "iterative/quantile.hpp"
#include "models/window_sizer.hpp"

namespace pysmooth {

struct Question {
  Where where;
  // It may differ from the degree that sized the windows.
  int degree;
  // As in Pass. With `left_out`, `where` must be a matrix of queries.
  const Index* left_out;
  std::int8_t* degrees;
};

// The rows that have an event, or a failure, in the metric of all the rows.
struct Outcome {
  const WindowSizer* sizer;
  // A window that holds this many rows in all shows that the outcome is rare there. It is not
  // widened further to find it.
  Index enough;
};

class LocalLikelihood {
 public:
  // `values` is [row][column], as LikelihoodPass has them, and `labels` may be null. Windows are
  // widened to hold `min_neighbors` rows of each of the `outcomes` too.
  LocalLikelihood(const WindowSizer& sizer, Family family, const double* values, int columns,
                  const Index* labels, std::vector<Outcome> outcomes);

  Index width(LikelihoodPass::Extra extra) const;
  // Writes [query][width]. A gradient is along the columns of x.
  void evaluate(const Question& question, LikelihoodPass::Extra extra, double* results,
                const Run& run) const;

  HeldWindows windows(Where where, const Run& run) const;

 private:
  void to_columns(double* gradient, double* scratch) const;

  const WindowSizer& sizer_;
  const Family family_;
  const std::vector<Outcome> outcomes_;
  const Buffer<double> totals_;
  const Sample sample_;
  const double* const values_;
  const Index* const labels_;
  Cached<RowTable> rows_;
  Cached<Design> designs_;
};

class LocalQuantile {
 public:
  // `values` is as QuantilePass has them, and `weights` is its first column, or null for ones.
  LocalQuantile(const WindowSizer& sizer, const double* values, const double* weights,
                const Index* labels);

  // The other arguments are as in QuantilePass.
  void evaluate(const Question& question, const double* levels, Index count, double* results,
                QuantileError* errors, double critical, bool informative_weights,
                const Run& run) const;

 private:
  const WindowSizer& sizer_;
  const Pooled pooled_;
  const Sample sample_;
  const RowTable rows_;
  Cached<Design> designs_;
};

// As in iterative/likelihood.hpp.
void invert_links(Family family, bool slopes, const double* links, Index count, double* out,
                  const Run& run);
void likelihood_terms(Family family, const double* links, const double* values, Index count,
                      double* out, const Run& run);

}  // namespace pysmooth
