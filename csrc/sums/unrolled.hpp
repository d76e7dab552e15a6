// One cycle laid out as a line, with the copies that its windows reach. Not for *_simd.cpp files.
//
// The sliding route costs so little for each query that carrying parts would double it. The copies
// exist for the sums alone, so they never count as rows.
#pragma once

#include "sums/job.hpp"

namespace pysmooth {

// Sums plain windows on the line, which ignores their `leave_out`. Returns false, having done
// nothing, unless the space is one cycle, the kernel falls to 0 within a period, and the queries
// repay it.
bool sum_unrolled(const Sample& sample, const Windows& windows, const Output& output,
                  const Run& run);

}  // namespace pysmooth
