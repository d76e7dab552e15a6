#include "finish/design.hpp"

namespace pysmooth {

Design::Design(int dim, int degree, int responses) : Design(dim, degree, responses, nullptr) {}

Design::Design(const Space& space, int degree, int responses)
    : Design(space.dim, degree, responses, &space) {}

Design::Design(int dim, int degree, int responses, const Space* space)
    : layout(dim, 1 + responses, 2 * degree, degree),
      degree(degree),
      monomial(layout.other_count),
      term(layout.other_count, -1) {
  const Monomials& monomials = layout.monomials;
  for (Index m = 0; m < term.size(); ++m) {
    const int axis = monomials.axis[m];
    const bool constant = space && space->low[axis] == space->high[axis];
    if (m > 0 && (term[monomials.parent[m]] < 0 || constant)) continue;
    term[m] = size, monomial[size++] = m;
  }
  if (size == term.size()) full_degree = degree;
  product = Buffer<Row>(size * size);
  for (int s = 0; s < size; ++s) {
    for (int t = 0; t <= s; ++t)
      product[s * size + t] = monomials.product(monomial[s], monomial[t]);
  }
}

}  // namespace pysmooth
