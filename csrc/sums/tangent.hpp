// The plane that touches a sphere at each lane's query. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

struct Tangent {
  Tangent() = default;
  PYSMOOTH_INLINE Tangent(const Vec* at, double radius) {
    // At a pole the squares themselves would underflow.
    const Vec larger = max(abs(at[0]), abs(at[1])), x = at[0] / larger, y = at[1] / larger;
    const Vec length = sqrt(x * x + y * y), cosine = x / length, sine = y / length;
    const Vec height = at[2] / radius;
    basis[0][0] = -height * cosine, basis[0][1] = -height * sine;
    basis[0][2] = larger * length / radius;
    basis[1][0] = -sine, basis[1][1] = cosine, basis[1][2] = Vec{};
  }

  // North for 0, and east for 1.
  PYSMOOTH_INLINE Vec along(int direction, Vec x, Vec y, Vec z) const {
    return fma(basis[direction][0], x, fma(basis[direction][1], y, basis[direction][2] * z));
  }

  Vec basis[2][3];
};

}  // namespace pysmooth::PYSMOOTH_ISA
