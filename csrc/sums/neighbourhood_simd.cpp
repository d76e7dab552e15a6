#include "sums/neighbourhood.hpp"

#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Every query of a tile visits the nodes that any of them opens. So a tile is split in two once a
// level has more open nodes than this, for 1, 2 and 3 axes. With more axes it is never split.
constexpr Index kCrowded[] = {0, 4, 16, 48};
constexpr Index kMostBlocksPerEntry = 64, kFewPoints = 256;
// In squared bandwidths. A descent drops points from about 75 on, so it would drop few if all lay
// within this squared distance.
constexpr double kNearlyAll = 128;

// From log2(x) - 0.09 to log2(x), read off the bits; very negative for 0.
PYSMOOTH_INLINE Vec rough_log2(Vec x) {
  const Vec fraction = (Vec)((Bits)x >> 12 | (Bits)splat(1));
  return select(below(Vec{}, x), fma(fraction, splat(4096), splat(-4096 - 1023)),
                splat(-kInfinity));
}

}  // namespace

template <int kDim>
struct Neighbourhood::Visitor {
  PYSMOOTH_INLINE Visitor(Neighbourhood& owner, const Tile& tile, Lanes lanes, const Vec* at,
                          bool strict, double squared_reach)
      : owner(owner),
        job(owner.job_),
        sorted(*job.sorted),
        at(at),
        lanes(lanes),
        leave_out(lanes & tile.leave_out),
        strict(strict),
        low(owner.box_.data()),
        high(low + job.dim),
        smallest(min_lanes(select(lanes, tile.squared_radius, splat(kInfinity)))),
        largest(max_lanes(select(lanes, tile.squared_radius, Vec{}))) {
    double diagonal = 0;
    for (int j = 0; j < kDim; ++j) {
      const double side = (high[j] - low[j]) * job.scale[j];
      diagonal += side * side;
    }
    spread_out = diagonal > squared_reach * smallest;
  }

  // With many columns the tile's box is mostly empty corners, so each lane is measured.
  PYSMOOTH_INLINE Vec tightened(int level, Index first, Lanes children, Vec near) const {
    if (kDim > 0) return near;
    const double* boxes = sorted.tree.boxes_under(level, first / kFan);
    for_each_lane(children, [&](int child) {
      const Vec gaps = gap_to_child<kDim>(at, boxes, first % kFan + child, job.metric, job.dim);
      near = select(1u << child, splat(min_lanes(select(lanes, gaps, splat(kInfinity)))), near);
    });
    return near;
  }

  // The children that cannot hold a point that leaves itself out.
  PYSMOOTH_INLINE Lanes clear_of_own(int level, Index first, Gap gap) const {
    if (owner.own_) {
      gap = gap_to_children<kDim>(high + job.dim, high + 2 * job.dim,
                                  sorted.tree.boxes_under(level, first / kFan),
                                  first % kFan / kLanes, job.scale, job.dim);
    }
    return below(Vec{}, gap.near);
  }

  // For a compact kernel: the children that some lane's ball may reach.
  PYSMOOTH_INLINE Lanes reached(int level, Index first, Lanes children, Gap gap) const {
    children &= at_most(gap.near, splat(largest));
    if (kDim > 0) return children;
    return children & at_most(tightened(level, first, children, gap.near), splat(largest));
  }

  PYSMOOTH_INLINE bool begin_level(int, const Row*, Index count) const {
    return !spread_out || count <= kCrowded[kDim];
  }

  PYSMOOTH_INLINE Lanes take_proxies(int level, Index first, Lanes children) {
    for_each_lane(children, [&](int child) {
      if (!owner.add_proxy(level, first + child, strict)) children &= ~(1u << child);
    });
    return children;
  }

  Neighbourhood& owner;
  const Job& job;
  const SortedValues& sorted;
  const Vec* at;
  const Lanes lanes, leave_out;
  const bool strict;
  const double *low, *high;
  // Squared radii.
  const double smallest, largest;
  bool spread_out;
};

// The uniform kernel at degree 0: a node inside every lane's ball just adds its totals.
template <int kDim>
struct Neighbourhood::Totals : Visitor<kDim> {
  PYSMOOTH_INLINE Totals(Neighbourhood& owner, const Tile& tile, Lanes lanes, const Vec* at)
      : Visitor<kDim>(owner, tile, lanes, at, false, 1),
        columns(owner.job_.columns),
        stride(this->sorted.column_stride()),
        others(owner.per_column_.data()) {}

  PYSMOOTH_INLINE bool begin_level(int level, const Row* parents, Index count) {
    totals = this->sorted.totals(0, level);
    return Visitor<kDim>::begin_level(level, parents, count);
  }

  // An absent child's totals are 0.
  PYSMOOTH_INLINE Lanes open(int level, Index node, Lanes children, Gap gap) {
    const Lanes whole = at_most(gap.far, splat(this->smallest));
    const auto total = [&](int c) {
      return gap.far <= this->smallest ? load(totals + c * stride + node) : Vec{};
    };
    first += total(0);
    if (columns > 1) second += total(1);
    for (int c = 2; c < columns; ++c) others[c] += total(c);
    taken |= whole;
    return this->reached(level, node, children & ~whole, gap);
  }

  PYSMOOTH_INLINE void conclude(Tally& sums) const {
    this->owner.used_proxies_ = taken;
    sums.moments.growth = __builtin_sqrt(this->largest);
    for (int c = 0; c < columns; ++c) {
      sums.error[c] = sums.floor[c] = 0;
      sums.moments.sums[c] = splat(sum_lanes(c == 0 ? first : c == 1 ? second : others[c]));
    }
  }

  const int columns;
  const Index stride;
  const double* totals = nullptr;
  // The sums so far, of which two stay in registers.
  Vec first{}, second{}, *others;
  Lanes taken = 0;
};

// A compact kernel: nodes inside every lane's ball count through their moments, and only the rim
// is summed point by point.
template <int kDim>
struct Neighbourhood::Ball : Visitor<kDim> {
  PYSMOOTH_INLINE Ball(Neighbourhood& owner, const Tile& tile, Lanes lanes, const Vec* at,
                       bool strict)
      : Visitor<kDim>(owner, tile, lanes, at, strict, 1),
        kernel(owner.job_.windows.kernel),
        first(owner.per_column_.data()),
        second(first + owner.job_.columns) {}

  PYSMOOTH_INLINE Lanes open(int level, Index node, Lanes children, Gap gap) {
    Neighbourhood& owner = this->owner;
    const Vec largest = splat(this->largest), smallest = splat(this->smallest);
    const Lanes hit = this->reached(level, node, children, gap);
    Lanes inside = hit & at_most(gap.far, smallest);
    if (level == 0 || !inside) return hit;
    if (level < owner.first_proxy_level_) {
      const Index span = points_per_node(level) / kFan;
      for_each_lane(inside, [&](int child) { owner.add_blocks((node + child) * span, span); });
      return hit & ~inside;
    }
    const Vec most = Profile(kernel, largest)(gap.near), least = Profile(kernel, smallest)(gap.far);
    if (this->strict) inside &= at_most(most, 8 * least);
    if (kernel.one_sided()) inside &= below(Vec{}, gap.near);
    if (this->strict && this->leave_out) inside &= this->clear_of_own(level, node, gap);
    inside = this->take_proxies(level, node, inside);
    for (int c = 0; c < this->job.columns; ++c) {
      const Vec magnitude = select(inside, load(this->sorted.magnitudes(c, level) + node), Vec{});
      first[c] = fma(magnitude, most, first[c]), second[c] = fma(magnitude, least, second[c]);
    }
    return hit & ~inside;
  }

  PYSMOOTH_INLINE void conclude(Tally& sums) const {
    sums.moments.growth = __builtin_sqrt(this->largest);
    for (int c = 0; c < this->job.columns; ++c) {
      sums.error[c] = kRounding * sum_lanes(first[c]), sums.floor[c] = sum_lanes(second[c]);
    }
  }

  const Kernel kernel;
  // Per column: upper and lower bounds on the proxies' sum of K |value|.
  Vec *first, *second;
};

// The Gaussian. A node is dropped if, in every column, the most that it could add is negligible
// beside the least that some other node does add. So the cut-off follows the nearest point, and
// reaches further for a huge value. All sizes here are logarithms to base 2.
template <int kDim>
struct Neighbourhood::Bell : Visitor<kDim> {
  // The error that one node's proxies may have.
  static constexpr double kProxyError = -48;
  // The share of the sum below which a node is dropped. A dropped node lies about 8 bandwidths
  // away, so each degree makes its moments 2^3 times as large beside those that are kept.
  static constexpr double kNegligible = -46, kBitsPerDegree = 3;
  // Where nearer points all tie, a slope rests on points down to a weight of kEpsilon^2 = 2^-104,
  // and those must still be summed to 32 bits.
  static constexpr double kNegligibleForSlopes = -104 - 32;
  // Below this, weights may have underflowed.
  static constexpr double kLeastFloor = -800;
  // A tile is remote if no point's weight is above this, and more than kManyNodes nodes are open.
  static constexpr double kRemoteWeight = -64;
  static constexpr Index kManyNodes = 12;

  PYSMOOTH_INLINE Bell(Neighbourhood& owner, const Tile& tile, Lanes lanes, const Vec* at,
                       bool strict)
      : Visitor<kDim>(owner, tile, lanes, at, strict, 36),
        factors(kHalfLog2E / tile.squared_radius),
        slowest(kHalfLog2E / this->largest),
        fastest(kHalfLog2E / this->smallest),
        negligible(strict && owner.job_.output.care.for_slopes
                       ? kNegligibleForSlopes
                       : kNegligible - kBitsPerDegree * owner.job_.top_degree),
        floors(owner.per_column_.data()),
        by_lane(floors + owner.job_.columns) {
    for (int c = 0; c < this->job.columns; ++c) floors[c] = by_lane[c] = splat(-kInfinity);
  }

  PYSMOOTH_INLINE bool begin_level(int level, const Row* parents, Index count) {
    if (this->spread_out && count > kCrowded[kDim]) return false;
    const Job& job = this->job;
    const Tree& tree = this->sorted.tree;
    Vec nearest = splat(kInfinity);
    int blocks_to_measure = level > 0 ? 0 : this->spread_out ? 32 : 2 * job.dim;
    for (Index i = 0; i < count; ++i) {
      const double* boxes = tree.boxes_under(level, parents[i]);
      for (int part = 0; part < kParts; ++part) {
        const Index first = parents[i] * kFan + part * kLanes;
        const Gap gap =
            gap_to_children<kDim>(this->low, this->high, boxes, part, job.scale, job.dim);
        nearest = min(gap.near, nearest);
        const Lanes touching = at_most(gap.near, Vec{});
        const Lanes usable = this->leave_out ? this->clear_of_own(level, first, gap) : kAllLanes;
        const Vec least = select(usable, gap.far * fastest, splat(-kInfinity));
        for (int c = 0; c < job.columns; ++c) {
          floors[c] =
              max(floors[c], rough_log2(load(this->sorted.magnitudes(c, level) + first)) + least);
        }
        if (blocks_to_measure <= 0) continue;
        for_each_lane(touching & tree.children(level, parents[i]) >> part * kLanes,
                      [&](int child) { measure(first + child), --blocks_to_measure; });
      }
    }
    const double least_response = job.output.least_response, highest = min_lanes(nearest) * slowest;
    // The careful route will answer instead, so a list would be of no use.
    underflows =
        !this->strict && least_response == 0 && approximated == 0 && highest < kLeastFloor - 100;
    remote |= kDim > 1 && !this->leave_out && count > kManyNodes && highest < kRemoteWeight;
    if (remote && !underflows) measure_first_blocks(level, parents, count);
    for (int c = 0; c < job.columns; ++c) {
      const double measured = min_lanes(select(this->lanes, by_lane[c], splat(kInfinity)));
      floors[c] = splat(greater(max_lanes(floors[c]), measured));
      if (least_response == 0 || (c == 0 && job.columns > 1)) continue;
      const Vec least = rough_log2(splat(least_response * job.sample.factors[c]));
      floors[c] = max(floors[c], c == 0 ? least : floors[0] + least);
    }
    return true;
  }

  // Far from the points, the weight changes by many orders of magnitude across a tile or a box. So
  // the floors are taken from actual points, and each lane judges the nodes by its own.
  void measure_first_blocks(int level, const Row* parents, Index count) const {
    for (Index i = 0; i < count; ++i) {
      for_each_lane(this->sorted.tree.children(level, parents[i]), [&](int child) {
        const Index node = Index{parents[i]} * kFan + child;
        if (may_exceed_floors(level, node, 0)) measure(node * (points_per_node(level) / kFan));
      });
    }
  }

  // Whether a node could add more than 2^share times some lane's own floor.
  PYSMOOTH_INLINE bool may_exceed_floors(int level, Index node, double share) const {
    const Job& job = this->job;
    const Vec near = gap_to_child<kDim>(this->at, this->sorted.tree.boxes_under(level, node / kFan),
                                        node % kFan, job.scale, job.dim);
    const Vec most = near * factors * (1 - 16 * kEpsilon);
    Lanes exceeded = 0;
    for (int c = 0; c < job.columns; ++c) {
      const Vec size = rough_log2(splat(this->sorted.magnitudes(c, level)[node]));
      // In a column of zeros the difference is NaN, which exceeds nothing.
      exceeded |= at_most(splat(share), size + (most - by_lane[c]));
    }
    return exceeded & this->lanes;
  }

  // A block's points give each lane a far better bound than its box does.
  PYSMOOTH_INLINE void measure(Index block) const {
    const Job& job = this->job;
    const Vec closest = select(this->leave_out, Vec{}, splat(-1));
    for (int i = 0; i < kFan; ++i) {
      const Vec squared =
          squared_distance<kDim>(this->at, this->sorted.tree.block(block), i, job.scale, job.dim);
      const Vec from_own = this->owner.own_ ? squared_distance<kDim>(this->owner.own_,
                                                                     this->sorted.tree.block(block),
                                                                     i, job.scale, job.dim)
                                            : squared;
      const Vec weight = from_own > closest ? squared * factors : splat(-kInfinity);
      for (int c = 0; c < job.columns; ++c) {
        const Vec size = rough_log2(abs(splat(this->sorted.block(block)[c * kFan + i])));
        by_lane[c] = max(by_lane[c], weight + size);
      }
    }
  }

  PYSMOOTH_INLINE Lanes open(int level, Index node, Lanes children, Gap gap) {
    const Job& job = this->job;
    if (underflows) return 0;
    // The largest magnitude over any column's floor. An empty node is NaN or -inf here.
    Vec excess = splat(-kInfinity);
    for (int c = 0; c < job.columns; ++c) {
      const Vec size = rough_log2(load(this->sorted.magnitudes(c, level) + node));
      // Nothing can matter that underflows beside the largest weight.
      const Vec floor = job.sample.weighted ? max(floors[c], floors[0] - 1000) : floors[c];
      excess = max(size - floor, excess);
    }
    children &= below(splat(-kInfinity), excess);
    // Far away, the floor's own rounding error must not cut off the node that set it.
    const double slope = slowest * (1 - 16 * kEpsilon);
    Lanes kept = children & ~below(excess + gap.near * slope, splat(negligible));
    if (kDim == 0) {
      const Lanes doubtful = kept & below(excess + gap.far * slope, splat(negligible));
      gap.near = this->tightened(level, node, doubtful, gap.near);
      kept &= ~below(excess + gap.near * slope, splat(negligible));
    }
    for_each_lane(kDim > 1 && remote ? kept : 0, [&](int child) {
      if (!may_exceed_floors(level, node + child, negligible)) kept &= ~(1u << child);
    });
    dropped += count_lanes(children & ~kept);
    if (level < this->owner.first_proxy_level_ || !kept) return kept;

    // Interpolation over a half-width w at distance u, in bandwidths, is off by about
    // 2 (w^2 (u^2 + 8 + 2 degree) / 4)^8 / 16! of the weight, and 2 / 16! < 2^-43.
    const double* boxes = this->sorted.tree.boxes_under(level, node / kFan) + node % kFan;
    Vec width{};
    for (int j = 0; j < job.dim; ++j, boxes += 2 * kFan) {
      width = max(width, (load(boxes + kFan) - load(boxes)) * job.scale[j]);
    }
    const double inverse = 1 / this->smallest;
    const Vec hardness =
        width * width * (inverse / 16) * (gap.far * inverse + 8 + 2 * job.top_degree);
    const Vec share = this->strict ? Vec{} : min(excess + gap.near * slope, splat(8));
    Lanes smooth = kept & at_most(hardness, exp2((kProxyError + 43 - 2 - share) / 8));
    if (this->strict && this->leave_out) smooth &= this->clear_of_own(level, node, gap);
    smooth = this->take_proxies(level, node, smooth);
    approximated += count_lanes(smooth);
    return kept & ~smooth;
  }

  PYSMOOTH_INLINE void conclude(Tally& sums) const {
    const double floor = floors[0][0];
    sums.moments.growth = __builtin_sqrt(lesser(floor + negligible, negligible) / slowest);
    // A remote tile's error is never 0, so that it refuses the lanes whose weights underflow.
    const double share = exp2(splat(negligible))[0] * (dropped + remote) +
                         exp2(splat(kProxyError))[0] * approximated;
    for (int c = 0; c < this->job.columns; ++c) {
      sums.floor[c] = exp2(floors[c])[0];
      // What a remote tile has dropped is negligible only beside its lanes' own floors.
      const double highest =
          remote ? max_lanes(select(this->lanes, max(by_lane[c], floors[c]), floors[c]))
                 : floors[c][0];
      // Where the weights underflow, only the careful route's rescaling gives an answer.
      const bool tiny = underflows || (highest < kLeastFloor && highest > -kInfinity);
      sums.error[c] = tiny && (c == 0 || !this->job.sample.weighted)
                          ? kInfinity
                          : 1.1 * share * exp2(splat(highest))[0];
    }
  }

  // The logarithm of the weight per squared distance: by lane, and its two extremes.
  const Vec factors;
  const double slowest, fastest, negligible;
  // Per column, a lower bound on every lane's sum of K |value|, and one on each lane's own.
  Vec *floors, *by_lane;
  bool remote = false, underflows = false;
  Index dropped = 0, approximated = 0;
};

Neighbourhood::Neighbourhood(const Job& job)
    : job_(job),
      tree_(job.sorted->tree),
      first_proxy_level_(job.proxies ? job.proxies->first_level : kMostLevels),
      box_(4 * job.dim),
      per_column_(2 * job.columns) {}

void Neighbourhood::add_blocks(Index first, Index count) {
  const Index end = lesser(first + count, tree_.nodes(0));
  list_.grow(size_ + ceil_div(count, kMostBlocksPerEntry));
  for (; first < end; first += kMostBlocksPerEntry) {
    list_[size_++] = {tree_.block(first), job_.sorted->block(first),
                      lesser(kMostBlocksPerEntry, end - first)};
  }
}

bool Neighbourhood::add_proxy(int level, Index node, bool strict) {
  const Proxy& proxy = job_.proxies->of(level, node);
  if (!proxy.blocks.count || (strict && !proxy.even)) return false;
  list_.grow(size_ + 1);
  list_[size_++] = proxy.blocks;
  return used_proxies_ = true;
}

// Where a Gaussian reaches nearly all the points and they are few or have no proxies, a descent
// saves nothing.
bool Neighbourhood::take_all(const Tile& tile, Lanes lanes, Tally& sums) {
  const bool proxied = first_proxy_level_ < tree_.levels && tree_.size > kFewPoints;
  if (!job_.windows.kernel.gaussian() || proxied) return false;
  const Space& space = job_.sample.space;
  double farthest = 0;
  for (int j = 0; j < job_.dim; ++j) {
    const double u =
        greater(space.high[j] - box_[j], box_[job_.dim + j] - space.low[j]) * job_.scale[j];
    farthest += u * u;
  }
  const double smallest = min_lanes(select(lanes, tile.squared_radius, splat(kInfinity)));
  // With `least_response` a certificate needs no floors, so a tiny tree never repays a descent.
  const bool tiny = tree_.size <= kFewPoints / 2 && job_.output.least_response > 0;
  if (!(farthest <= (tiny ? 32 : 1) * kNearlyAll * smallest)) return false;
  add_blocks(0, tree_.nodes(0));
  const double least = tiny ? 0 : exp2(splat(kHalfLog2E * farthest / smallest))[0];
  sums.moments.growth = __builtin_sqrt(farthest);
  for (int c = 0; c < job_.columns; ++c) {
    const double* top = job_.sorted->magnitudes(c, tree_.levels - 1);
    sums.error[c] = sums.floor[c] = 0;
    for (int i = 0; i < kFan; ++i) sums.floor[c] += least * top[i];
  }
  return true;
}

bool Neighbourhood::collect(const Tile& tile, Lanes lanes, const Vec* at, bool strict, Tally& sums,
                            const Vec* own) {
  size_ = 0, used_proxies_ = false, own_ = own;
  if (own) enclose_lanes(own, lanes, job_.dim, &box_[2 * job_.dim], &box_[3 * job_.dim]);
  enclose_lanes(at, lanes, job_.dim, &box_[0], &box_[job_.dim]);
  sums.moments.sums.fill(Vec{}), per_column_.fill(Vec{});
  if (!strict && take_all(tile, lanes, sums)) return true;
  const Index blocks = with_dim(job_.metric.loops(job_.dim), [&]<int kDim>() {
    const auto descend = [&](auto visitor) {
      const Index count =
          descent_.run<kDim>(tree_, job_.metric, visitor.low, visitor.high, visitor);
      visitor.conclude(sums);
      return count;
    };
    if (job_.windows.kernel.uniform() && job_.top_degree == 0 && !strict && job_.route != kDirect) {
      return descend(Totals<kDim>(*this, tile, lanes, at));
    }
    return job_.windows.kernel.gaussian() ? descend(Bell<kDim>(*this, tile, lanes, at, strict))
                                          : descend(Ball<kDim>(*this, tile, lanes, at, strict));
  });
  if (blocks < 0) return false;
  list_.grow(size_ + blocks);
  const double *coordinates = tree_.block(0), *values = job_.sorted->block(0);
  const Index dim = job_.dim, columns = job_.columns;
  Blocks* out = list_.data() + size_;
  for (const Row *b = descent_.blocks(), *end = b + blocks; b < end; ++b) {
    *out++ = {coordinates + *b * dim * kFan, values + *b * columns * kFan, 1};
  }
  size_ += blocks;
  return true;
}

Lanes Neighbourhood::lower_lanes(Lanes lanes, const Vec* at) const {
  const double *low = &box_[0], *high = &box_[job_.dim];
  int axis = 0;
  for (int j = 1; j < job_.dim; ++j) {
    if ((high[j] - low[j]) * job_.scale[j] > (high[axis] - low[axis]) * job_.scale[axis]) axis = j;
  }
  double middle = low[axis] / 2 + high[axis] / 2;
  if (!(middle > low[axis])) middle = high[axis];
  return lanes & below(at[axis], splat(middle));
}

}  // namespace pysmooth::PYSMOOTH_ISA
