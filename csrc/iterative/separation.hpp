// Tests for separation, under which a likelihood has no finite maximum. A polynomial separates the
// outcomes if it is >= 0 wherever b is positive, and <= 0 wherever a is. For *_simd.cpp files only.
#pragma once

#include "collect/window.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Whether this polynomial of the first `count` terms separates. The window must hold no proxies.
bool separates(const Window& window, const double* beta, int count);

// The lowest degree of a polynomial that separates the points in [low, high] on one axis, or `most`
// + 1 if that is higher. It takes O(most log n) steps.
int separating_degree(const SortedValues& sorted, double low, double high, int most);

}  // namespace pysmooth::PYSMOOTH_ISA
