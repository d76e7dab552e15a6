#include "sums/monomials.hpp"

#include <initializer_list>
#include <stdexcept>

namespace pysmooth {

Monomials::Monomials(int dim, int top_degree) {
  if (top_degree > kMostDegree) throw std::invalid_argument("the degree is too high");
  counts[0] = 1;
  for (int k = 1; k <= top_degree; ++k) {
    counts[k] = counts[k - 1] * (dim + k) / k;
    if (counts[k] > 1 << 22) throw std::invalid_argument("the polynomial has too many terms");
  }
  for (auto* table : {&parent, &axis, &first_child, &degree}) {
    *table = Buffer<Row>(counts[top_degree], 0);
  }
  for (Index m = 0, next = 1; m < up_to(top_degree - 1); ++m) {
    first_child[m] = next;
    for (int j = axis[m]; j < dim; ++j, ++next) {
      parent[next] = m, axis[next] = j, degree[next] = degree[m] + 1;
    }
  }
}

int Monomials::exponent(Index monomial, int variable) const {
  int power = 0;
  for (; monomial; monomial = parent[monomial]) power += axis[monomial] == variable;
  return power;
}

Index Monomials::times_variable(Index monomial, int variable) const {
  if (variable >= axis[monomial]) return first_child[monomial] + variable - axis[monomial];
  return times_variable(times_variable(parent[monomial], variable), axis[monomial]);
}

Index Monomials::product(Index a, Index b) const {
  return b == 0 ? a : times_variable(product(a, parent[b]), axis[b]);
}

MomentLayout::MomentLayout(int dim, int columns, int first_degree, int other_degree)
    : dim(dim),
      columns(columns),
      first_degree(first_degree),
      other_degree(other_degree),
      top_degree(greater(first_degree, other_degree)),
      monomials(dim, top_degree),
      first_count(monomials.up_to(first_degree)),
      other_count(monomials.up_to(other_degree)),
      count(offset(columns)) {}

}  // namespace pysmooth
