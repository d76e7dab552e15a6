// The k-th nearest row without visiting the nearer ones. For *_simd.cpp files only.
//
// Given bounds on its distance, nodes wholly inside are counted and nodes wholly outside dropped,
// which leaves a thin shell of points to select from.
#pragma once

#include "neighbors/census.hpp"
#include "neighbors/selection.hpp"
#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {

template <int kDim>
class Shell {
 public:
  // No result is smaller than `at_least`.
  Shell(const Census& census, double at_least)
      : at_least_(at_least),
        census_(census),
        tree_(census.tree),
        metric_(census.space.metric()),
        at_(tree_.dim, 0) {}

  // For query `position` of `order`, and a rank from 1 to the number of rows.
  double squared_reach(const Tree& order, Index position, Index rank) {
    double step = 0;
    for (int j = 0; j < tree_.dim; ++j) {
      const double next = order.coordinate(position, j), u = (next - at_[j]) * metric_.scale[j];
      step += u * u, at_[j] = next;
    }
    step = __builtin_sqrt(step);
    // The reach changes by at most the distance that the query moved, unless the rank changes or
    // rounding interferes. It usually changes about as little as it has lately, so that is tried
    // first.
    const double hope = lesser(4 * drift_, step);
    double squared = search_near_last(rank, hope);
    if (squared != squared && hope < step) squared = search_near_last(rank, step);
    if (squared != squared) {
      squared = search(rank, 0, kInfinity, true);
      if (high_ <= at_least_) return thickness_ = 0, at_least_;
      thickness_ = __builtin_sqrt(high_) - __builtin_sqrt(low_);
    }
    const double reach = __builtin_sqrt(squared);
    if (reach_ > 0) drift_ += (__builtin_fabs(reach - reach_) - drift_) / 8;
    reach_ = reach;
    return greater(squared, at_least_);
  }

  // Descent calls this. The distance at the rank lies between that found from the nodes' near sides
  // and that found from their far sides.
  bool begin_level(int level, const Row* parents, Index count) {
    missing_ -= sum_lanes(inside_), inside_ = Vec{};
    if (!narrowing_) return missing_ > 0;
    near_.start(count * kFan), far_.start(count * kFan);
    for (Index i = 0; i < count; ++i) {
      const double* boxes = tree_.boxes_under(level, parents[i]);
      for (int part = 0; part < kParts; ++part) {
        const Gap gap =
            gap_to_children<kDim>(at_.data(), at_.data(), boxes, part, metric_, tree_.dim);
        const Vec rows = rows_of(level, parents[i] * kFan + part * kLanes);
        const Lanes present = below(Vec{}, rows) & at_most(gap.near, splat(high_));
        near_.add(gap.near, rows, present), far_.add(gap.far, rows, present);
      }
    }
    low_ = greater(near_.take(missing_), low_), high_ = lesser(far_.take(missing_), high_);
    return high_ > at_least_;
  }
  PYSMOOTH_INLINE Lanes open(int level, Index first, Lanes children, const Gap& gap) {
    inside_ += gap.far < low_ ? rows_of(level, first) : Vec{};
    return children & at_most(splat(low_), gap.far) & at_most(gap.near, splat(high_));
  }

 private:
  PYSMOOTH_INLINE Vec rows_of(int level, Index first) const {
    return load(&census_.of_node[tree_.node_number(level, first)]);
  }

  PYSMOOTH_INLINE double search_near_last(Index rank, double margin) {
    if (margin >= thickness_) return kNaN;
    return search(rank, greater(reach_ - margin, 0.0), reach_ + margin, false);
  }

  // NaN if the distance is not between the bounds.
  double search(Index rank, double low, double high, bool narrowing) {
    low_ = low * low * (1 - 1e-12), high_ = high * high * (1 + 1e-12);
    missing_ = rank, inside_ = Vec{}, narrowing_ = narrowing;
    const Index count = descent_.run<kDim>(tree_, metric_, at_.data(), at_.data(), *this);
    if (count < 0) return kNaN;
    if ((work_ += count + 64) > 1 << 16) work_ = 0, checkpoint();
    near_.start(count * kFan);
    const Vec lowest = splat(low_), highest = splat(high_);
    Vec inside = inside_;
    for (Index i = 0; i < count; ++i) {
      const Index block = descent_.blocks()[i];
      for (int part = 0; part < kParts; ++part) {
        const Vec squared =
            squared_distances<kDim>(at_.data(), tree_.block(block), part, metric_, tree_.dim);
        const Vec rows = load(&census_.of_point[block * kFan + part * kLanes]);
        inside += squared < lowest ? rows : Vec{};
        near_.add(squared, rows, at_most(lowest, squared) & at_most(squared, highest));
      }
    }
    missing_ -= sum_lanes(inside);
    return missing_ > 0 ? near_.take(missing_) : kNaN;
  }

  const double at_least_;
  const Census& census_;
  const Tree& tree_;
  const Metric metric_;
  Buffer<double> at_;
  // The last query's reach, its recent mean change, and the gap between the bounds that narrowing
  // last arrived at.
  double reach_ = 0, drift_ = 0, thickness_ = 0;
  // Bounds on the squared reach, and the rank less the rows known to lie below them.
  double low_ = 0, high_ = 0, missing_ = 0;
  Vec inside_{};
  bool narrowing_ = false;
  Index work_ = 0;
  Descent descent_;
  Selection near_, far_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
