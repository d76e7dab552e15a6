// Kernels as functions of the squared distance. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/windows.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The cheapest kernels have loops of their own.
enum Shape { kGaussian, kUniform, kParabolic, kGeneral };

PYSMOOTH_INLINE Shape shape_of(Kernel kernel) {
  if (kernel.gaussian()) return kGaussian;
  if (kernel.uniform()) return kUniform;
  return kernel.power == 2 && kernel.exponent == 1 ? kParabolic : kGeneral;
}

struct Profile {
  PYSMOOTH_INLINE Profile(Kernel kernel, Vec squared_radius)
      : kernel(kernel),
        shape(shape_of(kernel)),
        squared_radius(squared_radius),
        factor((kernel.gaussian() ? kHalfLog2E : 1) / squared_radius) {}

  // A compact kernel other than the uniform is exactly 0 where the squared distance equals the
  // squared radius, so a span's last neighbour has no weight.
  template <Shape kShape>
  PYSMOOTH_INLINE Vec times(Vec squared, Vec value) const {
    if (kShape == kGaussian) return exp2(squared * factor) * value;
    if (kShape == kUniform) return squared <= squared_radius ? value : Vec{};
    Vec base = (squared_radius - squared) * factor;
    if (kShape == kParabolic) return max(base, Vec{}) * value;
    if (kernel.power != 2) {
      const Vec ratio = squared * factor, root = sqrt(ratio);
      base = base > 0 ? 1 - (kernel.power == 3 ? root * ratio : root) : Vec{};
    }
    base = max(base, Vec{});
    for (int i = 0; i < kernel.exponent; ++i) value *= base;
    return value;
  }

  // Turns a block's squared distances into weights.
  template <Shape kShape>
  PYSMOOTH_INLINE void weigh(Vec (&squared)[kFan]) const {
    // The tricube is what spans use, and a loop without choices lets the roots overlap.
    if (kShape == kGeneral && kernel.power == 3 && kernel.exponent == 3) {
#pragma GCC unroll 8
      for (Vec& s : squared) {
        const Vec ratio = s * factor,
                  base = s < squared_radius ? max(1 - sqrt(ratio) * ratio, Vec{}) : Vec{};
        s = base * base * base;
      }
      return;
    }
#pragma GCC unroll 8
    for (Vec& s : squared) s = kShape == kGaussian ? s * factor : times<kShape>(s, splat(1));
    if (kShape == kGaussian) exp2_each<kFan>(squared);
  }

  PYSMOOTH_INLINE void weigh_any(Vec (&squared)[kFan]) const {
    if (shape == kGaussian) return weigh<kGaussian>(squared);
    if (shape == kGeneral) return weigh<kGeneral>(squared);
    for (Vec& s : squared) s = (*this)(s);
  }

  PYSMOOTH_INLINE Vec operator()(Vec squared) const {
    if (shape == kGaussian) return times<kGaussian>(squared, splat(1));
    // This avoids `times`, because GCC 12 fails on a choice between vectors whose comparison a
    // caller also made.
    if (shape == kUniform) return select(at_most(squared, squared_radius), splat(1), Vec{});
    return times<kGeneral>(squared, splat(1));
  }

  Kernel kernel;
  Shape shape;
  Vec squared_radius, factor;
};

}  // namespace pysmooth::PYSMOOTH_ISA
