// The rows and the score of cross-validation, for every regression estimator.
#pragma once

#include "tree/locations.hpp"

namespace pysmooth {

// With at most this many locations, x is treated like a factor. Leaving out whole locations would
// then say little about the bandwidth.
constexpr Index kFewLocations = 12;

// Row-major arrays of rows. Null weights are ones.
struct Observations {
  const double *x, *y, *weights;
  Index rows;
  int dim, responses;
};

// A copy sorted by x, so that no choice depends on the order of rows.
struct SortedRows {
  SortedRows(const Observations& given, const Run& run);

  // Each row's index among the given rows.
  Buffer<Index> order;
  // `y` is divided by `unit`, a power of two, so that squares cannot overflow.
  Buffer<double> x, y, weights;
  double unit = 1;
  // Each response's least and greatest value, divided by `unit`.
  Buffer<double> lowest, highest;
  bool tied = false;
};

// The selector "auto" leaves out every row at the query's location, unless there are few locations,
// and clips predictions to the range of y. `ordinary` cross-validation leaves out one row. Both
// replace a NaN prediction (an empty window) by the mean of y. On pure noise that would make the
// narrowest windows win, so "auto" refuses a candidate that leaves most windows empty.
class HeldOut {
 public:
  HeldOut(const Observations& given, bool ordinary, const Run& run);

  // Scores are weighted mean squared errors, in units of `sorted.unit` squared. Predictions are
  // [entry][response]. Here they are for the `chosen` locations, or for all if that is null.
  double score_locations(const double* predictions, const Index* chosen, Index count) const;
  double score_rows(const double* predictions) const;
  // Scores fits at the locations that include the rows there. Each row is taken out of its fit by
  // the leave-one-out formula, from the leverage of a row of weight 1.
  double score_kept_in(const double* fitted, const double* leverages) const;

  // The weighted sum of squares of one response about the means of its locations.
  double squares_within(int response) const;

  // For one column: a quarter of the typical step between distinct values, a robust spread, and
  // twice the range. All are 1 for a constant column.
  struct LengthRange {
    double low, spread, high;
  };
  LengthRange length_range(int column, const Run& run) const;

  const SortedRows sorted;
  const Locations locations;
  const Pooled pooled;
  const bool ordinary;
  int varying_columns = 0;
  // Whether whole locations are left out.
  bool by_location = true;
  // The smallest mean absolute value of any response. A prediction's error may be relative to this.
  double typical_response = kInfinity;

 private:
  double mean_square(const double* predictions, const double* y, const double* weights,
                     Index count) const;
  double mean_response(int response) const;

  // The part of the score that comes from rows differing at one location.
  double within_ = 0;
};

}  // namespace pysmooth
