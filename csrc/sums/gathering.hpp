// All the points of a tile's windows, with their weights and offsets, in any geometry. For
// *_simd.cpp files only.
#pragma once

#include "sums/images.hpp"
#include "sums/neighbourhood.hpp"
#include "sums/parts.hpp"
#include "sums/profile.hpp"
#include "sums/tangent.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// A block of points or proxies, as each lane sees it. A point may come several times: once for each
// of its copies, and for each part that holds it. Places past the last point have values of 0.
struct Weighed {
  // The point of the whole sample, or -1 for a proxy.
  PYSMOOTH_INLINE Row point(int i) const { return !rows ? -1 : points ? points[rows[i]] : rows[i]; }

  // By point: the kernel times the part's factor, and 0 for a point that leaves itself out. The
  // factor for a point's level may be in its values instead.
  Vec weights[kFan];
  // [axis][point], in the frame. On the sphere the first three are north, east and 0.
  Vec* offsets;
  // [column][point].
  const double* values;
  const Row *rows, *points;
};

class Gathering {
 public:
  explicit Gathering(const Parts& parts);
  // A folded gathering takes each point only once along the axes where its copies overlap in the
  // windows `folded`. Those windows are at least as wide as the parts' own.
  Gathering(const Parts& parts, const Windows& folded);
  ~Gathering();
  Gathering(const Gathering&) = delete;

  // Calls body(some lanes) for groups of nearby lanes, none of whose windows is empty by its
  // radius. Within it, the methods below work on that group's points.
  template <class Body>
  void for_each_group(const Tile& tile, Lanes lanes, const Vec* at, const Body& body) {
    if (const Lanes some = collect(tile, lanes, at)) {
      for_each_group(tile, some, at, body);
      return for_each_group(tile, lanes & ~some, at, body);
    }
    body(lanes);
  }

  PYSMOOTH_INLINE Index blocks() const {
    Index count = 0;
    for (Index e = 0; segment_count_ && e < segments_[segment_count_ - 1].end; ++e)
      count += list_[e].count;
    return count;
  }

  // Sets the frame's `nearest` and `log2_factor`, and with `move` centres it on that point. On the
  // sphere a centre is written as the query's coordinates plus its offsets north and east.
  void find_nearest(Frame& frame, bool move) const;

  // Calls body(const Weighed&) for each block. The frame's `nearest` is 0, or as found above.
  template <class Body>
  PYSMOOTH_INLINE void visit(const Frame& frame, const Body& body) {
    const Profile profile(job_.windows.kernel, tile_.squared_radius);
    for_each_block([&](const Segment& segment, const double* x, Weighed& block) PYSMOOTH_INLINED {
      weigh(profile, frame, segment.shifted ? &shifts_[segment.shift] : nullptr, x, block);
      for (int i = 0; segment.factor != 1 && i < kFan; ++i) block.weights[i] *= segment.factor;
      for (int i = 0; tile_.leave_out && i < kFan; ++i)
        block.weights[i] = own_ == splat(block.point(i)) ? Vec{} : block.weights[i];
      body(block);
    });
  }

  // For a folded gathering: calls body(block, factor) for each of a block's copies, and then
  // done(block, factor), whose factor is the part's.
  template <class Body, class Done>
  PYSMOOTH_INLINE void visit_copies(const Profile& profile, const Frame& frame, const Body& body,
                                    const Done& done) {
    const int dim = job_.dim;
    const Index copies = list_copies(profile);
    for_each_block([&](const Segment& segment, const double* x, Weighed& block) PYSMOOTH_INLINED {
      for (const double* copy = &copies_[0]; copy < &copies_[copies * (dim + 1)]; copy += dim + 1) {
        for (int j = 0; j < dim; ++j) box_[j] = shifts_[segment.shift + j] + copy[j];
        weigh(profile, frame, box_.data(), x, block);
        body(block, copy[dim]);
      }
      done(block, segment.factor);
    });
  }

 private:
  // The entries of the list that one part has for one image.
  struct Segment {
    const Part* part;
    double factor;
    Index end, shift;
    bool shifted;
  };

  // Returns 0, or some of the lanes if they are better served apart from the others.
  Lanes collect(const Tile& tile, Lanes lanes, const Vec* at);
  Lanes collect_image(Tile tile, Lanes lanes, const double* shift, double factor);
  Index list_copies(const Profile& profile);

  template <class Body>
  PYSMOOTH_INLINE void for_each_block(const Body& body) const {
    const Index stride = job_.dim * kFan, width = job_.columns * kFan;
    const auto address = [](const double* place) {
      return reinterpret_cast<std::uintptr_t>(place);
    };
    Weighed block;
    block.offsets = offsets_.data();
    for (Index s = 0, e = 0; s < segment_count_; ++s) {
      const Segment& segment = segments_[s];
      const Tree& tree = segment.part->job->sorted->tree;
      block.points = segment.part->points;
      for (; e < segment.end; ++e) {
        const Blocks entry = list_[e];
        if ((work_ += (entry.count + 1) * job_.moment_count) > 1 << 14) work_ = 0, checkpoint();
        // Proxies lie outside the tree's own coordinates.
        const std::uintptr_t place = (address(entry.coordinates) - address(tree.block(0))) / 8;
        const bool real = place < static_cast<std::uintptr_t>(tree.coordinates.size());
        const Row* rows = real ? &tree.rows[place / job_.dim] : nullptr;
        for (Index b = 0; b < entry.count; ++b) {
          block.values = entry.values + b * width, block.rows = rows ? rows + b * kFan : nullptr;
          body(segment, entry.coordinates + b * stride, block);
        }
      }
    }
  }

  PYSMOOTH_INLINE void weigh(const Profile& profile, const Frame& frame, const double* shift,
                             const double* x, Weighed& block) const {
    Vec squared[kFan] = {}, *const u = block.offsets;
    for (int j = 0; j < job_.dim; ++j) {
      const double moved = shift ? shift[j] : 0;
      const Vec from = at_[j] + moved;
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) {
        const Vec w = (x[j * kFan + i] - from) * job_.scale[j];
        squared[i] += w * w;
        u[j * kFan + i] = (x[j * kFan + i] - moved - frame.centre[j]) * frame.unit[j];
      }
    }
    for (int i = 0; !job_.metric.straight() && i < kFan; ++i) squared[i] = distance(at_, x, i);
    for (int i = 0; on_sphere_ && i < kFan; ++i) {
      for (int j = 0; j < 2; ++j)
        u[j * kFan + i] = (tangential(j, x + i, kFan) - (frame.centre[j] - at_[j])) * frame.unit[j];
      u[2 * kFan + i] = Vec{};
    }
    // A point nearer than `nearest` has no values, but its weight must stay finite.
    for (Vec& s : squared) s = max(s - frame.nearest, Vec{});
    profile.weigh_any(squared);
    for (int i = 0; i < kFan; ++i) block.weights[i] = squared[i];
  }

  template <class Coordinate>
  PYSMOOTH_INLINE Vec tangential(int direction, const Coordinate* x, int stride) const {
    return tangent_.along(direction, x[0] - at_[0], x[stride] - at_[1], x[2 * stride] - at_[2]);
  }
  Vec distance(const Vec* from, const double* x, int i) const;

  const Parts parts_;
  const Job& job_;
  const Space& space_;
  const bool on_sphere_;
  const Windows* folded_ = nullptr;
  Buffer<Neighbourhood*> neighbourhoods_;
  Tally tally_;
  Images images_;
  // Of the current group. `own_` is the point that each lane leaves out, or NaN.
  Tile tile_{};
  Lanes lanes_ = 0;
  const Vec* at_ = nullptr;
  Vec own_{};
  Tangent tangent_{};
  Buffer<Segment> segments_;
  Index segment_count_ = 0;
  Buffer<Blocks> list_;
  // [segment][axis], and [copy][axis, then factor].
  Buffer<double> shifts_, copies_;
  // Scratch.
  Buffer<double> box_;
  Buffer<Vec> image_, offsets_;
  mutable Index work_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
