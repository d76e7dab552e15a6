// Updates a local quantile from one query to the next ones on its right, for a Gaussian on one
// axis. For *_simd.cpp files only.
//
// When the query moves, each row's weight is multiplied by exp(rate * offset). The rows far above
// or below the fit can therefore be summed by Taylor series in the query. The rows are held in
// nested tiers: each keeps its parent's rows within a band about the fit, and a series for all
// others. The simplex method works on the last tier, and a tier is rebuilt only when the fit leaves
// its band. A query then costs about the logarithm of the number of rows in its window.
#pragma once

#include "iterative/simplex.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Sweep {
 public:
  // In bandwidths: how far it may go from the window's own query.
  static constexpr double kFarthest = 0.5;

  explicit Sweep(Window& window);

  // Loads the present window's rows. The window's moments must be those of their weights. Returns
  // false if the fit could depend on rows that are too light or too far away for the series.
  bool open();
  // Starts from the window's solution `beta` for one level. None of its residuals may be 0.
  void start(double level, const double* beta, const double* residuals);
  // The quantile at the query that lies `shift` above the window's own, in the space's scale. It is
  // NaN unless the solution is clearly unique, and the sweep must then start again.
  double advance(double shift);
  // Writes the present coefficients, in the window's terms.
  void write_solution(double* beta) const;

 private:
  static constexpr int kMostTiers = 14, kMostTerms = 8;
  // Terms of the Taylor series.
  static constexpr int kOrder = 24;
  static constexpr int kSums = kOrder + kMostTerms - 1;

  struct Tier {
    // The tier's rows, with their weights at the window's own query. The residuals are from the
    // tier's origin, which is the fit at the time when the tier was made.
    PYSMOOTH_INLINE double* offsets() const { return columns[0]; }
    PYSMOOTH_INLINE double* weights() const { return columns[1]; }
    PYSMOOTH_INLINE double* responses() const { return columns[2]; }
    PYSMOOTH_INLINE double* residuals() const { return columns[3]; }

    Columns columns;
    Index size = 0;
    // `moved` is the present fit minus the origin. While none of its coefficients exceeds `band`,
    // every row that this tier left out stays on its side.
    double moved[kMostTerms], band = 0;
    // Whether the fit is still at the origin.
    bool fresh = false;
    // The sums of weight times each power of the offset, over all the rows that are not here.
    double above[kSums], below[kSums];
  };

  Vec residual_of(const Tier& tier, Index i) const;
  double choose_band(const Tier& tier) const;
  bool add_tier();
  void pool(const Tier& parent, const double* weights, double* sums) const;
  void add_tiers();
  void load_tier();
  int solve(double rate, double offset);
  double value_at(double offset);

  Window& window_;
  const int terms_;
  Simplex simplex_;
  double level_ = 0;
  // The polynomial that the sweep started from.
  double beta_[kMostTerms];
  Tier tiers_[kMostTiers];
  // The tier in use, and whether the simplex method holds its problem.
  int last_ = 0;
  bool loaded_ = false;
  // How far the fit has moved since that problem was posed.
  double since_loading_[kMostTerms];
  Columns scratch_;
  // The residuals that the simplex method was given.
  Buffer<double> given_;
  Buffer<Row> chosen_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
