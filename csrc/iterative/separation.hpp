// Whether a polynomial separates the outcomes, so that a likelihood has no finite maximum: it is
// not negative where b is positive, nor positive where a is. For *_simd.cpp files only.
#pragma once

#include "collect/window.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Whether this polynomial of the first `count` terms does. The window must hold no proxies.
bool separates(const Window& window, const double* beta, int count);

// For the points in [low, high] on one axis: the lowest degree of a polynomial that does, or
// `most` + 1. It takes O(most log n) steps.
int separating_degree(const SortedValues& sorted, double low, double high, int most);

}  // namespace pysmooth::PYSMOOTH_ISA
