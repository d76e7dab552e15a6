// The passes over one query's products with rows, from which SparseFinder picks candidates.
#pragma once

#include "runtime/dispatch.hpp"

namespace pysmooth {

constexpr Index kScanBlock = 32;

// The bound on row i's squared distance is (squared_lengths[i] + own) * factor - 2 * products[i].
struct SparseScan {
  const double *squared_lengths, *products;
  // A multiple of kScanBlock. Rows whose squared length is NaN do not count.
  Index size;
  double own, factor;
};

PYSMOOTH_PER_ISA(
    // least[g] gets the least bound among the rows g, g + groups, ..., or infinity. The number of
    // groups is a multiple of kScanBlock.
    void least_bounds(const SparseScan& scan, Index groups, double* least);
    // Lists the rows whose bound is at most the limit, and returns how many. `rows` has room for
    // the scan's size.
    Index rows_within(const SparseScan& scan, double limit, Row* rows);
    // The k-th smallest value, where negative values count as 0. It overwrites up to kScanBlock
    // entries past the end.
    double kth_least(double* values, Index count, Index k);)

}  // namespace pysmooth
