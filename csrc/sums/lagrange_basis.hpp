// The values of Lagrange's polynomials. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/lagrange.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Every polynomial of the axis, from products before and after its node.
PYSMOOTH_INLINE void lagrange(const LagrangeAxis& axis, Vec x, Vec* basis) {
  const Vec t = (x - axis.centre) * axis.inverse_half_width;
  Vec product = splat(1);
  for (int k = 0; k < axis.order; ++k) basis[k] = product, product *= t - axis.nodes[k];
  product = splat(1);
  for (int k = axis.order - 1; k >= 0; --k) {
    basis[k] *= product * axis.constants[k], product *= t - axis.nodes[k];
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
