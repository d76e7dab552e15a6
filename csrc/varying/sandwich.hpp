// The sandwich variances of varying coefficients. Not for *_simd.cpp files.
//
// The equivalent kernels come from moments, and only the sandwich needs the rows, in a single pass.
// Where queries are crowded, that is done at a patch's nodes and interpolated.
#pragma once

#include <functional>

#include "varying/question.hpp"

namespace pysmooth {

// Writes the equivalent kernels as in VaryingOutput, and flags the queries that it cannot certify.
using FindEquivalents =
    std::function<void(const Windows& windows, double* equivalents, std::uint8_t* refused)>;

// `pass` has residuals, and needs no `degrees`.
void sum_sandwiches(const VaryingPass& pass, const Locations& locations, const Windows& windows,
                    const FindEquivalents& find_equivalents, const Run& run);

}  // namespace pysmooth
