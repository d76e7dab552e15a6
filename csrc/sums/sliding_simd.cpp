// Compact kernels in one dimension, at a cost per query that does not depend on the bandwidth.
//
// Neighbouring queries form a group whose windows share a core and differ only in short fringes.
// Power sums about the group's centre run outwards from the core through each fringe, so a window
// never subtracts a point outside it. Each query then shifts its sums to itself.
#include "sums/tree_route.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The tables of a group stay in the first two levels of cache (rows A2 and C3).
constexpr Index kMostFringe = 384, kMostQueries = 256;
// A group spans at most this share of its radius, which keeps the shift from cancelling.
constexpr double kMostSpan = 0.25;

enum Edge { kLeft, kRight, kMiddle, kEdges };

// The first point for which `reached` holds, given that it does for all later ones.
template <class Reached>
PYSMOOTH_INLINE Index locate(const double* x, Index size, Index hint, const Reached& reached) {
  Index low = 0, high = size;
  if (hint == 0 || !(reached(splat(x[hint - 1])) & 1)) {
    for (int step = 0; step < 16 / kLanes; ++step, hint += kLanes) {
      if (hint + kLanes > size) break;
      if (const Lanes found = reached(load(x + hint))) return hint + __builtin_ctz(found);
    }
    low = hint;
  }
  while (low < high) {
    const Index middle = (low + high) / 2;
    const bool found = reached(splat(x[middle])) & 1;
    low = found ? low : middle + 1, high = found ? middle : high;
  }
  return low;
}

class Sliding {
 public:
  Sliding(const Job& job, const Tree& order, Index begin, Index end)
      : job_(job),
        order_(order),
        tree_(job.sorted->tree),
        kernel_(job.request.kernel),
        x_(tree_.block(0)),
        at_(order.block(0) + begin),
        begin_(begin),
        count_(end - begin),
        edge_count_(kernel_.one_sided() ? 3 : 2),
        terms_(job.moment_count + job.columns * kernel_.degree()),
        width_(ceil_div(terms_, kLanes) * kLanes),
        squared_radii_(count_),
        edges_(kEdges * count_),
        powers_(2 * width_, Vec{}),
        fallback_(job),
        finisher_(job),
        sums_(job) {}

  void run() {
    find_edges();
    Index served = 0;
    Tile tile;
    for (Index first = 0; first < count_;) {
      const Index end = group_end(first);
      if (!worthwhile(first, end)) {
        tile.start(job_.request, &order_.rows[begin_ + first], count_ - first);
        fallback_.serve(tile, tile.lanes, order_, begin_ + first);
        first += kLanes;
        continue;
      }
      prepare(first, end);
      for (; first < end; first += kLanes) {
        tile.start(job_.request, &order_.rows[begin_ + first], end - first);
        sum_tile(tile, first, end);
        const Lanes doubtful = finisher_.certify(tile, tile.lanes, sums_);
        if (doubtful) fallback_.serve(tile, doubtful, order_, begin_ + first);
        served += count_lanes(tile.lanes & ~doubtful);
      }
      first = end;
    }
    job_.count(kCellMoments, served);
  }

 private:
  Row* edges(int edge) const { return edges_.data() + edge * count_; }
  int powers_of(int column) const { return kernel_.degree() + job_.degree(column) + 1; }

  // A window is [left, right), and its points from `middle` on are not below the query.
  void find_edges() {
    const Request& request = job_.request;
    for (Index i = 0; i < count_; ++i) {
      squared_radii_[i] = request.squared_radii ? request.squared_radii[order_.rows[begin_ + i]]
                                                : request.squared_radius;
    }
    const double scale = job_.scale[0];
    const Index size = tree_.size;
    Index left = 0, right = 0, middle = 0;
    for (Index i = 0; i < count_; ++i) {
      const double a = at_[i];
      const Vec limit = splat(greater(squared_radii_[i], 0.0));
      // The square keeps the offset's sign, so that one comparison decides.
      const auto square = [&](Vec x) { return (x - a) * scale * abs((x - a) * scale); };
      edges(kLeft)[i] = left =
          locate(x_, size, left, [&](Vec x) { return at_most(-limit, square(x)); });
      edges(kRight)[i] = right =
          locate(x_, size, right, [&](Vec x) { return below(limit, square(x)); });
      if (edge_count_ == 2) continue;
      edges(kMiddle)[i] = middle =
          locate(x_, size, middle, [&](Vec x) { return at_most(splat(a), x); });
    }
  }

  // Also sets each fringe, [low_, high_).
  Index group_end(Index first) {
    const double squared = squared_radii_[first];
    const double last = at_[first] + kMostSpan * __builtin_sqrt(squared) / job_.scale[0];
    for (int e = 0; e < edge_count_; ++e) low_[e] = high_[e] = edges(e)[first];
    smallest_ = largest_ = squared;
    Index end = first + 1;
    for (; end < lesser(count_, first + kMostQueries) && at_[end] <= last; ++end) {
      const double smallest = lesser(smallest_, squared_radii_[end]);
      const double largest = greater(largest_, squared_radii_[end]);
      bool fits = largest <= 1.25 * smallest;
      for (int e = 0; e < edge_count_; ++e) {
        const Index edge = edges(e)[end];
        fits &= greater(high_[e], edge) - lesser(low_[e], edge) <= kMostFringe;
      }
      if (!fits) break;
      smallest_ = smallest, largest_ = largest;
      for (int e = 0; e < edge_count_; ++e) {
        low_[e] = lesser<Index>(low_[e], edges(e)[end]),
        high_[e] = greater<Index>(high_[e], edges(e)[end]);
      }
    }
    return end;
  }

  bool worthwhile(Index first, Index end) const {
    const Index core = low_[kRight] - high_[kLeft];
    if (!(smallest_ > 1e-300 && largest_ < 1e300) || core <= 0) return false;
    // Rounding can stretch a group whose radius is a few ulps.
    if (edge_count_ == 3 && (low_[kMiddle] < high_[kLeft] || high_[kMiddle] > low_[kRight]))
      return false;
    return job_.request.route != kCheapest || core * lesser<Index>(end - first, 16) >= 512;
  }

  // Sets powers_[k] to value x t^power for the points [first, first + kLanes) within [low, high).
  template <bool kAdd>
  PYSMOOTH_INLINE void raise(const double* x, const double* values, Lanes lanes) {
    const Vec t = select(lanes, (load(x) - centre_) * unit_, Vec{});
    Vec* out = powers_.data();
    for (int c = 0; c < job_.columns; ++c) {
      Vec power = select(lanes, load(values + c * kFan), Vec{});
      for (int k = powers_of(c); k > 0; --k, ++out, power *= t) *out = kAdd ? *out + power : power;
    }
  }
  template <bool kAdd>
  PYSMOOTH_INLINE void raise_points(Index first, Index low, Index high) {
    const Lanes lanes = first_lanes(high - first) & ~first_lanes(greater<Index>(low - first, 0));
    raise<kAdd>(x_ + first, job_.sorted->block(first / kFan) + first % kFan, lanes);
  }

  // Adds the points [low, high), which lie in the given family, to powers_.
  void add_range(int level, Index low, Index high) {
    if (level < job_.proxies->first_level) {
      for (Index i = low / kLanes * kLanes; i < high; i += kLanes) raise_points<true>(i, low, high);
      return;
    }
    const Index span = points_per_node(level);
    for (Index node = low >> 3 * (level + 1); node * span < high; ++node) {
      const Index begin = greater(low, node * span), end = lesser(high, (node + 1) * span);
      const bool whole = begin == node * span && (end - begin == span || end == tree_.size);
      const Blocks proxy = whole ? job_.proxies->of(level, node).blocks : Blocks{};
      if (!proxy.count) add_range(level - 1, begin, end);
      for (Index i = 0; i < proxy.count * kFan; i += kLanes) {
        raise<true>(proxy.coordinates + i, proxy.values + i / kFan * job_.columns * kFan + i % kFan,
                    kAllLanes);
      }
    }
  }

  double* table_row(int edge, Index point) const {
    return tables_.data() +
           (edge * (kMostFringe + 3 * kLanes) + point - low_[edge] + kLanes) * width_;
  }

  // Row p of a table is the sum over [from, to) and the fringe's points between that core and p.
  void fill_table(int edge, Index from, Index to) {
    for (Index k = 0; k < width_; ++k) powers_[k] = Vec{};
    if (from < to) add_range(tree_.levels - 1, from, to);
    const Index low = low_[edge], high = high_[edge], begin = low / kLanes * kLanes;
    const Index steps = ceil_div(high - begin, kLanes);
    const bool backward = edge == kLeft;
    double* start = table_row(edge, backward ? begin + steps * kLanes : begin);
    for (Index k = 0; k < width_; ++k) start[k] = sum_lanes(powers_[k]);
    // The core joins each row on its own, so that it does not swamp the running sum's digits.
    Vec* running = powers_.data() + width_;
    for (Index k = 0; k < width_ / kLanes; ++k) running[k] = Vec{};
    for (Index step = 0; step < steps; ++step) {
      const Index first = begin + (backward ? steps - 1 - step : step) * kLanes;
      raise_points<false>(first, low, high);
      for (Index k = 0; k < width_; k += kLanes) {
        Vec rows[kLanes];
        for (int i = 0; i < kLanes; ++i) rows[i] = powers_[k + i];
        transpose(rows);
        const Vec core = load(start + k);
        Vec sum = running[k / kLanes];
        double* out = table_row(edge, first + !backward) + k;
        if (backward) {
          for (int i = kLanes - 1; i >= 0; --i) store(out + i * width_, core + (sum += rows[i]));
        } else {
          for (int i = 0; i < kLanes; ++i) store(out + i * width_, core + (sum += rows[i]));
        }
        running[k / kLanes] = sum;
      }
    }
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
    tables_.grow(edge_count_ * (kMostFringe + 3 * kLanes) * width_);
    radius_ = __builtin_sqrt(smallest_);
    centre_ = at_[first] / 2 + at_[end - 1] / 2, unit_ = job_.scale[0] / radius_;
    const Index split = edge_count_ == 3 ? low_[kMiddle] : high_[kLeft];
    fill_table(kLeft, high_[kLeft], split);
    fill_table(kRight, split, low_[kRight]);
    if (edge_count_ == 3) fill_table(kMiddle, 0, 0);

    // No term of a shifted sum exceeds reach^power, and the kernel's coefficients add to
    // 2^exponent.
    const double span = (at_[end - 1] - at_[first]) * unit_;
    const double reach = __builtin_sqrt(largest_ / smallest_) + span;
    double growth = 1;
    for (int k = 0; k < kernel_.power; ++k) growth *= reach;
    double error = kRounding / 2;
    for (int k = 0; k < kernel_.exponent; ++k) error *= 1 + growth;
    sums_.growth = reach * radius_;
    const Index quarter = (low_[kRight] - high_[kLeft]) / 4;
    const Index inner_low = high_[kLeft] + quarter, inner_high = low_[kRight] - quarter;
    const double farthest =
        greater(at_[end - 1] - x_[inner_low], x_[inner_high - 1] - at_[first]) * job_.scale[0];
    const double least = Profile(kernel_, splat(smallest_))(splat(farthest * farthest))[0];
    for (int c = 0; c < job_.columns; ++c) {
      sums_.error[c] = error * magnitude(c, low_[kLeft] / kFan, ceil_div(high_[kRight], kFan));
      sums_.floor[c] = least * magnitude(c, ceil_div(inner_low, kFan), inner_high / kFan);
    }
  }

  void sum_tile(const Tile& tile, Index first, Index end) {
    // Sums over the window, and over its right half less its left.
    Vec *const whole = powers_.data(), *const halves = whole + width_;
    const bool sided = edge_count_ == 3;
    for (Index k = 0; k < width_; k += kLanes) {
      Vec sum[kLanes], difference[kLanes];
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        const Index i = lesser(first + lane, end - 1);
        const Vec left = load(table_row(kLeft, edges(kLeft)[i]) + k);
        const Vec right = load(table_row(kRight, edges(kRight)[i]) + k);
        sum[lane] = left + right;
        difference[lane] =
            sided ? right - left - 2 * load(table_row(kMiddle, edges(kMiddle)[i]) + k) : Vec{};
      }
      transpose(sum);
      for (int i = 0; i < kLanes; ++i) whole[k + i] = sum[i];
      if (!sided) continue;
      transpose(difference);
      for (int i = 0; i < kLanes; ++i) halves[k + i] = difference[i];
    }
    const Vec shift = select(tile.lanes, (centre_ - load(at_ + first)) * unit_, Vec{});
    const Vec ratio = smallest_ / tile.squared_radius;
    const Vec step = kernel_.power == 2   ? ratio
                     : kernel_.power == 3 ? ratio * sqrt(ratio)
                                          : sqrt(ratio);
    for (int c = 0, start = 0; c < job_.columns; start += powers_of(c++)) {
      const int count = powers_of(c), degree = job_.degree(c);
      for (Vec* sums = whole + start; sums <= (sided ? halves : whole) + start; sums += width_) {
        for (int pass = 1; pass < count; ++pass) {
          Vec before = sums[pass - 1];
          for (int k = pass; k < count; ++k) {
            const Vec here = sums[k];
            sums[k] = fma(shift, before, here), before = here;
          }
        }
      }
      Vec* moments = &sums_.moments[job_.offset(c)];
      for (int k = 0; k <= degree; ++k) moments[k] = whole[start + k];
      Vec coefficient = splat(1);
      for (int j = 1; j <= kernel_.exponent; ++j) {
        coefficient *= step * (-(kernel_.exponent - j + 1.0) / j);
        const Vec* sums = (kernel_.power * j % 2 ? halves : whole) + start + kernel_.power * j;
        for (int k = 0; k <= degree; ++k) moments[k] = fma(coefficient, sums[k], moments[k]);
      }
      double power = 1;
      for (int k = 1; k <= degree; ++k) moments[k] *= power *= radius_;
    }
  }

  const Job& job_;
  const Tree &order_, &tree_;
  const Kernel kernel_;
  const double *const x_, *const at_;
  const Index begin_, count_;
  const int edge_count_;
  // Power sums in a row of a table, and the room that they take.
  const Index terms_, width_;
  Buffer<double> squared_radii_, tables_;
  Buffer<Row> edges_;
  Buffer<Vec> powers_;
  TreeRoute fallback_;
  Finisher finisher_;
  Sums sums_;

  // The current group. Its powers are of t = (x - centre_) * unit_, and its radii are squared.
  Index low_[kEdges], high_[kEdges];
  double smallest_, largest_, radius_, centre_, unit_;
};

}  // namespace

void sum_by_sliding(const Job& job, const Tree& order, Index begin, Index end) {
  Sliding(job, order, begin, end).run();
}

}  // namespace pysmooth::PYSMOOTH_ISA
