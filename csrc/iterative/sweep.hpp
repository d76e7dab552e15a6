// Follows a Gaussian's local quantile from one query to those just above it, on one axis. For
// *_simd.cpp files only.
//
// As the query moves, each row's weight is multiplied by the exponential of a multiple of its
// offset. So the rows far above or below the fit count only through Taylor series in the query. A
// tier holds the rows of the one before that lie in a band about the fit, and such series for all
// others. The simplex method works on the last tier, and a tier is made again only when the fit
// leaves its band. A query then costs about the logarithm of the number of rows in its window.
#pragma once

#include "iterative/simplex.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Sweep {
 public:
  // In bandwidths: how far it may go from the window's own query.
  static constexpr double kFarthest = 0.5;

  explicit Sweep(Window& window);

  // Takes the rows of the present window, whose moments must be those of their weights. Returns
  // false if its fit could rest on rows that are too faint or too far to be followed.
  bool open();
  // Starts from the window's solution `beta` for one level, with its residuals, of which none is 0.
  void start(double level, const double* beta, const double* residuals);
  // The quantile at the query that lies `shift` above the window's own, in the space's scale. It is
  // NaN unless the solution is clearly unique, and the sweep must then start again.
  double advance(double shift);
  // The coefficients that it has come to, in the window's terms.
  void write_solution(double* beta) const;

 private:
  static constexpr int kMostTiers = 14, kMostTerms = 8;
  // Terms of the Taylor series.
  static constexpr int kOrder = 24;
  static constexpr int kSums = kOrder + kMostTerms - 1;

  struct Tier {
    // Of the window's rows, each with its weight at the window's own query. The residuals are from
    // the tier's origin, which was the fit when it was made.
    PYSMOOTH_INLINE double* offsets() const { return columns[0]; }
    PYSMOOTH_INLINE double* weights() const { return columns[1]; }
    PYSMOOTH_INLINE double* responses() const { return columns[2]; }
    PYSMOOTH_INLINE double* residuals() const { return columns[3]; }

    Columns columns;
    Index size = 0;
    // The present fit less the origin. While no coefficient of it exceeds the band, every row that
    // this tier left out stays on its side.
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
