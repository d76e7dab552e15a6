// Sums of kernel weight * offset^power * entry along one axis of a grid. For *_simd.cpp files only.
//
// The order of a query's additions depends on neither the slabs nor the axis's length.
#pragma once

#include "grid/patch.hpp"
#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// A strip is as many vectors of sums as stay in registers.
constexpr int kUnrolled = 8;
constexpr Index kStrip = kUnrolled * kLanes;

PYSMOOTH_INLINE Index whole_strips(Index size) { return ceil_div(size, kStrip) * kStrip; }

// Positions count from the first query. `in` always points to that query's entry.
class Filter {
 public:
  // For the neighbours within the limit.
  void place(const Grid& grid, int axis, Stretch queries, double limit);

  // Along contiguous entries, for the queries in some whole strips. The entries must go on for a
  // strip beyond the neighbours on each side, and be 0 there if the axis has ended.
  void along(int power, const double* in, Stretch strips, double* out);
  // Across lines that lie `step` apart in `in` and in `out`, for whole strips of each.
  void across(int power, const double* in, Index step, Index length, double* out) const;
  // What `along` gives for entries that are all 1.
  const double* of_ones(int power);

  // For an even axis: the factors of `along`, from `taps(power)[-left]` to `taps(power)[right]`.
  PYSMOOTH_INLINE const double* taps(int power) const {
    return weights_.data() + power * (left + right + 1) + left;
  }
  // As `along`, with other factors.
  void convolve(const double* taps, const double* in, Stretch strips, double* out) const;

  // The squared distance from each query to the nearest point of positive weight, if that is within
  // the grid's `filling`. `nearest_across` adds this axis to the distances along later axes.
  void nearest_along(const double* weights, double* out) const;
  void nearest_across(const double* in, Index step, Index length, double* out) const;

  // How far the neighbours of a query lie on each side, at most.
  Index left = 0, right = 0;

 private:
  // The offsets, in positions, at which any of `count` queries may have a neighbour.
  PYSMOOTH_INLINE Stretch offsets_of(Index query, Index count) const {
    return {greater(-left, points_.begin - (query + count - 1)),
            lesser(right + 1, points_.end - query)};
  }
  // The offsets from a vector of queries to the points `positions` further on, in the grid's scale.
  PYSMOOTH_INLINE Vec offset(Index query, Index positions) const {
    if (axis_->even()) return splat(static_cast<double>(positions) * axis_->step * axis_->scale);
    const double* const x = &coordinates_[kStrip - points_.begin + query];
    return (load(x + positions) - load(x)) * axis_->scale;
  }
  // For an uneven axis: a query's factor at offset 0. Those at the next offsets lie a strip apart.
  PYSMOOTH_INLINE double* band(int power, Index query) const {
    const Index strip = power * (padded_ / kStrip) + query / kStrip;
    return &weights_[(strip * (left + right + 1) + left) * kStrip + query % kStrip];
  }
  Mask on_right_side(Vec offset) const;
  void make_taps();
  void make_band();
  void add_band(int power, const double* in, Stretch strips, double* out) const;
  void total_evenly(const double* in, Index count, double* out);
  void total(const double* in, double* out);
  template <class Offset, class Start>
  Vec nearest(Stretch offsets, const Offset& offset, const Start& start) const;

  const Grid* grid_ = nullptr;
  const GridAxis* axis_ = nullptr;
  double limit_ = 0;
  int powers_ = 0;
  Stretch queries_, points_;
  // The number of queries, in whole strips.
  Index padded_ = 0;
  Buffer<double> weights_, coordinates_, ones_, scratch_;
  bool has_ones_ = false;
  // For an uneven axis.
  Buffer<Stretch> windows_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
