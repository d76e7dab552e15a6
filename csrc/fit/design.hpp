// The terms of a local polynomial, and where their products lie among the moments.
#pragma once

#include "grid/points.hpp"
#include "sums/monomials.hpp"

namespace pysmooth {

struct Design {
  PYSMOOTH_INLINE Design() {}
  // Terms in a column that is constant over all the points are left out from the start.
  Design(const Points& points, const Monomials& monomials, int degree);

  int size = 0;
  // The highest degree that has all its terms.
  int full_degree = 0;
  // The monomial of each term; the term of each monomial, or -1; the monomial of [term][term].
  Buffer<Row> monomial, term, product;
};

}  // namespace pysmooth
