#include "sums/part_output.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

namespace pysmooth {

Rotation::Rotation(const MomentLayout& layout)
    : inputs(layout.monomials.up_to(layout.top_degree)), results(inputs, -1), steps_until(inputs) {
  const Monomials& monomials = layout.monomials;
  std::vector<Step> found;
  std::map<std::tuple<int, int, Index>, Row> known;
  // The moment of north^a * east^b * the monomial.
  const auto value = [&](const auto& self, int a, int b, Index monomial) -> Row {
    if (a + b == 0) return monomial;
    if (const auto seen = known.find({a, b, monomial}); seen != known.end()) return seen->second;
    Step step{a == 0, {}};
    for (int j = 0; j < 3; ++j)
      step.values[j] = self(self, a - (a > 0), b - (a == 0), monomials.times_variable(monomial, j));
    found.push_back(step);
    return known[{a, b, monomial}] = inputs + std::ssize(found) - 1;
  };
  for (Index m = 0; m < inputs; ++m) {
    Index others = 0;
    for (Index rest = m; rest && monomials.axis[rest] > 2; rest = monomials.parent[rest])
      others = monomials.times_variable(others, monomials.axis[rest]);
    if (monomials.exponent(m, 2) == 0)
      results[m] = value(value, monomials.exponent(m, 0), monomials.exponent(m, 1), others);
    steps_until[m] = found.size();
  }
  steps = Buffer<Step>(std::ssize(found));
  std::copy(found.begin(), found.end(), steps.data());
}

}  // namespace pysmooth
