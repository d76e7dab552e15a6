// A local likelihood with the sandwich of its clusters.
//
// Each window is first solved from pooled points, which may be proxies or a grid. Only the sandwich
// then needs the rows, in a single pass. Not for *_simd.cpp files.
#pragma once

#include "iterative/likelihood.hpp"

namespace pysmooth {

// `pass` asks for variances, of rows that have labels and that no window holds twice.
void maximise_with_sandwiches(const LikelihoodPass& pass, const Windows& windows, const Run& run);

}  // namespace pysmooth
