// The interpolated route on up to two axes or on the sphere, for results that are costly.
//
// The queries of each stratum are divided among patches: tight boxes up to a few bandwidths wide.
// The result is found at a patch's tensor of Chebyshev nodes, and interpolated at its queries. A
// patch whose highest terms are too large is divided again. Unlike sums/interpolant.hpp this
// reorders the queries, and needs a tenth as many nodes on each axis.
#pragma once

#include "sums/interpolant.hpp"
#include "sums/lagrange.hpp"

namespace pysmooth {

// As `interpolate`.
bool interpolate_on_patches(const Space& space, const Windows& windows, const Interpolation& model,
                            const Run& run, Leftovers& left);

// The windows that are left once a costly result is interpolated wherever it can be: first in cells
// and then on patches.
class Remainder : public Windows {
 public:
  Remainder(const Space& space, const Windows& all, const Interpolation& model, const Run& run);

 private:
  Leftovers left_[2];
};

// A query with its two coordinates. On the sphere they are its latitude and longitude.
struct ChartedQuery {
  double at[2];
  Row query;
};

// From `values`, [node on axis 0][node on axis 1][width], to [width][Interpolation::kBatch].
PYSMOOTH_PER_ISA(void evaluate_patch(const LagrangeAxis* axes, const double* values, Index width,
                                     const ChartedQuery* queries, Index count, double* results);)

}  // namespace pysmooth
