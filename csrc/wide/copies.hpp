// Finding repeated rows by hashing.
#pragma once

#include <vector>

#include "runtime/parallel.hpp"
#include "wide/rows.hpp"

namespace pysmooth {

// For each row, the first row with the same bits.
std::vector<Index> first_copies(const Run& run, const WideRows& x);

}  // namespace pysmooth
