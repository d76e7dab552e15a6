// The compiled fit of varying coefficients, which takes its points and windows from a WindowSizer.
// Everything given outlives it, and several threads may ask at once.
#pragma once

#include <optional>

#include "models/window_sizer.hpp"
#include "varying/question.hpp"

namespace pysmooth {

class VaryingCoefficients {
 public:
  // `values` is [row][weight, regressors, y], with none far above 1 in size. `weights` is its first
  // column, or null for ones. `centres` is as in Wanted, and `labels` as in RowTable.
  VaryingCoefficients(const WindowSizer& sizer, const double* values, int regressors,
                      const double* centres, const double* weights, const Index* labels);

  // What `solve` leaves for `find_variances`: VaryingOutput's equivalents, and for each query
  // whether it was solved from its rows, and so has none. At the rows, queries are locations.
  struct Solved {
    double* equivalents;
    std::uint8_t* refused;
  };
  // Writes [query][regressor]. `z` and the two results for it are as in Probes; at the rows, those
  // are the probes. `left_out` is as in Pass. It may be null, as may the equivalents.
  void solve(Where where, const double* z, const Index* left_out, double* coefficients,
             double* predictions, double* leverages, Solved solved, const Run& run) const;
  // Both are as in Wanted. The sandwiches need nothing to have been solved.
  void find_variances(Where where, Solved solved, Noises noises, double* variances,
                      const Run& run) const;
  void find_sandwiches(Where where, const double* residuals, double* variances, double* freedoms,
                       const Run& run) const;

 private:
  // A sample of the pairwise products of some columns, and the layout of its moments.
  struct Products {
    // Takes the products of the first `count` among the regressors and y, under these weights of
    // the rows, which are null for ones.
    Products(const VaryingCoefficients& model, int count, const double* weights);

    const MomentLayout layout;
    const Pooled pooled;
    Buffer<double> means;
    std::optional<Sample> sample;
  };

  Buffer<double> sum_copies(const Windows& windows) const;
  std::shared_ptr<const Products> products(bool with_y) const;
  void sum(const Products& products, const Windows& windows, const Wanted& wanted,
           const double* copies, Solved solved, const Run& run) const;
  void take_rows(const Windows& windows, const Wanted& wanted, const Index* left_out,
                 const std::uint8_t* refused, const Run& run) const;

  const WindowSizer& sizer_;
  const int regressors_;
  const double *const centres_, *const row_weights_;
  const RowTable rows_;
  const Design design_;
  const Pooled pooled_;
  const Sample weights_;
  // The products that include y are for the coefficients. Those without y are for their variances.
  Cached<Products> with_y_, without_y_;
};

}  // namespace pysmooth
