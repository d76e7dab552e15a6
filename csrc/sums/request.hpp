// What a caller asks of the local sums.
//
// For a query a, column c and monomial m, the moment is the sum over points of
// K(|u| / r) * value[c] * m(u), where u = (x - a) * scale and r is the query's radius.
#pragma once

#include "grid/points.hpp"

namespace pysmooth {

// (1 - s^power)^exponent for s <= 1, or exp(-s^2 / 2) if the power is 0.
struct Kernel {
  int power = 0, exponent = 0;

  PYSMOOTH_INLINE bool gaussian() const { return power == 0; }
  PYSMOOTH_INLINE bool uniform() const { return power != 0 && exponent == 0; }
  // Whether it is a polynomial in the coordinates only on either side of a query in one dimension.
  PYSMOOTH_INLINE bool one_sided() const { return power % 2 != 0 && exponent != 0; }
  PYSMOOTH_INLINE int degree() const { return power * exponent; }
};

// Each route hands the queries that it cannot certify to a later one.
enum Route { kSeries, kCellMoments, kDirect, kCareful, kRoutes, kCheapest = -1 };

struct Request {
  Kernel kernel;
  Queries queries;
  double squared_radius = 1;
  // One per query instead, if not null. Where one is negative, no point has weight.
  const double* squared_radii = nullptr;
  // For queries at the points: whether each leaves itself out. May be null.
  const std::uint8_t* leave_out = nullptr;
  // If those queries are only some of the points: which point each is.
  const Index* own_points = nullptr;
  // Whether this radius will not be asked for again, so that few queries must repay any set-up.
  bool once = false;
  // The highest degree of the moments of column 0, and of the other columns.
  int first_degree = 0, other_degree = 0;

  // Either the moments are wanted, [query][column][monomial]. If `log2_factors` is not null, each
  // query's are still to be multiplied by 2 to that power, and so do not underflow.
  double* moments = nullptr;
  double* log2_factors = nullptr;
  // If not null, the monomials are of (x - centre) * scale instead, by the careful route.
  const double* about = nullptr;

  // Or the least-squares polynomial of `other_degree` is, with column 0 as the weights: its
  // coefficients of one `order` about the query, in the units of x, [query][response][monomial].
  double* coefficients = nullptr;
  int order = 0;
  // The highest degree fully determined, or -1 where no point has weight.
  std::int8_t* degrees = nullptr;
  // The leverage of a row of weight 1 at the query. May be null.
  double* leverages = nullptr;
  // For order 0, or both null: the polynomial P, [query][monomial], for which the estimate is the
  // sum of weight * K * P((x - centre) * scale) * y, over 2^log2_factor. Only the careful route
  // writes `centres`; elsewhere they are the query.
  double* equivalents = nullptr;
  double* centres = nullptr;
  // Errors may be judged against this size of response where the local size is smaller.
  double least_response = 0;

  // For tests and benchmarks: the route to start from, whatever it costs.
  int route = kCheapest;
};

// How many queries each route answered.
struct Tally {
  Index served[kRoutes] = {};
};

class Sample;
Tally local_sums(const Sample& sample, const Request& request, const Run& run);

}  // namespace pysmooth
