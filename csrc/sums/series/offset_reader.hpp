// Reads the offsets of a lattice's points. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/series/binning.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Reads the points' offsets in the order of their cells. If the cells hold only rows, it looks the
// points up in the sample.
template <int kDim>
class OffsetReader {
 public:
  PYSMOOTH_INLINE OffsetReader(const Sample& sample, const Expansion& expansion)
      : lattice_(expansion.lattice),
        cells_(expansion.cells),
        by_row_(kDim > 1 && cells_.offsets.size() == 0),
        x_(sample.space.x),
        rows_(cells_.rows.data()),
        end_of_prefetching_(by_row_ ? cells_.points() - kAhead : 0) {}

  // Sets where the offsets of up to kBinnedAtOnce points lie on each axis. The next call may
  // overwrite them.
  PYSMOOTH_INLINE void find(Index first, Index count, const double** offsets) {
    for (int j = 0; j < kDim; ++j)
      offsets[j] = by_row_ ? found_ + j * kBinnedAtOnce : cells_.offsets_on(j) + first;
    if (!by_row_) return;
    double points[kDim * kBinnedAtOnce];
    const Row* const rows = rows_ + first;
    const double* const x = x_;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i)
      __builtin_memcpy(points + i * kDim, x + Index{rows[i]} * kDim, kDim * sizeof(double));
    find_offsets(lattice_, points, count, found_);
  }

  // Starts to load the rows of as many points as these, some way after them. That may be in a later
  // cell. The processor can await only so many loads, so callers spread small counts over their
  // work.
  PYSMOOTH_INLINE void prefetch_after(Index first, int count) const {
    if (first + count > end_of_prefetching_) return;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i)
      __builtin_prefetch(x_ + Index{rows_[first + i + kAhead]} * kDim, 0, 2);
  }

 private:
  static constexpr Index kAhead = 1024;

  const Lattice& lattice_;
  const Cells& cells_;
  const bool by_row_;
  const double* const x_;
  const Row* const rows_;
  const Index end_of_prefetching_;
  double found_[kDim * kBinnedAtOnce];
};

}  // namespace pysmooth::PYSMOOTH_ISA
