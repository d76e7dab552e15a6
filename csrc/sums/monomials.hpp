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
  int exponent(Index monomial, int variable) const;
  Index times_variable(Index monomial, int variable) const;
  Index product(Index a, Index b) const;

  Index counts[kMostDegree + 1];
  Buffer<Row> parent, axis, first_child, degree;
};

}  // namespace pysmooth
