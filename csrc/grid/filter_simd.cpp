#include "grid/filter.hpp"

#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A block under a window of more positions takes long enough to look for an interrupt.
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

PYSMOOTH_INLINE void store_block(double* out, const Vec (&sums)[kUnrolled]) {
#pragma GCC unroll 8
  for (int j = 0; j < kUnrolled; ++j) store(out + j * kLanes, sums[j]);
}

// to[i] += from[i + shift] for a stretch of i, from its end, so that the arrays may be the same.
PYSMOOTH_INLINE void add_shifted(double* to, const double* from, Index shift, Stretch stretch) {
  Index i = stretch.end;
#pragma GCC unroll 4
  for (; i - kLanes >= stretch.begin; i -= kLanes)
    store(to + i - kLanes, load(to + i - kLanes) + load(from + (i - kLanes + shift)));
  while (--i >= stretch.begin) to[i] += from[i + shift];
}

}  // namespace

void Filter::place(const Grid& grid, int axis, Stretch queries, double limit) {
  const bool first = !grid_;
  if (!first && queries.begin == queries_.begin && queries.end == queries_.end) return;
  grid_ = &grid, axis_ = &grid.axes[axis], limit_ = limit, powers_ = 2 * grid.design.degree + 1;
  queries_ = queries, padded_ = whole_blocks(queries.size()), has_ones_ = false;
  const Stretch found = axis_->neighbors(queries, limit);
  points_ = {found.begin - queries.begin, greater(found.end, queries.end) - queries.begin};
  if (!axis_->even()) return make_band();
  if (first) make_taps();
}

Lanes Filter::on_right_side(Vec offset) const {
  if (axis_->side == kBothSides) return kAllLanes;
  return axis_->side == kPast ? at_most(offset, Vec{}) : below(offset, Vec{});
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
    Vec weight = select(on_right_side(u), profile(u * u), Vec{});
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

  double* const x = reserve(coordinates_, points_.size() + 2 * kBlock) + kBlock - points_.begin;
  for (Index i = points_.begin - kBlock; i < points_.end + kBlock; ++i)
    x[i] = axis_->at(queries_.begin + greater(points_.begin, lesser(i, points_.end - 1)));
  const Profile profile(grid_->kernel, splat(grid_->squared_radius));
  const Index power_step = padded_ * (left + right + 1);
  reserve(weights_, powers_ * power_step);
  for (Index block = 0; block < padded_; block += kBlock) {
    const Stretch offsets = offsets_of(block, kBlock);
    double* const factors = band(0, block);
    for (Index k = offsets.begin; k < offsets.end; ++k) {
      Vec u[kUnrolled], weights[kUnrolled];
      for (int j = 0; j < kUnrolled; ++j)
        u[j] = offset(block + j * kLanes, k), weights[j] = u[j] * u[j];
      profile.weigh_any(weights);
      for (int j = 0; j < kUnrolled; ++j) {
        const Vec position = lane_numbers() + static_cast<double>(block + j * kLanes + k);
        const Lanes inside = on_right_side(u[j]) & at_most(u[j] * u[j], splat(limit_)) &
                             at_most(splat(points_.begin), position) &
                             below(position, splat(points_.end));
        Vec weight = select(inside, weights[j], Vec{});
        for (int power = 0; power < powers_; ++power, weight *= u[j])
          store(factors + power * power_step + k * kBlock + j * kLanes, weight);
      }
    }
  }
}

void Filter::along(int power, const double* in, Stretch blocks, double* out) {
  if (grid_->flat()) return add_totals(in, blocks.end, out);
  axis_->even() ? convolve(taps(power), in, blocks, out) : add_band(power, in, blocks, out);
}

void Filter::convolve(const double* taps, const double* in, Stretch blocks, double* out) const {
  for (Index block = blocks.begin; block < blocks.end; block += kBlock) {
    const Stretch offsets = offsets_of(block, kBlock);
    if (offsets.size() > kLongWindow && block % (16 * kBlock) == 0) checkpoint();
    Vec sums[kUnrolled] = {};
    for (int phase = 0; phase < kLanes; ++phase) {
      Index k = offsets.begin + ((phase - offsets.begin) & (kLanes - 1));
      for (; k + 3 * kLanes < offsets.end; k += 4 * kLanes)
        add_taps<4>(sums, taps + k, in + block + k);
      if (k + 2 * kLanes < offsets.end) {
        add_taps<3>(sums, taps + k, in + block + k);
      } else if (k + kLanes < offsets.end) {
        add_taps<2>(sums, taps + k, in + block + k);
      } else if (k < offsets.end) {
        add_taps<1>(sums, taps + k, in + block + k);
      }
    }
    store_block(out + block, sums);
  }
}

void Filter::add_band(int power, const double* in, Stretch blocks, double* out) const {
  for (Index block = blocks.begin; block < blocks.end; block += kBlock) {
    const Stretch offsets = offsets_of(block, kBlock);
    const double* const factors = band(power, block);
    Vec sums[kUnrolled] = {};
    for (Index k = offsets.begin; k < offsets.end; ++k) {
#pragma GCC unroll 8
      for (int j = 0; j < kUnrolled; ++j) {
        sums[j] = fma(load(factors + k * kBlock + j * kLanes), load(in + block + k + j * kLanes),
                      sums[j]);
      }
    }
    store_block(out + block, sums);
  }
}

// A window is cut into runs of 1, 2, 4, ... entries, by the bits of its length and from its end.
// Nothing is ever subtracted, so a huge value leaves no trace outside the windows that hold it.
void Filter::add_totals(const double* in, Index count, double* out) {
  const bool even = axis_->even();
  // On an even axis a window has this length and ends so far after its query, as if zeros went on
  // beyond the ends.
  const Index after = axis_->side == kBefore ? -1 : right;
  const Index longest = (even ? axis_->steps_within(limit_) + after : left + right) + 1;
  const Index size = count + right - points_.begin;
  const Index known = lesser(size, points_.size());
  // runs[j] is the total of the run that ends at the j-th point.
  double* const runs = reserve(scratch_, size);
  __builtin_memcpy(runs, in + points_.begin, known * sizeof(double));
  __builtin_memset(runs + known, 0, (size - known) * sizeof(double));
  __builtin_memset(out, 0, count * sizeof(double));
  for (Index bit = 1; bit <= longest; bit *= 2) {
    if (bit > 1) add_shifted(runs, runs, -bit / 2, {bit / 2, size});
    if (even && (longest & bit)) {
      const Index shift = after - points_.begin - (longest & (bit - 1));
      add_shifted(out, runs, shift, {greater<Index>(-shift, 0), count});
    }
    for (Index i = 0; !even && i < lesser(count, queries_.size()); ++i) {
      const Index length = windows_[i].size();
      if (length & bit) out[i] += runs[windows_[i].end - 1 - points_.begin - (length & (bit - 1))];
    }
  }
}

void Filter::across(int power, const double* in, Index step, Index length, double* out) const {
  const Index tap_step = axis_->even() ? 1 : kBlock;
  for (Index block = 0; block < length; block += kBlock) {
    if (left + right > kLongWindow) checkpoint();
    for (Index query = 0; query < queries_.size(); ++query) {
      const Stretch offsets = offsets_of(query, 1);
      const double* const factors = axis_->even() ? taps(power) : band(power, query);
      Vec sums[kUnrolled] = {};
      for (Index k = offsets.begin; k < offsets.end; ++k) {
        const Vec factor = splat(factors[k * tap_step]);
        const double* const line = in + (query + k) * step + block;
#pragma GCC unroll 8
        for (int j = 0; j < kUnrolled; ++j) sums[j] = fma(factor, load(line + j * kLanes), sums[j]);
      }
      store_block(out + query * step + block, sums);
    }
  }
}

const double* Filter::of_ones(int power) {
  if (!has_ones_) {
    // Away from the ends of an even axis, all queries have the same sums.
    const bool alike =
        axis_->even() && points_.begin == -left && points_.end == queries_.size() + right;
    const Index count = alike ? kBlock : padded_;
    const Index size = lesser(points_.end, count + right) - points_.begin;
    double* const ones = reserve(ones_, powers_ * padded_ + size + 2 * kBlock) + powers_ * padded_;
    for (Index i = 0; i < size + 2 * kBlock; ++i) ones[i] = i >= kBlock && i < kBlock + size;
    for (int p = 0; p < powers_; ++p) {
      double* const sums = &ones_[p * padded_];
      along(p, ones + kBlock - points_.begin, {0, count}, sums);
      const Vec common = splat(sums[0]);
      for (Index i = count; i < padded_; i += kLanes) store(sums + i, common);
    }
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
    best = min(best, select(on_right_side(u), start(k) + squared, best));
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
