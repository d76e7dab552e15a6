// Each lane's k least distances so far, in order. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// A collector for TileSearch. With kLabelled, each distance carries `labels[position]`, and the
// lower label comes first among equal distances.
template <class Label, bool kLabelled = true>
class SortedLists {
 public:
  SortedLists(Index length, const Label* labels)
      : length_(length), source_(labels), squared_(length + 1), labels_(length + 1) {}

  PYSMOOTH_INLINE void clear() {
    squared_.fill(bound = splat(kInfinity));
    if (kLabelled) labels_.fill(Vec{});
    // A sentinel before the first place, smaller than any distance.
    squared_[0] = splat(-1);
    filled_ = 0;
  }
  PYSMOOTH_INLINE Vec squared(Index place) const { return squared_[place + 1]; }
  PYSMOOTH_INLINE Vec label(Index place) const { return labels_[place + 1]; }

  PYSMOOTH_INLINE void add(Lanes lanes, Vec squared, Index position) {
    const Vec value = select(lanes, squared, splat(kInfinity));
    const Vec label = kLabelled ? splat(source_[position]) : Vec{};
    // The next smaller double. Comparing with it puts this entry before others at the same
    // distance.
    const Vec lowered = value > 0 ? (Vec)((Mask)value - 1) : splat(-0.5);
    Vec* const values = squared_.data();
    Vec* const labels = labels_.data();
    Index place = filled_ = lesser(filled_ + 1, length_);
    Vec kept = min(values[place], value), kept_label{};
    if (kLabelled) {
      kept_label =
          (label < labels[place] ? lowered : value) < values[place] ? label : labels[place];
    }
    do {
      // Move several places at a time. Testing after each place whether any lane goes on would cost
      // more than it saves.
      for (const Index stop = place > 16 ? place - 8 : 0; place > stop; --place) {
        const Vec earlier = values[place - 1];
        values[place] = max(earlier, kept), kept = min(earlier, value);
        if (!kLabelled) continue;
        const Vec earlier_label = labels[place - 1];
        const Vec key = label < earlier_label ? lowered : value;
        labels[place] = key < earlier ? earlier_label : kept_label;
        kept_label = key < earlier ? label : earlier_label;
      }
    } while (place > 0 && (lanes & at_most(value, values[place])));
    bound = values[length_];
  }

  Vec bound;

 private:
  const Index length_;
  const Label* const source_;
  Buffer<Vec> squared_, labels_;
  // No lane has more entries than this.
  Index filled_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
