// The sparse Johnson-Lindenstrauss map of Kane and Nelson (2014), drawn from a seed as it is used.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/parallel.hpp"

namespace pysmooth {

// The k coordinates are cut into `blocks` runs of nearly equal length. Each input column has one
// entry of ±1/sqrt(blocks) in each run, whose place and sign are a hash of the seed, the column and
// the run. Pickles hold only the seed, so that hash must never change.
struct SparseMap {
  std::uint64_t seed;
  // k is below 2^31.
  Index k, blocks;
};

// Row-major rows of `dim` entries or, if `starts` is not null, compressed sparse rows.
struct MappedRows {
  // One of the two is null. The result has the same precision, but is computed in doubles.
  const double* values;
  const float* singles;
  Index count, dim;
  const Index *starts, *columns;
};

PYSMOOTH_PER_ISA(
    // Fills (rows.count, k).
    void map_sparsely(const Run& run, const SparseMap& map, const MappedRows& rows, void* result);
    // Fills two (count, blocks) arrays with the entries of the columns from `first` on.
    void list_entries(const SparseMap& map, Index first, Index count, Index* places,
                      double* values);)

PYSMOOTH_INLINE void apply_sparse_map(const Run& run, const SparseMap& map, const MappedRows& rows,
                                      void* result) {
  PYSMOOTH_DISPATCH(map_sparsely)(run, map, rows, result);
}

PYSMOOTH_INLINE void sparse_map_entries(const SparseMap& map, Index first, Index count,
                                        Index* places, double* values) {
  PYSMOOTH_DISPATCH(list_entries)(map, first, count, places, values);
}

}  // namespace pysmooth
