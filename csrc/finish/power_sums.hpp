// Sums of powers of the weights w = K * P that a local polynomial gives the points.
//
// P differs between queries, so the sum of w^2 * value is a quadratic form in the moments of K^2,
// which the routes give without visiting the points.
#pragma once

#include "finish/polynomials.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

struct Powers {
  // The power of K: 2 or 4.
  int kernel;
  // The power of P: 0, 2 or 4.
  int polynomial;
};

// Its values are [query][column].
struct PowerSumOutput : Output {
  const Equivalent equivalent;
  const Powers powers;
  const double* at;
  const double* factors;
  // Designs whose `product` tables are used to square P, and then to square that square.
  const Design *squaring, *squaring_again;
};

// A power of a kernel is another kernel: of a higher exponent, or a narrower Gaussian. The result
// may point into `radii`.
Windows raised_windows(const Windows& windows, int power, Buffer<double>& radii);

// For a sample that is not weighted, and whose values are not negative. `equivalent` is from a fit
// of this degree in these windows.
void sum_powers(const Sample& sample, const Windows& windows, const Equivalent& equivalent,
                int degree, Powers powers, double* sums, const Run& run);

// Like `sum_powers`, but first finds the equivalent kernels by fitting the sample `fitted`. With
// many queries, it fits only at the nodes of an interpolant.
void fit_and_sum_powers(const Sample& fitted, const Sample& sample, const Windows& windows,
                        int degree, Powers powers, double* sums, const Run& run);

// On one axis: writes w itself at `places` points for each query, [query][place].
PYSMOOTH_PER_ISA(void weigh_places(const Space& space, const Windows& windows,
                                   const Equivalent& equivalent, int degree, const double* x,
                                   Index places, double* weights);)

void weigh_on_line(const Space& space, const Windows& windows, const Equivalent& equivalent,
                   int degree, const double* x, Index places, double* weights);

}  // namespace pysmooth
