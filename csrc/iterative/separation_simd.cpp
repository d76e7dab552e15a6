#include "iterative/separation.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The number of points on the axis that are below a value, or at most equal to it.
Index rank_of(const Tree& tree, double value, bool inclusive) {
  Index low = 0;
  for (Index high = tree.size; low < high;) {
    const Index middle = (low + high) / 2;
    const double x = tree.coordinates[middle];
    (x < value || (inclusive && x == value)) ? low = middle + 1 : high = middle;
  }
  return low;
}

}  // namespace

bool separates(const Window& window, const double* beta, int count) {
  Vec right{}, wrong{};
  for (Index i = 0; i < window.padded; i += kLanes) {
    const Vec value = window.polynomial(beta, count, i);
    const Vec by_a = load(window.values[1] + i) > 0 ? value : Vec{};
    const Vec by_b = load(window.values[2] + i) > 0 ? value : Vec{};
    right = max(right, max(by_b, -by_a)), wrong = max(wrong, max(by_a, -by_b));
  }
  return max_lanes(wrong) < 1e-12 * max_lanes(right);
}

// The degree is the number of roots needed. There is one at each point that has both outcomes, and
// another wherever the sign would otherwise be wrong at the next point that has only one.
int separating_degree(const SortedValues& sorted, double low, double high, int most) {
  const Tree& tree = sorted.tree;
  const Index end = rank_of(tree, high, true);
  int roots = 0, sign = 0;
  for (Index i = rank_of(tree, low, false); i < end && roots <= most;) {
    const double* const values = sorted.block(i / kFan) + i % kFan;
    const int own = (values[kFan] > 0) - (values[0] > 0);
    // Tied rows are not always pooled, but taking them one by one never lowers the count of roots.
    if (own == 0) {
      ++roots, sign = -sign, ++i;
      continue;
    }
    roots += own == -sign, sign = own;
    int level = 0;
    while (level < tree.levels && i % points_per_node(level) == 0 &&
           sorted.magnitudes(own < 0, level)[i / points_per_node(level)] == 0) {
      ++level;
    }
    i += level ? points_per_node(level - 1) : 1;
  }
  return sign ? lesser(roots, most + 1) : most + 1;
}

}  // namespace pysmooth::PYSMOOTH_ISA
