// The monomials in `dim` variables up to a degree, ordered by degree and then by column.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

constexpr int kMostDegree = 16;

// Monomial m > 0 is monomial parent[m] times variable axis[m], the last variable that it contains.
// Its children, m times each variable from axis[m] on, are consecutive from first_child[m].
struct Monomials {
  Monomials(int dim, int top_degree);

  PYSMOOTH_INLINE Index up_to(int degree) const { return degree < 0 ? 0 : counts[degree]; }
  PYSMOOTH_INLINE Index of_degree(int degree) const { return up_to(degree) - up_to(degree - 1); }
  int exponent(Index monomial, int variable) const;
  Index times_variable(Index monomial, int variable) const;
  Index product(Index a, Index b) const;

  Index counts[kMostDegree + 1];
  Buffer<Row> parent, axis, first_child, degree;
};

// Which moments a query has: the first column's up to one degree, then each other's up to another.
struct MomentLayout {
  MomentLayout(int dim, int columns, int first_degree, int other_degree);

  PYSMOOTH_INLINE int degree(int column) const { return column ? other_degree : first_degree; }
  // Where a column's moments start.
  PYSMOOTH_INLINE Index offset(int column) const {
    return column ? first_count + (column - 1) * other_count : 0;
  }

  const int dim, columns, first_degree, other_degree, top_degree;
  const Monomials monomials;
  const Index first_count, other_count, count;
};

}  // namespace pysmooth
