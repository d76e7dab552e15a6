// The terms of a local polynomial, and where their products lie among the moments.
#pragma once

#include "sums/monomials.hpp"
#include "tree/axes.hpp"

namespace pysmooth {

// The rank rule of every model: a term is dropped if the earlier ones leave less than this of its
// centred sum of squares.
constexpr double kNegligibleResidual = 1e-10;

struct Design {
  // With every term up to the degree.
  Design(int dim, int degree, int responses);
  // Without the terms that no window can determine: those of a dependent axis, and powers too
  // high for an axis's few levels.
  Design(const Space& space, int degree, int responses);
  Design(int dim, int degree, int responses, Axes axes);

  // The weights' moments up to twice the degree, and each response's up to the degree.
  const MomentLayout layout;
  const int degree;
  const Axes axes;
  int size = 0;
  // The highest degree that has all its terms.
  int full_degree;
  // `monomial` maps a term to its monomial, and `term` maps back, with -1 for a monomial that is
  // left out. `product` is the monomial of two terms' product, [term][term], in the lower triangle.
  Buffer<Row> monomial, term, product;
};

}  // namespace pysmooth
