// Turns a tilted series' moments and bounds into the true ones. For *_simd.cpp files only.
#pragma once

#include "sums/series/tilt.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Untilter {
 public:
  // Without a tilt, its errors and floors are null, and it must not be started.
  PYSMOOTH_INLINE Untilter(const Job& job, const Lattice& lattice, const Tilt* tilt)
      : job_(job), lattice_(lattice), tilt_(tilt) {
    if (!tilt) return;
    errors_ = Buffer<Vec>(job.columns), floors_ = Buffer<Vec>(job.columns);
    const double deviation = __builtin_sqrt(job.windows.squared_radius);
    for (int j = 0; j < job.dim; ++j) {
      const double shift = tilt->shift(lattice, j);
      if (shift == 0) continue;
      added_growth = greater(added_growth, __builtin_fabs(shift) * deviation);
      rounding += (2 + __builtin_fabs(shift) * lattice.half_width[j]) * kEpsilon;
      for (int c = 0; c < job.columns; ++c) plan_additions(c, j, shift * deviation);
    }
  }

  PYSMOOTH_INLINE void start(const Cells& queries, CellKey cell) {
    surroundings_ = tilt_->surroundings + queries.table.find(cell) * job_.columns;
    at_centre_ = tilt_->query_factor(lattice_, cell);
  }

  // Restores the tally's sums, which are for the queries from `first` on. Its errors stay tilted,
  // and `errors` and `floors` stand in for its bounds.
  PYSMOOTH_INLINE void restore(const Cells& queries, Index first, Lanes lanes, Tally& tally) {
    constexpr double kLog2E = -2 * kHalfLog2E;
    Vec offsets[kMostTiltedAxes], power{};
    for (int j = 0; j < job_.dim; ++j) {
      offsets[j] =
          lattice_.half_width[j] * select(lanes, load(queries.offsets_on(j) + first), Vec{});
      power = fma(splat(kLog2E * tilt_->shift(lattice_, j)), offsets[j], power);
    }
    const Vec factor = at_centre_ * exp2(power);
    Vec* const sums = tally.moments.sums.data();
    for (Index m = 0; m < job_.moment_count; ++m) sums[m] *= factor;
    for (Index i = 0; i < count_; ++i) {
      const Addition step = additions_[i];
      sums[step.to] = fma(splat(step.shift), sums[step.from], sums[step.to]);
    }
    for (int c = 0; c < job_.columns; ++c) {
      const Surroundings& around = surroundings_[c];
      Vec exponent{};
      for (int j = 0; j < job_.dim; ++j)
        exponent = fma(around.pull[j] - 0.5 * offsets[j], offsets[j], exponent);
      errors_[c] = fma(splat(tally.error[c]), factor, splat(around.omitted));
      floors_[c] = max(around.floor * exp2(kLog2E * exponent), tally.floor[c] * factor);
    }
  }

  PYSMOOTH_INLINE const Vec* errors() const { return errors_.data(); }
  PYSMOOTH_INLINE const Vec* floors() const { return floors_.data(); }

  // What moving the moments adds to `Moments::growth`.
  double added_growth = 0;
  // The relative rounding error of the two factors and of the move.
  double rounding = 0;

 private:
  struct Addition {
    Index to, from;
    double shift;
  };

  // Lists the steps of Pascal's triangle that move one column's moments along an axis.
  PYSMOOTH_INLINE void plan_additions(int column, int axis, double shift) {
    const Monomials& monomials = job_.monomials;
    const Index offset = job_.offset(column);
    for (int round = 0; round < job_.degree(column); ++round) {
      for (Index m = monomials.up_to(job_.degree(column) - 1) - 1; m >= 0; --m) {
        if (monomials.exponent(m, axis) < round) continue;
        additions_.grow(count_ + 1);
        additions_[count_++] = {offset + monomials.times_variable(m, axis), offset + m, shift};
      }
    }
  }

  const Job& job_;
  const Lattice& lattice_;
  const Tilt* const tilt_;
  Buffer<Addition> additions_;
  Index count_ = 0;
  Buffer<Vec> errors_, floors_;
  // For the current query cell.
  const Surroundings* surroundings_ = nullptr;
  double at_centre_ = 1;
};

}  // namespace pysmooth::PYSMOOTH_ISA
