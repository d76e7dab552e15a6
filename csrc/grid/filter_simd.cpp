#include "grid/filter.hpp"

#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Under a window of more positions than this, a strip takes long enough to check for an interrupt.
constexpr Index kLongWindow = 256;

// Adds kCount taps that lie a vector apart. Each entry is loaded once, and serves all of them.
template <int kCount>
PYSMOOTH_INLINE void add_taps(Vec (&sums)[kUnrolled], const double* taps, const double* in) {
  Vec factors[kCount];
#pragma GCC unroll 4
  for (int t = 0; t < kCount; ++t) factors[t] = splat(taps[t * kLanes]);
#pragma GCC unroll 12
  for (int j = 0; j < kUnrolled + kCount - 1; ++j) {
    const Vec entries = load(in + j * kLanes);
#pragma GCC unroll 4
    for (int t = 0; t < kCount; ++t) {
      if (j >= t && j - t < kUnrolled) sums[j - t] = fma(factors[t], entries, sums[j - t]);
    }
  }
}

// The values in the given lanes, and 0 in the others.
PYSMOOTH_INLINE Vec only(Mask lanes, Vec values) { return (Vec)((Mask)values & lanes); }

PYSMOOTH_INLINE void store_strip(double* out, const Vec (&sums)[kUnrolled]) {
#pragma GCC unroll 8
  for (int j = 0; j < kUnrolled; ++j) store(out + j * kLanes, sums[j]);
}

// In each lane: the total of up to kLanes entries, of which its own is the last.
PYSMOOTH_INLINE Vec total_up_to(const double* last, Index count) {
  Vec total = count ? load(last) : Vec{};
#pragma GCC unroll 8
  for (int k = 1; k < kLanes; ++k) {
    if (k >= count) break;
    total += load(last - k);
  }
  return total;
}

}  // namespace

void Filter::place(const Grid& grid, int axis, Stretch queries, double limit) {
  const bool first = !grid_;
  if (!first && queries.begin == queries_.begin && queries.end == queries_.end) return;
  grid_ = &grid, axis_ = &grid.axes[axis], limit_ = limit, powers_ = 2 * grid.design.degree + 1;
  const Stretch found = axis_->neighbors(queries, limit);
  const Stretch points{found.begin - queries.begin,
                       greater(found.end, queries.end) - queries.begin};
  has_ones_ &= axis_->even() && queries.size() == queries_.size() &&
               points.begin == points_.begin && points.end == points_.end;
  queries_ = queries, points_ = points, padded_ = whole_strips(queries.size());
  if (!axis_->even()) return make_band();
  if (first) make_taps();
}

PYSMOOTH_INLINE Mask Filter::on_right_side(Vec offset) const {
  const Side side = axis_->side;
  return offset <= (side == kBothSides ? kInfinity : side == kPast ? 0 : -__DBL_MIN__);
}

void Filter::make_taps() {
  left = axis_->steps_within(limit_);
  if (axis_->period == 0) left = lesser(left, axis_->size - 1);
  right = axis_->side == kBothSides ? left : 0;
  if (grid_->flat()) return;
  const Index width = left + right + 1;
  const Profile profile(grid_->kernel, splat(grid_->squared_radius));
  reserve(weights_, powers_ * width);
  for (Index k = 0; k < width; k += kLanes) {
    const Vec u = (lane_numbers() + static_cast<double>(k - left)) * axis_->step * axis_->scale;
    Vec weight = only(on_right_side(u), profile(u * u));
    for (int power = 0; power < powers_; ++power, weight *= u) {
      for_each_lane(first_lanes(width - k),
                    [&](int lane) { weights_[power * width + k + lane] = weight[lane]; });
    }
  }
}

void Filter::make_band() {
  windows_.grow(queries_.size());
  axis_->neighbors_of_each(queries_, limit_, windows_.data());
  left = right = 0;
  for (Index i = 0; i < queries_.size(); ++i) {
    Stretch& window = windows_[i];
    window.begin -= queries_.begin, window.end -= queries_.begin;
    left = greater(left, i - window.begin), right = greater(right, window.end - 1 - i);
  }
  if (grid_->flat()) return;

  double* const x = reserve(coordinates_, points_.size() + 2 * kStrip) + kStrip - points_.begin;
  for (Index i = points_.begin; i < points_.end; ++i) x[i] = axis_->at(queries_.begin + i);
  for (Index i = 0; i < kStrip; ++i)
    x[points_.begin - 1 - i] = -kInfinity, x[points_.end + i] = kInfinity;
  const Profile profile(grid_->kernel, splat(grid_->squared_radius));
  const Index power_step = padded_ * (left + right + 1);
  const double scale = axis_->scale, limit = limit_;
  const int powers = powers_;
  reserve(weights_, powers * power_step);
  for (Index strip = 0; strip < padded_; strip += kStrip) {
    const Stretch offsets = offsets_of(strip, kStrip);
    if (offsets.size() > kLongWindow) checkpoint();
    double* const factors = band(0, strip);
    for (Index k = offsets.begin; k < offsets.end; ++k) {
      Vec u[kUnrolled], weights[kUnrolled];
      Mask inside[kUnrolled];
#pragma GCC unroll 8
      for (int j = 0; j < kUnrolled; ++j) {
        const double* const own = x + strip + j * kLanes;
        const Vec apart = (load(own + k) - load(own)) * scale;
        inside[j] = on_right_side(apart) & (apart * apart <= limit);
        u[j] = only(inside[j], apart), weights[j] = u[j] * u[j];
      }
      profile.weigh_any(weights);
      for (int power = 0; power < powers; ++power) {
#pragma GCC unroll 8
        for (int j = 0; j < kUnrolled; ++j) {
          store(factors + power * power_step + k * kStrip + j * kLanes,
                only(inside[j], weights[j]));
          weights[j] *= u[j];
        }
      }
    }
  }
}

void Filter::along(int power, const double* in, Stretch strips, double* out) {
  if (grid_->flat()) return axis_->even() ? total_evenly(in, strips.end, out) : total(in, out);
  axis_->even() ? convolve(taps(power), in, strips, out) : add_band(power, in, strips, out);
}

void Filter::convolve(const double* taps, const double* in, Stretch strips, double* out) const {
  for (Index strip = strips.begin; strip < strips.end; strip += kStrip) {
    const Stretch offsets = offsets_of(strip, kStrip);
    if (offsets.size() > kLongWindow && strip % (16 * kStrip) == 0) checkpoint();
    Vec sums[kUnrolled] = {};
    for (int phase = 0; phase < kLanes; ++phase) {
      Index k = offsets.begin + ((phase - offsets.begin) & (kLanes - 1));
      for (; k + 3 * kLanes < offsets.end; k += 4 * kLanes)
        add_taps<4>(sums, taps + k, in + strip + k);
      if (k + 2 * kLanes < offsets.end) {
        add_taps<3>(sums, taps + k, in + strip + k);
      } else if (k + kLanes < offsets.end) {
        add_taps<2>(sums, taps + k, in + strip + k);
      } else if (k < offsets.end) {
        add_taps<1>(sums, taps + k, in + strip + k);
      }
    }
    store_strip(out + strip, sums);
  }
}

void Filter::add_band(int power, const double* in, Stretch strips, double* out) const {
  for (Index strip = strips.begin; strip < strips.end; strip += kStrip) {
    const Stretch offsets = offsets_of(strip, kStrip);
    const double* const factors = band(power, strip);
    Vec sums[kUnrolled] = {};
    for (Index k = offsets.begin; k < offsets.end; ++k) {
#pragma GCC unroll 8
      for (int j = 0; j < kUnrolled; ++j) {
        sums[j] = fma(load(factors + k * kStrip + j * kLanes), load(in + strip + k + j * kLanes),
                      sums[j]);
      }
    }
    store_strip(out + strip, sums);
  }
}

// Neither this nor `total` ever subtracts, so a huge value leaves no trace outside its windows.
//
// A window is some runs of kLanes entries, and a few more. Its runs lie in consecutive vectors. As
// in van Herk's method, the vectors are dealt into groups as long as a window, which is then the
// end of one group and the start of the next.
void Filter::total_evenly(const double* in, Index count, double* out) {
  const Index after = axis_->side == kBefore ? -1 : right;
  const Index length = axis_->steps_within(limit_) + after + 1;
  const Index group = length / kLanes, rest = length % kLanes, end = count / kLanes;
  const Index begin = points_.begin - after, known = points_.end - after + kLanes;
  in += after;
  const auto rest_of = [&](Index v) PYSMOOTH_INLINED {
    const Index last = (v - group) * kLanes;
    return last + kLanes > begin ? total_up_to(in + last, rest) : Vec{};
  };
  if (group == 0) {
    for (Index v = 0; v < end; ++v) store(out + v * kLanes, rest_of(v));
    return;
  }
  // The runs in this vector and in those before it do not count.
  const Index first = greater(-group, -ceil_div(greater<Index>(-begin, 0), kLanes) - 1);
  Vec* const runs = reinterpret_cast<Vec*>(reserve(scratch_, (end - first) * kLanes)) - first;
  runs[first] = Vec{};
  // Groups count from the start of the axis, and not from that of the slab.
  for (Index start = -(queries_.begin / kLanes % group) - group; start < end; start += group) {
    const Index low = greater(start, first), high = lesser(start + group, end);
    Vec total{};
    const auto add_run = [&](Index v) PYSMOOTH_INLINED {
      total += runs[v] = v * kLanes < known ? total_up_to(in + v * kLanes, kLanes) : Vec{};
    };
    Index v = greater(start, first + 1);
    for (; v < lesser<Index>(high, 0); ++v) add_run(v);
    for (; v < lesser(high, first + group + 2); ++v)
      add_run(v), store(out + v * kLanes, total + runs[greater(v - group, first)] + rest_of(v));
    // From here on, a window starts among the points.
    for (; v < high; ++v) {
      add_run(v);
      store(out + v * kLanes,
            total + runs[v - group] + total_up_to(in + (v - group) * kLanes, rest));
    }
    // Each run is replaced by the total of the later runs in its group.
    total = Vec{};
#pragma GCC unroll 4
    for (v = high - 1; v >= low; --v) {
      const Vec own = runs[v];
      runs[v] = total, total += own;
    }
  }
}

// A window is cut into runs of 1, 2, 4, ... entries, by the bits of its length and from its end.
void Filter::total(const double* in, double* out) {
  // runs[j] is the total of the run that ends at position j.
  double* const runs = reserve(scratch_, points_.size() + 1) + 1 - points_.begin;
  runs[points_.begin - 1] = 0;
  __builtin_memcpy(runs + points_.begin, in + points_.begin, points_.size() * sizeof(double));
  __builtin_memset(out, 0, padded_ * sizeof(double));
  for (Index bit = 1; bit <= left + right + 1; bit *= 2) {
    for (Index i = 0; i < queries_.size(); ++i) {
      const Index length = windows_[i].size();
      const Index end = windows_[i].end - (length & (bit - 1)) - points_.begin;
      // Without a branch, which would often be mispredicted.
      out[i] += runs[points_.begin - 1 + (end & -Index{(length & bit) != 0})];
    }
    Index j = points_.end;
    for (; j - kLanes - bit >= points_.begin; j -= kLanes)
      store(runs + j - kLanes, load(runs + j - kLanes) + load(runs + j - kLanes - bit));
    while (--j - bit >= points_.begin) runs[j] += runs[j - bit];
  }
}

void Filter::across(int power, const double* in, Index step, Index length, double* out) const {
  const Index tap_step = axis_->even() ? 1 : kStrip;
  for (Index strip = 0; strip < length; strip += kStrip) {
    if (left + right > kLongWindow) checkpoint();
    for (Index query = 0; query < queries_.size(); ++query) {
      const Stretch offsets = offsets_of(query, 1);
      const double* const factors = axis_->even() ? taps(power) : band(power, query);
      Vec sums[kUnrolled] = {};
      for (Index k = offsets.begin; k < offsets.end; ++k) {
        const Vec factor = splat(factors[k * tap_step]);
        const double* const line = in + (query + k) * step + strip;
#pragma GCC unroll 8
        for (int j = 0; j < kUnrolled; ++j) sums[j] = fma(factor, load(line + j * kLanes), sums[j]);
      }
      store_strip(out + query * step + strip, sums);
    }
  }
}

const double* Filter::of_ones(int power) {
  if (!has_ones_) {
    const Index size = points_.size();
    double* const ones = reserve(ones_, powers_ * padded_ + size + 2 * kStrip) + powers_ * padded_;
    for (Index i = 0; i < size + 2 * kStrip; ++i) ones[i] = i >= kStrip && i < kStrip + size;
    for (int p = 0; p < powers_; ++p)
      along(p, ones + kStrip - points_.begin, {0, padded_}, &ones_[p * padded_]);
    has_ones_ = true;
  }
  return &ones_[power * padded_];
}

// The least of start(k) + offset(k)^2, looking outwards for as long as a lane can gain.
template <class Offset, class Start>
PYSMOOTH_INLINE Vec Filter::nearest(Stretch offsets, const Offset& offset,
                                    const Start& start) const {
  Vec best = splat(kInfinity);
  const auto look = [&](Index k) PYSMOOTH_INLINED {
    const Vec u = offset(k), squared = u * u;
    if (!(below(squared, best) & at_most(squared, splat(grid_->filling)))) return false;
    best = min(best, select(lanes_of(on_right_side(u)), start(k) + squared, best));
    return true;
  };
  for (Index k = 0; k >= offsets.begin && look(k);) --k;
  for (Index k = 1; k < offsets.end && look(k);) ++k;
  return best;
}

void Filter::nearest_along(const double* weights, double* out) const {
  for (Index i = 0; i < queries_.size(); i += kLanes) {
    const auto start = [&](Index k) {
      return select(below(Vec{}, load(weights + i + k)), Vec{}, splat(kInfinity));
    };
    store(out + i, nearest(offsets_of(i, kLanes), [&](Index k) { return offset(i, k); }, start));
  }
}

void Filter::nearest_across(const double* in, Index step, Index length, double* out) const {
  for (Index query = 0; query < queries_.size(); ++query) {
    const auto apart = [&](Index k) { return splat(offset(query, k)[0]); };
    for (Index i = 0; i < length; i += kLanes) {
      const auto start = [&](Index k) { return load(in + (query + k) * step + i); };
      store(out + query * step + i, nearest(offsets_of(query, 1), apart, start));
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
