#include "fit/design.hpp"

namespace pysmooth {

Design::Design(const Points& points, const Monomials& monomials, int degree)
    : monomial(monomials.up_to(degree)), term(monomials.up_to(degree), -1) {
  for (Index m = 0; m < term.size(); ++m) {
    const int axis = monomials.axis[m];
    if (m > 0 && (term[monomials.parent[m]] < 0 || points.low[axis] == points.high[axis])) continue;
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
