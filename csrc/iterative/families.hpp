// The families of a local likelihood. For *_simd.cpp files only.
//
// A point has two sufficient statistics, a and b, which add up over rows. Its log-likelihood is
// concave in the link eta, and greatest at eta = log(b / a). So a positive a bounds eta from above,
// and a positive b bounds it from below.
#pragma once

#include "iterative/likelihood.hpp"
#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The first derivative of a log-likelihood, and minus the second.
struct Derivatives {
  Vec score, curvature;
};

// Replaces each x by its exponential. The vectors are interleaved, so that their latencies overlap.
template <int kCount>
PYSMOOTH_INLINE void exp_each(Vec* x) {
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) x[i] = min(x[i] * (-2 * kHalfLog2E), splat(1000));
  exp2_each<kCount>(x);
}
PYSMOOTH_INLINE Vec exp(Vec x) { return exp_each<1>(&x), x; }

// Returns x log(x / expected), or 0 if x is 0.
PYSMOOTH_INLINE double divergence(double x, double log_expected) {
  return x > 0 ? x * (__builtin_log(x) - log_expected) : 0;
}

// a is the failures and b the successes.
struct Binomial {
  // Whether a point's derivatives are bounded by its size for every eta.
  static constexpr bool kBounded = true;

  PYSMOOTH_INLINE static Vec size(Vec a, Vec b) { return a + b; }
  // The derivatives and the information take the exponential of this, as well as the link.
  PYSMOOTH_INLINE static Vec exponent(Vec eta) { return -abs(eta); }
  PYSMOOTH_INLINE static Vec mean(Vec eta) {
    return derivatives(-eta, exp(exponent(eta)), Vec{}, splat(1)).score;
  }
  PYSMOOTH_INLINE static Vec mean_slope(Vec eta) {
    return information(eta, exp(exponent(eta)), splat(1));
  }
  // The Fisher information: the expected curvature.
  PYSMOOTH_INLINE static Vec information(Vec eta, Vec odds, Vec size) {
    return derivatives(eta, odds, size, Vec{}).curvature;
  }
  PYSMOOTH_INLINE static Derivatives derivatives(Vec eta, Vec odds, Vec a, Vec b) {
    const Vec large = 1 / (1 + odds), small = odds * large;
    const Mask likely = eta > 0;
    return {b * (likely ? small : large) - a * (likely ? large : small), (a + b) * small * large};
  }
  PYSMOOTH_INLINE static double deviance(double eta, double a, double b) {
    const double base = __builtin_log(a + b) - __builtin_log1p(__builtin_exp(-__builtin_fabs(eta)));
    return 2 * (divergence(b, base + lesser(eta, 0.0)) + divergence(a, base - greater(eta, 0.0)));
  }
};

struct LogLink {
  static constexpr bool kBounded = false;

  PYSMOOTH_INLINE static Vec size(Vec a, Vec) { return a; }
  PYSMOOTH_INLINE static Vec mean(Vec eta) { return exp(eta); }
  PYSMOOTH_INLINE static Vec mean_slope(Vec eta) { return exp(eta); }
};

// a is the exposure and b the count.
struct Poisson : LogLink {
  PYSMOOTH_INLINE static Vec exponent(Vec eta) { return eta; }
  PYSMOOTH_INLINE static Vec information(Vec, Vec rate, Vec size) { return size * rate; }
  PYSMOOTH_INLINE static Derivatives derivatives(Vec, Vec rate, Vec a, Vec b) {
    const Vec expected = a * rate;
    return {b - expected, expected};
  }
  PYSMOOTH_INLINE static double deviance(double eta, double a, double b) {
    return 2 * (divergence(b, __builtin_log(a) + eta) - b + a * __builtin_exp(eta));
  }
};

// a is the weight and b the weight times y. This is the Poisson with the two exchanged.
struct Gamma : LogLink {
  PYSMOOTH_INLINE static Vec exponent(Vec eta) { return -eta; }
  PYSMOOTH_INLINE static Vec information(Vec, Vec, Vec size) { return size; }
  PYSMOOTH_INLINE static Derivatives derivatives(Vec, Vec inverse_mean, Vec a, Vec b) {
    const Vec ratio = b * inverse_mean;
    return {ratio - a, ratio};
  }
  PYSMOOTH_INLINE static double deviance(double eta, double a, double b) {
    return Poisson::deviance(-eta, b, a);
  }
};

template <class Body>
PYSMOOTH_INLINE void with_family(Family family, const Body& body) {
  switch (family) {
    case kBinomial:
      return body(Binomial{});
    case kPoisson:
      return body(Poisson{});
    case kGamma:
      return body(Gamma{});
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
