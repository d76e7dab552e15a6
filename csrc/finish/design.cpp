#include "finish/design.hpp"

#include <algorithm>
#include <utility>

namespace pysmooth {

Design::Design(int dim, int degree, int responses) : Design(dim, degree, responses, Axes(dim)) {}

Design::Design(const Space& space, int degree, int responses)
    : Design(space.dim, degree, responses, degree > 0 ? Axes(space) : Axes(space.dim)) {}

Design::Design(int dim, int degree, int responses, Axes found)
    : layout(dim, 1 + responses, 2 * degree, degree),
      degree(degree),
      axes(std::move(found)),
      full_degree(degree),
      monomial(layout.other_count),
      term(layout.other_count, -1) {
  const Monomials& monomials = layout.monomials;
  for (Index m = 0; m < term.size(); ++m) {
    const int axis = monomials.axis[m];
    if (m > 0 && (term[monomials.parent[m]] < 0 || axes.dependent[axis] ||
                  monomials.exponent(m, axis) == axes.level_count(axis))) {
      if (axes.up < 0 || monomials.exponent(m, axes.up) == 0)
        full_degree = std::min(full_degree, monomials.degree[m] - 1);
      continue;
    }
    term[m] = size, monomial[size++] = m;
  }

  product = Buffer<Row>(size * size);
  for (int s = 0; s < size; ++s) {
    for (int t = 0; t <= s; ++t)
      product[s * size + t] = monomials.product(monomial[s], monomial[t]);
  }
}

}  // namespace pysmooth
