// Compact kernels in one dimension, at a cost per query that does not depend on the bandwidth.
//
// Neighbouring queries form a group. Power sums about its centre are taken over the first window
// from the tree, and then follow the window's edges as they pass over points. Each query shifts its
// sums to itself. Groups are short, so nothing far away is ever added and subtracted again.
#include "sums/tree_route.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// How many points an edge may pass in a whole group, and in one step. The first limit bounds the
// rounding error. Beyond the second, starting a new group is cheaper.
constexpr Index kMostTravel = 4096, kMostStep = 256;
// Running sums are kept for this many of the points that an edge passed last.
constexpr Index kRing = 32;
// A group spans at most this share of its radius, which keeps the shift from cancelling.
constexpr double kMostSpan = 0.25;

enum Edge { kLeft, kRight, kMiddle, kEdges };

// For each lane, the first point at which `reached` holds, given that it does at all later ones.
// It is quick if those lie a little after `hint`.
template <class Reached>
PYSMOOTH_INLINE Mask locate(const double* x, Index size, Index hint, const Reached& reached) {
  // A tile's edge passes about one point for each query.
  constexpr int kStride = kLanes + 4;
  if (hint == 0 || !lanes_of(reached(splat(x[hint - 1])))) {
    __builtin_prefetch(x + hint + 128);
    // A comparison that holds is -1.
    Mask passed{};
    for (Index next = hint; next < hint + 64 && next + kStride <= size; next += kStride) {
      Mask last{};
#pragma GCC unroll 12
      for (int i = 0; i < kStride; ++i) passed += last = reached(splat(x[next + i]));
      if (lanes_of(last) == kAllLanes) return passed + (next + kStride);
    }
  }
  Mask found{};
  for (Index step = Index{1} << (63 - __builtin_clzll(size)); step > 0; step /= 2) {
    const Mask next = found + step < size ? found + step : Mask{} + size;
    found = reached(from_lanes([&](int lane) { return x[next[lane] - 1]; })) ? found : next;
  }
  return found;
}

// Turns power sums about one point into those about a point `shift` below it.
PYSMOOTH_INLINE void shift_in_place(Vec* s, int count, Vec shift) {
#pragma GCC unroll 16
  for (int pass = 1; pass < count; ++pass) {
#pragma GCC unroll 16
    for (int k = count - 1; k >= pass; --k) s[k] = fma(shift, s[k - 1], s[k]);
  }
}

template <int kCount>
void shift_sums(Vec* sums, int count, Vec shift) {
  Vec registers[kCount + 1];
  Vec* s = kCount ? registers : sums;
  if (kCount) count = kCount;
  for (int k = 0; k < kCount; ++k) s[k] = sums[k];
  shift_in_place(s, count, shift);
  for (int k = 0; k < kCount; ++k) sums[k] = s[k];
}
constexpr decltype(&shift_sums<0>) kShifts[] = {
    shift_sums<0>,  shift_sums<1>,  shift_sums<2>,  shift_sums<3>,  shift_sums<4>,
    shift_sums<5>,  shift_sums<6>,  shift_sums<7>,  shift_sums<8>,  shift_sums<9>,
    shift_sums<10>, shift_sums<11>, shift_sums<12>, shift_sums<13>, shift_sums<14>};

// With kPower > 0, the loops are laid out for that kernel and a local line with one response.
template <int kPower, int kExponent>
class Sliding {
 public:
  Sliding(const Job& job, const Tree& order, Index begin, Index end)
      : job_(job),
        order_(order),
        tree_(job.sorted->tree),

        x_(tree_.block(0)),
        at_(order.block(0) + begin),
        begin_(begin),
        count_(end - begin),
        width_(ceil_div(job.moment_count + job.columns * job.windows.kernel.degree(), kLanes) *
               kLanes),
        squared_radii_(count_),
        rings_(kEdges * (kRing + kLanes) * width_),
        first_window_(2 * width_),
        edges_(kEdges * (count_ + kLanes)),
        powers_(2 * width_, Vec{}),
        fallback_(job),
        sums_(job) {}

  void run() {
    find_edges();
    Index served = 0;
    for (Index first = 0; first < count_;) {
      const Index end = group_end(first);
      if (!worthwhile(first, end)) {
        const Tile tile = start_tile(job_, &order_.rows[begin_ + first], count_ - first);
        fallback_.serve(tile, tile.lanes, order_, begin_ + first);
        first += kLanes;
        continue;
      }
      prepare(first, end);
      for (; first < end; first += kLanes) {
        const Tile tile = start_tile(job_, &order_.rows[begin_ + first], end - first);
        sum_tile(tile, first, end);
        const Lanes doubtful = sums_.finish(tile, tile.lanes);
        if (doubtful) fallback_.serve(tile, doubtful, order_, begin_ + first);
        served += count_lanes(tile.lanes & ~doubtful);
      }
      first = end;
    }
    count_served(kSliding, served);
  }

 private:
  static constexpr Index kWidth = ceil_div(5 + 2 * kPower * kExponent, kLanes) * kLanes;

  Row* edges(int edge) const { return edges_.data() + edge * (count_ + kLanes); }
  PYSMOOTH_INLINE int power() const { return kPower ? kPower : job_.windows.kernel.power; }
  PYSMOOTH_INLINE int exponent() const { return kPower ? kExponent : job_.windows.kernel.exponent; }
  PYSMOOTH_INLINE int edge_count() const {
    return 2 + (kPower ? kPower % 2 : job_.windows.kernel.one_sided());
  }
  PYSMOOTH_INLINE int columns() const { return kPower ? 2 : job_.columns; }
  PYSMOOTH_INLINE int degree_of(int column) const {
    return kPower ? 2 - column : job_.degree(column);
  }
  PYSMOOTH_INLINE int powers_of(int column) const {
    return power() * exponent() + degree_of(column) + 1;
  }
  PYSMOOTH_INLINE Index width() const { return kPower ? kWidth : width_; }

  // A window is [left, right), and its points from `middle` on are not below the query.
  void find_edges() {
    const Windows& windows = job_.windows;
    const Row* rows = &order_.rows[begin_];
    if (const double* radii = windows.squared_radii) {
      for (Index i = 0; i < count_; ++i) squared_radii_[i] = radii[rows[i]];
    } else {
      squared_radii_.fill(windows.squared_radius);
    }
    const double scale = job_.scale[0];
    // A span's edge lies on a point, and rounding on a cycle would make it step back and forth. If
    // the kernel has zero slope at its edge, a point within the slack weighs less than rounding.
    const double slack = exponent() > 1 ? 1 + 1e-9 : 1;
    Index hints[kEdges] = {};
    for (Index i = 0; i < count_; i += kLanes) {
      __builtin_prefetch(at_ + i + 128);
      const Lanes lanes = first_lanes(count_ - i);
      const Vec a = select(lanes, load(at_ + i), splat(at_[i]));
      const Vec limit =
          max(select(lanes, load(&squared_radii_[i]), splat(squared_radii_[i])), Vec{}) * slack;
      const auto find = [&](int edge, const auto& reached) {
        const Mask found = locate(x_, tree_.size, hints[edge], reached);
        for (int lane = 0; lane < kLanes; ++lane)
          edges(edge)[i + lane] = static_cast<Row>(found[lane]);
        hints[edge] = found[kLanes - 1];
      };
      if constexpr (kPower > 0) {
        // These kernels vanish at the edge, so it need not be exact to the last bit.
        const Vec radius = sqrt(limit) / scale;
        find(kLeft, [&](Vec x) { return -radius <= x - a; });
        find(kRight, [&](Vec x) { return radius < x - a; });
      } else {
        // The square keeps the offset's sign, so that one comparison decides.
        const auto square = [&](Vec x) { return (x - a) * scale * abs((x - a) * scale); };
        find(kLeft, [&](Vec x) { return -limit <= square(x); });
        find(kRight, [&](Vec x) { return limit < square(x); });
      }
      if (edge_count() == 3) find(kMiddle, [&](Vec x) { return a <= x; });
    }
  }

  // Whether the queries [first, first + kCount) can follow those before them in the group.
  template <int kCount>
  PYSMOOTH_INLINE bool extend(Index start, Index first, double last) {
    if (first + kCount > count_ || !(at_[first + kCount - 1] <= last)) return false;
    double smallest = smallest_, largest = largest_;
    for (int i = 0; job_.windows.squared_radii && i < kCount; ++i) {
      smallest = lesser(smallest, squared_radii_[first + i]),
      largest = greater(largest, squared_radii_[first + i]);
    }
    // A step backwards wraps around to a huge one.
    unsigned longest = 0;
    bool fits = largest <= 1.25 * smallest;
    for (int e = 0; e < edge_count(); ++e) {
      const Row* edge = edges(e) + first;
      for (int i = 0; i < kCount; ++i) longest |= edge[i] - edge[i - 1];
      fits &= edge[kCount - 1] - edges(e)[start] <= kMostTravel;
    }
    if (!fits || longest >= kMostStep) return false;
    smallest_ = smallest, largest_ = largest;
    return true;
  }

  // Also sets the stretch [low_, high_) that each edge passes over.
  Index group_end(Index first) {
    smallest_ = largest_ = squared_radii_[first];
    const double last = at_[first] + kMostSpan * __builtin_sqrt(smallest_) / job_.scale[0];
    Index end = first + 1;
    while (extend<kFan>(first, end, last)) end += kFan;
    while (extend<1>(first, end, last)) ++end;
    if (end - first > kLanes) end -= (end - first) % kLanes;
    for (int e = 0; e < edge_count(); ++e) low_[e] = edges(e)[first], high_[e] = edges(e)[end - 1];
    return end;
  }

  bool worthwhile(Index first, Index end) const {
    const Index core = low_[kRight] - high_[kLeft];
    if (!(smallest_ > 1e-300 && largest_ < 1e300) || core <= 0) return false;
    return job_.route != kCheapest || core * lesser<Index>(end - first, 16) >= 512;
  }

  // Sets or adds to `out`: value x t^power, for a vector of points.
  template <bool kAdd>
  PYSMOOTH_INLINE void raise(const double* x, const double* values, Lanes lanes, Vec* out) {
    const Vec t = select(lanes, (load(x) - centre_) * unit_, Vec{});
    const auto column = [&](int c) __attribute__((always_inline)) {
      Vec power = select(lanes, load(values + c * kFan), Vec{});
      const int count = powers_of(c);
#pragma GCC unroll 12
      for (int k = 0; k < count; ++k, ++out, power *= t) *out = kAdd ? *out + power : power;
    };
    if constexpr (kPower > 0) return column(0), column(1);
    for (int c = 0; c < columns(); ++c) column(c);
  }
  template <bool kAdd>
  PYSMOOTH_INLINE void raise_points(Index first, Index low, Index high, Vec* out) {
    const Lanes lanes = first_lanes(high - first) & ~first_lanes(greater<Index>(low - first, 0));
    raise<kAdd>(x_ + first, job_.sorted->block(first / kFan) + first % kFan, lanes, out);
  }

  // Adds the points [low, high), whose nodes of this level are siblings, to powers_.
  void add_range(int level, Index low, Index high) {
    // The smallest nodes' proxies would take longer to make than they save here.
    if (level < greater(job_.proxies->first_level, 2)) {
      for (Index i = low / kLanes * kLanes; i < high; i += kLanes)
        raise_points<true>(i, low, high, powers_.data());
      return;
    }
    const Index span = points_per_node(level);
    for (Index node = low >> 3 * (level + 1); node * span < high; ++node) {
      const Index begin = greater(low, node * span), end = lesser(high, (node + 1) * span);
      const bool whole = begin == node * span && (end - begin == span || end == tree_.size);
      const Blocks proxy = whole ? job_.proxies->of(level, node).blocks : Blocks{};
      if (!proxy.count) add_range(level - 1, begin, end);
      for (Index i = 0; i < proxy.count * kFan; i += kLanes) {
        raise<true>(proxy.coordinates + i, proxy.values + i / kFan * columns() * kFan + i % kFan,
                    kAllLanes, powers_.data());
      }
    }
  }

  // The power sums over the points from the edge's start up to this one.
  double* passed(int edge, Index point) const {
    return rings_.data() + (edge * kRing + (point & (kRing - 1))) * width();
  }

  PYSMOOTH_INLINE void advance(int edge, Index point) {
    for (Index& first = reached_[edge]; first < point; first += kLanes) {
      // The processor does not learn to fetch ahead of masked loads.
      for (int c = 0; c < columns(); ++c)
        __builtin_prefetch(job_.sorted->block(first / kFan + 16) + c * kFan);
      Vec registers[kWidth];
      Vec* const powers = kPower ? registers : powers_.data();
#pragma GCC unroll 8
      for (Index k = powers_of(0) + powers_of(1); kPower && k < kWidth; ++k) powers[k] = Vec{};
      raise_points<false>(first, low_[edge], high_[edge], powers);
      const double* before = passed(edge, first);
      double *out = passed(edge, first) + width(), *last = passed(edge, first + kLanes);
      const Index width = this->width();
#pragma GCC unroll 6
      for (Index k = 0; k < width; k += kLanes) {
        Vec rows[kLanes];
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i) rows[i] = powers[k + i];
        transpose(rows);
        const Vec base = load(before + k);
#pragma GCC unroll 8
        for (int i = 1; i < kLanes; ++i)
          store(out + (i - 1) * width + k, base + rows[i - 1]), rows[i] += rows[i - 1];
        store(last + k, base + rows[kLanes - 1]);
      }
    }
  }

  // Points `rows` at what the edge has passed for each query of a tile.
  PYSMOOTH_INLINE void follow(int edge, Index first, Index end, const double** rows) {
    const Row* places = edges(edge) + first;
    const Index last = lesser<Index>(end - first, kLanes) - 1;
    if (places[last] - places[0] < kRing - kLanes) {
      advance(edge, places[last]);
      for (int lane = 0; lane < kLanes; ++lane)
        rows[lane] = passed(edge, places[lesser<Index>(lane, last)]);
      return;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index place = places[lesser<Index>(lane, last)];
      advance(edge, place);
      double* copy = rings_.data() + (kEdges * kRing + edge * kLanes + lane) * width();
      for (Index k = 0; k < width(); k += kLanes) store(copy + k, load(passed(edge, place) + k));
      rows[lane] = copy;
    }
  }

  void sum_range(Index low, Index high, double* sums) {
    for (Index k = 0; k < width(); ++k) powers_[k] = Vec{};
    if (low < high) add_range(tree_.levels - 1, low, high);
    for (Index k = 0; k < width(); ++k) sums[k] = sum_lanes(powers_[k]);
  }

  // The sum of absolute values over the blocks [low, high).
  double magnitude(int column, Index low, Index high) const {
    double sum = 0;
    for (int level = 0; low < high; ++level, low /= kFan, high /= kFan) {
      const double* nodes = job_.sorted->magnitudes(column, level);
      const bool top = level + 1 == tree_.levels;
      while (low < high && (top || low % kFan)) sum += nodes[low++];
      while (low < high && high % kFan) sum += nodes[--high];
    }
    return sum;
  }

  void prepare(Index first, Index end) {
    radius_ = __builtin_sqrt(smallest_);
    centre_ = at_[first] / 2 + at_[end - 1] / 2, unit_ = job_.scale[0] / radius_;
    double *whole = first_window_.data(), *halves = whole + width();
    sum_range(low_[kLeft], low_[edge_count() - 1], whole);
    if (edge_count() == 3) {
      sum_range(low_[kMiddle], low_[kRight], halves);
      for (Index k = 0; k < width(); ++k) {
        const double left = whole[k];
        whole[k] = halves[k] + left, halves[k] -= left;
      }
    }
    for (int e = 0; e < edge_count(); ++e) {
      reached_[e] = low_[e] / kLanes * kLanes;
      for (Index k = 0; k < width(); k += kLanes) store(passed(e, reached_[e]) + k, Vec{});
    }

    // No term of a shifted sum exceeds reach^power, and the kernel's coefficients add to
    // 2^exponent.
    const double span = (at_[end - 1] - at_[first]) * unit_;
    const double reach = __builtin_sqrt(largest_ / smallest_) + span;
    double growth = 1;
    for (int k = 0; k < power(); ++k) growth *= reach;
    double error = kRounding / 2;
    for (int k = 0; k < exponent(); ++k) error *= 1 + growth;
    sums_.moments.growth = reach * radius_;
    const Index quarter = (low_[kRight] - high_[kLeft]) / 4;
    const Index inner_low = high_[kLeft] + quarter, inner_high = low_[kRight] - quarter;
    const double farthest =
        greater(at_[end - 1] - x_[inner_low], x_[inner_high - 1] - at_[first]) * job_.scale[0];
    const double least =
        Profile(job_.windows.kernel, splat(smallest_))(splat(farthest * farthest))[0];
    for (int c = 0; c < columns(); ++c) {
      sums_.error[c] = error * magnitude(c, low_[kLeft] / kFan, ceil_div(high_[kRight], kFan));
      sums_.floor[c] = least * magnitude(c, ceil_div(inner_low, kFan), inner_high / kFan);
    }
  }

  void sum_tile(const Tile& tile, Index first, Index end) {
    // Moments over the window, and over its right half less its left.
    Vec registers[2 * kWidth];
    Vec *const whole = kPower ? registers : powers_.data(), *const halves = whole + width();
    const bool sided = edge_count() == 3;
    const double* rows[kEdges][kLanes];
#pragma GCC unroll 3
    for (int e = 0, edges = edge_count(); e < edges; ++e) follow(e, first, end, rows[e]);
#pragma GCC unroll 6
    for (Index k = 0, width = this->width(); k < width; k += kLanes) {
      Vec sum[kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) {
        sum[i] = load(&first_window_[k]) + (load(rows[kRight][i] + k) - load(rows[kLeft][i] + k));
      }
      transpose(sum);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) whole[k + i] = sum[i];
      if (!sided) continue;
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) {
        const Vec outer = load(rows[kRight][i] + k) + load(rows[kLeft][i] + k);
        sum[i] =
            load(&first_window_[width + k]) + fma(splat(-2), load(rows[kMiddle][i] + k), outer);
      }
      transpose(sum);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) halves[k + i] = sum[i];
    }
    const Vec shift = select(tile.lanes, (centre_ - load(at_ + first)) * unit_, Vec{});
    Vec step = splat(1);
    if (largest_ > smallest_) {
      const Vec ratio = smallest_ / tile.squared_radius;
      step = power() == 2 ? ratio : power() == 3 ? ratio * sqrt(ratio) : sqrt(ratio);
    }
    if constexpr (kPower > 0) {
      finish_column(0, whole, halves, shift, step);
      finish_column(1, whole + powers_of(0), halves + powers_of(0), shift, step);
    } else {
      for (int c = 0, start = 0; c < columns(); start += powers_of(c++))
        finish_column(c, whole + start, halves + start, shift, step);
    }
  }

  // From a column's power sums about the group's centre to its moments about each query.
  PYSMOOTH_INLINE void finish_column(int column, Vec* whole, Vec* halves, Vec shift, Vec step) {
    const int degree = degree_of(column), odd = exponent() % 2;
    const bool sided = edge_count() == 3;
    // Each sum is shifted only up to the highest power that the kernel needs from it. The odd
    // powers of a one-sided kernel use `halves`.
    shift_up_to(whole, power() * (exponent() - (sided && odd)) + degree + 1, shift);
    if (sided) shift_up_to(halves, power() * (exponent() - !odd) + degree + 1, shift);
    Vec* const moments = &sums_.moments.sums[job_.offset(column)];
    double factor = 1;
#pragma GCC unroll 3
    for (int k = 0; k <= degree; ++k, factor *= radius_) {
      Vec coefficient = splat(1), moment = whole[k];
#pragma GCC unroll 3
      for (int j = 1, last = exponent(); j <= last; ++j) {
        coefficient *= step * (-(exponent() - j + 1.0) / j);
        moment = fma(coefficient, (power() * j % 2 ? halves : whole)[power() * j + k], moment);
      }
      moments[k] = moment * factor;
    }
  }

  PYSMOOTH_INLINE static void shift_up_to(Vec* sums, int count, Vec shift) {
    if constexpr (kPower > 0) return shift_in_place(sums, count, shift);
    kShifts[count < Index{sizeof kShifts / sizeof *kShifts} ? count : 0](sums, count, shift);
  }

  const Job& job_;
  const Tree &order_, &tree_;

  const double *const x_, *const at_;
  const Index begin_, count_;
  // The room that a point's power sums take.
  const Index width_;
  Buffer<double> squared_radii_, rings_, first_window_;
  Buffer<Row> edges_;
  Buffer<Vec> powers_;
  TreeRoute fallback_;
  Accumulator sums_;

  // The current group. Its powers are of t = (x - centre_) * unit_, and its radii are squared.
  Index low_[kEdges], high_[kEdges], reached_[kEdges];
  double smallest_, largest_, radius_, centre_, unit_;
};

}  // namespace

void sum_by_sliding(const Job& job, const Tree& order, Index begin, Index end) {
  const Kernel kernel = job.windows.kernel;
  const bool line = job.columns == 2 && job.degree(0) == 2 && job.degree(1) == 1;
  if (line && kernel.power == 2 && kernel.exponent == 1)
    return Sliding<2, 1>(job, order, begin, end).run();
  if (line && kernel.power == 3 && kernel.exponent == 3)
    return Sliding<3, 3>(job, order, begin, end).run();
  Sliding<0, 0>(job, order, begin, end).run();
}

}  // namespace pysmooth::PYSMOOTH_ISA
