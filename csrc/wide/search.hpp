// Exact nearest neighbours where there are too many columns for a tree to prune.
#pragma once

#include "runtime/parallel.hpp"
#include "wide/rows.hpp"

namespace pysmooth {

// Fills `units` for a search by kCosine. Throws std::invalid_argument for a row of zeros.
void find_unit_scales(const Run& run, const WideRows& x, UnitScale* units);

// Both fill (at.count, k) arrays, nearest first and ties by lower row. A distance whose square
// overflows is infinite. The norm is x's.
void wide_nearest(const Run& run, const WideRows& x, const WideRows& at, Index k, double* distances,
                  Index* indices);

// Looks only at each query's own `width` distinct rows of `candidates`.
void nearest_candidates(const Run& run, const WideRows& x, const WideRows& at,
                        const Index* candidates, Index width, Index k, double* distances,
                        Index* indices);

}  // namespace pysmooth
