// Where sums are taken, and how far each reaches.
//
// For a query a, column c and monomial m, the moment is the sum over points of
// K(|u| / r) * value[c] * m(u), where u = (x - a) * scale and r is the query's radius.
#pragma once

#include "sums/kernel.hpp"
#include "tree/space.hpp"

namespace pysmooth {

struct Windows {
  enum Sizing {
    // Most queries have `squared_radius`. If any differ, `squared_radii` lists all.
    kCommon,
    // As above, but the other radii take only a few values, so each value is worth its own pass.
    kStepped,
    // Each has its own entry in `squared_radii`.
    kEach,
    // The same, and each radius ends at a row. If ties then leave no row strictly inside, a fit
    // weighs those on the edge equally.
    kSpan,
  };

  PYSMOOTH_INLINE bool have_common_radius() const { return sizing <= kStepped; }
  PYSMOOTH_INLINE double squared_radius_of(Index query) const {
    return squared_radii ? squared_radii[query] : squared_radius;
  }
  // How many queries are answered, and the number of the i-th of them.
  PYSMOOTH_INLINE Index count() const { return subset.rows ? subset.count : queries.count; }
  PYSMOOTH_INLINE Index query(Index i) const { return subset.rows ? subset.rows[i] : i; }

  Kernel kernel;
  Queries queries;
  Sizing sizing = kCommon;
  double squared_radius = 1;
  // Where one is negative, no point has weight.
  const double* squared_radii = nullptr;
  // For queries at the points: whether each leaves its own point out. Null if none does.
  const std::uint8_t* leave_out = nullptr;
  // If those queries are not all the points in order: which point each is.
  const Index* own_points = nullptr;
  // Results of the other queries are left as they are.
  Subset subset = {};
  // Whether this radius will not be asked for again, so that these queries must repay any set-up.
  bool once = false;
  // Each category's lambda is raised to this power, for sums of a power of the weights.
  int lambda_power = 1;
};

// The queries that a route leaves to the later ones.
struct Leftovers {
  PYSMOOTH_INLINE Windows of(Windows windows) const {
    windows.subset = {rows.data(), count};
    return windows;
  }

  Buffer<Row> rows;
  Index count = 0;
};

}  // namespace pysmooth
