// The entry point for all kernel sums, which chooses among the routes.
#pragma once

#include "sums/interpolant.hpp"
#include "sums/output.hpp"
#include "sums/sample.hpp"
#include "sums/windows.hpp"

namespace pysmooth {

// Sums each window's moments by the cheapest route whose error bound the finisher accepts.
void accumulate(const Sample& sample, const Windows& windows, const Output& output, const Run& run);
// The same for results that may be interpolated between queries.
void accumulate(const Sample& sample, const Windows& windows, const Output& output,
                const Interpolation& interpolation, const Run& run);

}  // namespace pysmooth
