// A Gaussian is first cut off at the grid's `near` limit. The bound on what that drops grows with
// the largest value, so a query beside a huge one, or among zeros, is summed again out to `far`.
#include "grid/convolver.hpp"

#include "finish/normal_equations.hpp"
#include "finish/polynomials.hpp"
#include "grid/filter.hpp"
#include "sums/finisher.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Under a smaller total weight, products with the values may have underflowed.
constexpr double kLeastWeight = 1e-15;
// Floors are capped at this, so that one which has overflowed cannot certify any error.
constexpr double kLargestFloor = 1e300;

PYSMOOTH_INLINE Lanes pending(Vec results) { return at_most(splat(kPending), results); }

// Calls body(place, vector) along a line. The last vector is filled up with zeros.
template <class Body>
PYSMOOTH_INLINE void for_each_vector(const double* line, Index size, const Body& body) {
  Index i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, load(line + i));
  if (i < size) body(i, from_lanes([&](int lane) { return i + lane < size ? line[i + lane] : 0; }));
}

// The processor does not foresee the jump from one short line of an array to another.
PYSMOOTH_INLINE void fetch_ahead(const Patch& patch, Index line) {
  constexpr Index kAhead = 4;
  if (line + kAhead >= patch.region.lines()) return;
  for (Index i = 0; i < patch.region[kLastAxis].size(); i += 8)
    __builtin_prefetch(patch.line(0, line + kAhead) + i);
}

// Entries along a line of an array that will soon be needed. They may lie beyond its end.
struct Upcoming {
  PYSMOOTH_INLINE void fetch(Index i) const {
    __builtin_prefetch(reinterpret_cast<const void*>(first + i * stride), 0, 2);
  }

  std::uintptr_t first;
  Index stride;
};

// One cut-off of the sums.
struct Cut {
  Filter filters[kGridAxes];
  // A bound on the kernel weight that is dropped, and on the offsets that are not.
  double tail = 0, growth = 0;
};

// Away from the ends of an even axis, and without gaps, a fit is one convolution.
struct EquivalentKernel {
  // Indexed as the far filter's taps are.
  Buffer<double> taps;
  bool sound = false;
  // The kernel's total weight; the largest ratio of a near tap to the kernel's weight there; and a
  // bound on what the other taps add, for values of at most 1.
  double weight = 0, gain = 0, tail = 0;
};

class GridConvolver final : public Convolver {
 public:
  explicit GridConvolver(const Grid& grid);

  unsigned smooth(const Bundle& bundle, double largest, Patch& results) override;

 private:
  void place(Cut& cut, double limit);
  void read(const Bundle& bundle, double limit);
  void prepare(Index series);
  void find_peaks();
  void mark_empty();
  Stretch first_pass();
  Stretch inner_strips() const;
  void find_equivalent();
  void apply_equivalent(Stretch strips);
  void solve(Cut& cut, Stretch strips);
  template <class Along, class Across, class Target>
  void separate(int degree, const Along& along, const Across& across, const Target& target);
  void sum_moments(Cut& cut, const double* entries, int degree, Stretch strips, double* moments);
  void point_at_line(Cut& cut, Index line);
  void finish_means(const Cut& cut, Index line, Stretch strips);
  void finish_polynomials(const Cut& cut, Index line, Stretch strips, Finisher& finisher);

  PYSMOOTH_INLINE Index length() const { return slab_[kLastAxis].size(); }
  // Whether a Gaussian may have no value near enough to some query.
  PYSMOOTH_INLINE bool may_be_empty() const {
    return grid_.kernel.gaussian() && (!complete_ || grid_.side == kBefore);
  }
  // How far the slab starts into the region that was read.
  PYSMOOTH_INLINE Index lead(int axis) const {
    return slab_[axis].begin - input_.values.region[axis].begin;
  }
  // In `weights_` or `products_`: the entry of the slab's first position, on a line of the region.
  PYSMOOTH_INLINE double* entries(const Buffer<double>& buffer, Index line) const {
    return buffer.data() + line * entry_step_ + kStrip + lead(kLastAxis);
  }
  // The same on a line of the slab.
  PYSMOOTH_INLINE const double* own_products(Index line) const {
    const Index a = line / slab_[1].size() + lead(0), b = line % slab_[1].size() + lead(1);
    return entries(products_, a * input_.values.region[1].size() + b);
  }
  // From a position on a line of the slab. Entries that lie far apart are not worth fetching.
  PYSMOOTH_INLINE Upcoming upcoming(const Strided& array, Index line, Index position) const {
    const Index stride = array.strides[kLastAxis] == array.item_size ? array.item_size : 0;
    const Index a = slab_[0].begin + line / slab_[1].size(),
                b = slab_[1].begin + line % slab_[1].size();
    const Index offset = a * array.strides[0] + b * array.strides[1] + position * stride;
    return {reinterpret_cast<std::uintptr_t>(array.data) + offset, stride};
  }
  PYSMOOTH_INLINE static Lanes subnormal(Vec sizes) {
    return below(Vec{}, sizes) & below(sizes, splat(__DBL_MIN__));
  }
  PYSMOOTH_INLINE Vec largest_at(Index i) const {
    return has_peaks_ ? load(&peaks_[i]) : splat(largest_);
  }
  PYSMOOTH_INLINE void note_doubt(Index i, Lanes lanes) {
    if (i >= length() || !(lanes & first_lanes(length() - i))) return;
    doubtful_.begin = lesser(doubtful_.begin, i / kStrip * kStrip);
    doubtful_.end = greater(doubtful_.end, whole_strips(i + 1));
  }

  const Grid& grid_;
  const MomentLayout& layout_;
  const bool has_peaks_;
  // [monomial][axis].
  Buffer<int> powers_;
  Cut near_, far_;
  EquivalentKernel equivalent_;

  // The present slab, and its results for the present series, whose lines lie `step_` apart.
  Region slab_;
  double* results_ = nullptr;
  Index step_ = 0;
  // Whether `results_` tells which are pending. Otherwise all are.
  bool marked_ = false;
  // The strips that hold pending results, on any line.
  Stretch doubtful_;

  const Bundle* bundle_ = nullptr;
  PatchPair input_;
  // The present series, with zeros in its gaps and around its lines.
  Buffer<double> weights_, products_;
  Index entry_step_ = 0;
  // Whether its weights are all 1.
  bool complete_ = false;
  // Bounds on the size of its values: of all, and of those up to each query.
  double largest_ = 0;
  Buffer<double> peaks_;

  // What the passes along the last axis and the one before it give, and the moments.
  Buffer<double> lines_, planes_, weight_moments_, value_moments_;
  // On the present line, each moment is an array times a factor.
  Buffer<const double*> sources_;
  Buffer<double> factors_;
  Moments moments_;
  Buffer<std::int8_t> degrees_;
};

GridConvolver::GridConvolver(const Grid& grid)
    : grid_(grid),
      layout_(grid.design.layout),
      has_peaks_(grid.kernel.gaussian() && grid.side != kBothSides),
      powers_(layout_.first_count * kGridAxes, 0),
      sources_(layout_.count),
      factors_(layout_.count),
      moments_(layout_) {
  for (Index m = 0; m < layout_.first_count; ++m) {
    for (int j = 0; j < grid.dim; ++j)
      powers_[m * kGridAxes + grid.first_axis() + j] = layout_.monomials.exponent(m, j);
  }
  moments_.compact = !grid.kernel.gaussian();
  near_.growth = __builtin_sqrt(grid.near), far_.growth = __builtin_sqrt(grid.far);
}

unsigned GridConvolver::smooth(const Bundle& bundle, double largest, Patch& results) {
  bundle_ = &bundle, slab_ = results.region, step_ = results.line_step;
  place(near_, grid_.near);
  near_.tail = grid_.tail(slab_);
  // On one axis the far entries are few, and reading them gives the bound on their size.
  read(bundle, grid_.dim == 1 ? grid_.far : grid_.near);
  unsigned unfinished = 0;
  for (Index series = 0; series < bundle.count; ++series) {
    results_ = results.line(series, 0), largest_ = largest;
    prepare(series);
    Stretch left = first_pass();
    if (left.size() > 0 && grid_.kernel.gaussian() && !grid_.rough) {
      if (grid_.dim > 1) read(bundle, grid_.far), prepare(series);
      place(far_, grid_.far);
      doubtful_ = {length(), 0};
      solve(far_, left);
      left = doubtful_;
    }
    unfinished |= unsigned{left.size() > 0} << series;
  }
  return unfinished;
}

void GridConvolver::place(Cut& cut, double limit) {
  for (int j = grid_.first_axis(); j < kGridAxes; ++j)
    cut.filters[j].place(grid_, j, slab_[j], limit);
}

void GridConvolver::read(const Bundle& bundle, double limit) {
  input_.read(grid_, bundle, grid_.around(slab_, limit));
  entry_step_ = whole_strips(input_.values.region[kLastAxis].size()) + 2 * kStrip + 8;
  reserve(weights_, input_.values.region.lines() * entry_step_);
  reserve(products_, input_.values.region.lines() * entry_step_);
}

void GridConvolver::prepare(Index series) {
  const Patch& values = input_.values;
  const Index size = values.region[kLastAxis].size(), lines = values.region.lines();
  const bool weighted = input_.weights.count;
  const auto pad = [&](double* entries) {
    for (Index i = 0; i < kStrip; i += kLanes)
      store(entries - kStrip + i, Vec{}), store(entries + size + i, Vec{});
  };
  Vec largest{};
  Mask gaps{};
  for (Index line = 0; line < lines; ++line) {
    double* const products = &products_[line * entry_step_ + kStrip];
    fetch_ahead(values, line);
    for_each_vector(values.line(series, line), size, [&](Index i, Vec value) PYSMOOTH_INLINED {
      largest = max(abs(value), largest), gaps |= value != value;
      store(products + i, value);
    });
    pad(products);
  }
  largest_ = greater(largest_, max_lanes(largest));
  if (largest_ == kInfinity) refuse_infinity();
  complete_ = !weighted && !lanes_of(gaps);
  for (Index line = 0; (!complete_ || may_be_empty()) && line < lines; ++line) {
    const double* const given = weighted ? input_.weights.line(series, line) : nullptr;
    double* const weights = &weights_[line * entry_step_ + kStrip];
    double* const products = &products_[line * entry_step_ + kStrip];
    for (Index i = 0; i < size; i += kLanes) {
      const Vec value = load(products + i), weight = given ? load(given + i) : splat(1);
      const Mask present = (value == value) & (weight > 0);
      store(weights + i, (Vec)((Mask)weight & present));
      store(products + i, (Vec)((Mask)(weight * value) & present));
    }
    pad(weights), pad(products);
  }
  if (has_peaks_) find_peaks();
}

// Bounds the size of the values up to each query, so that no choice at a query depends on a later
// value.
void GridConvolver::find_peaks() {
  const double* const products = entries(products_, 0);
  double* const peaks = reserve(peaks_, whole_strips(length()));
  double peak = 0;
  for (Index i = -lead(kLastAxis); i < whole_strips(length()); ++i) {
    peak = greater(peak, __builtin_fabs(products[i]));
    if (i >= 0) peaks[i] = peak;
  }
}

// Makes the passes along the axes, from the last to the first, for each monomial up to a degree.
// `target` gives the place of a monomial's results, from its power along each axis.
template <class Along, class Across, class Target>
void GridConvolver::separate(int degree, const Along& along, const Across& across,
                             const Target& target) {
  const Region& region = input_.values.region;
  const int dim = grid_.dim;
  const Index height = slab_[1].size();
  if (dim > 1) reserve(lines_, region.lines() * step_);
  if (dim > 2) reserve(planes_, region[0].size() * height * step_);
  for (int r = 0; r <= degree; ++r) {
    double* const lines = dim == 1 ? target(0, 0, r) : lines_.data();
    for (Index line = 0; line < region.lines(); ++line) along(r, line, lines + line * step_);
    for (int q = 0; dim > 1 && q + r <= degree; ++q) {
      checkpoint();
      double* const planes = dim == 2 ? target(0, q, r) : planes_.data();
      for (Index a = 0; a < region[0].size(); ++a) {
        across(1, q, lines + (a * region[1].size() + lead(1)) * step_, step_,
               planes + a * height * step_);
      }
      for (int p = 0; dim > 2 && p + q + r <= degree; ++p) {
        for (Index b = 0; b < height; ++b) {
          across(0, p, planes + (lead(0) * height + b) * step_, height * step_,
                 target(p, q, r) + b * step_);
        }
      }
    }
  }
}

// Starts the results: NaN where a Gaussian has no value near enough, and pending elsewhere.
void GridConvolver::mark_empty() {
  const bool measured = may_be_empty();
  if (measured) {
    const Filter* const filters = near_.filters;
    separate(
        0,
        [&](int, Index line, double* out) {
          filters[kLastAxis].nearest_along(entries(weights_, line), out);
        },
        [&](int axis, int, const double* in, Index step, double* out) {
          filters[axis].nearest_across(in, step, length(), out);
        },
        [&](int, int, int) { return results_; });
  }
  const Index size = length(), step = step_;
  const Vec filling = splat(grid_.filling);
  for (double *line = results_, *end = line + slab_.lines() * step; line < end; line += step) {
    for (Index i = 0; i < size; i += kLanes) {
      const Lanes filled = measured ? at_most(load(line + i), filling) : kAllLanes;
      store(line + i, select(filled, splat(kPending), splat(kNaN)));
    }
  }
}

// Returns the strips that are left.
Stretch GridConvolver::first_pass() {
  // Means write every result, so they need no marks.
  marked_ = may_be_empty() || grid_.design.degree > 0;
  if (marked_) mark_empty();
  doubtful_ = {length(), 0};
  const Index end = whole_strips(length());
  Stretch inner = inner_strips();
  if (inner.size() > 0 && !equivalent_.taps.size()) find_equivalent();
  if (inner.size() <= 0 || !equivalent_.sound) inner = {end, end};
  solve(near_, {0, inner.begin});
  if (inner.size() > 0) apply_equivalent(inner);
  solve(near_, {inner.end, end});
  marked_ = true;
  return doubtful_;
}

// The strips whose queries have all their near neighbours.
Stretch GridConvolver::inner_strips() const {
  const GridAxis& axis = grid_.axes[kLastAxis];
  if (grid_.dim > 1 || !axis.even() || !complete_ || grid_.side != kBothSides || grid_.flat())
    return {0, 0};
  const Index margin = axis.period > 0 ? 0 : axis.steps_within(grid_.near);
  const Index first = slab_[kLastAxis].begin, room = axis.size - margin - first;
  return {whole_strips(greater<Index>(margin - first, 0)),
          room >= length() ? whole_strips(length()) : room / kStrip * kStrip};
}

// Where the axis ends among the far taps, a fit is as if the points beyond lay on its polynomial.
// So the bound on the tail allows for values as large as that polynomial can be.
void GridConvolver::find_equivalent() {
  place(far_, grid_.far);
  const Filter& filter = far_.filters[kLastAxis];
  const Index reach = filter.left, near_reach = near_.filters[kLastAxis].left;
  const int size = grid_.design.size;
  const Buffer<Vec> scratch(layout_.first_count + size + NormalEquations<0>::space(size));
  Vec *const sums = scratch.data(), *const z = sums + layout_.first_count;
  double sizes[kMostDegree + 1] = {};
  for (int power = 0; power < layout_.first_count; ++power) {
    const double* const taps = filter.taps(power);
    for (Index k = reach; k > 0; --k) sizes[power] += 2 * taps[k];
    sizes[power] += taps[0];
    sums[power] = splat(power % 2 ? 0 : sizes[power]);
  }
  bool sound = true;
  const NormalEquations<0> equations(grid_.design, sums, z + size,
                                     [&](int, Vec pivot, Vec squares) {
                                       sound &= pivot[0] > 1e-4 * squares[0];
                                       return kAllLanes;
                                     });
  const auto solve_for = [&](int term) {
    for (int s = 0; s < size; ++s) z[s] = splat(s == term);
    equations.solve(z);
  };
  double coefficient_bounds[kMostDegree + 1] = {};
  for (int term = 0; term < size; ++term) {
    solve_for(term);
    for (int s = 0; s < size; ++s) coefficient_bounds[term] += __builtin_fabs(z[s][0]) * sizes[s];
  }
  solve_for(grid_.order);

  EquivalentKernel& found = equivalent_;
  found.taps = Buffer<double>(2 * reach + 1), found.weight = sizes[0];
  // Errors are measured in units of the bandwidth, and results in units of x.
  double to_bandwidths = 1, to_x = 1, magnified = 0;
  for (int k = 0; k < grid_.order; ++k) {
    to_bandwidths *= __builtin_sqrt(grid_.squared_radius), to_x *= grid_.axes[kLastAxis].scale;
  }
  for (Index k = -reach; k <= reach; ++k) {
    const double weight = filter.taps(0)[k];
    double tap = 0, parts = 0, largest = 1;
    for (int s = 0; weight > 0 && s < size; ++s) {
      const double part = z[s][0] * filter.taps(s)[k];
      tap += part, parts += __builtin_fabs(part);
      largest += coefficient_bounds[s] * __builtin_fabs(filter.taps(s)[k] / weight);
    }
    found.taps[reach + k] = tap * to_x;
    if (k < -near_reach || k > near_reach) {
      found.tail += parts * to_bandwidths * largest;
    } else if (weight > 0) {
      found.gain = greater(found.gain, __builtin_fabs(tap * to_x) / weight);
      magnified = greater(magnified, parts * to_bandwidths / weight);
    }
  }
  found.sound = sound && kRounding * magnified * found.weight < kTolerance / 2 && found.gain > 0 &&
                found.gain < kInfinity;
}

void GridConvolver::apply_equivalent(Stretch strips) {
  const double* const values = entries(products_, 0);
  double* const results = results_;
  near_.filters[kLastAxis].convolve(&equivalent_.taps[equivalent_.taps.size() / 2], values, strips,
                                    results);
  // The sum of K |value| is at least the query's own value, and at least its result over the gain.
  const Vec least_floor = splat(equivalent_.tail * equivalent_.weight / kTolerance * largest_);
  const Vec inverse_gain = splat(1 / equivalent_.gain);
  for (Index i = strips.begin; i < strips.end; i += kLanes) {
    const Vec result = load(results + i);
    const Lanes sound =
        below(abs(result), splat(kInfinity)) &
        at_most(least_floor, max(abs(result) * inverse_gain, abs(load(values + i))));
    if (sound == kAllLanes) continue;
    store(results + i, select(sound, result, splat(kPending)));
    note_doubt(i, ~sound);
  }
}

void GridConvolver::sum_moments(Cut& cut, const double* first, int degree, Stretch strips,
                                double* moments) {
  separate(
      degree,
      [&](int power, Index line, double* out) {
        cut.filters[kLastAxis].along(power, first + line * entry_step_, strips, out);
      },
      [&](int axis, int power, const double* in, Index step, double* out) {
        cut.filters[axis].across(power, in + strips.begin, step, strips.size(), out + strips.begin);
      },
      [&](int p, int q, int r) {
        const int* powers = powers_.data();
        while (powers[0] != p || powers[1] != q || powers[2] != r) powers += kGridAxes;
        return moments + (powers - powers_.data()) / kGridAxes * slab_.lines() * step_;
      });
}

// Writes the pending results in some strips of every line, as far as it can certify them.
void GridConvolver::solve(Cut& cut, Stretch strips) {
  if (strips.size() <= 0) return;
  const int degree = grid_.design.degree;
  if (grid_.rough && degree > 0) return note_doubt(strips.begin, kAllLanes);
  const Index size = slab_.lines() * step_;
  sum_moments(cut, entries(products_, 0), degree, strips,
              reserve(value_moments_, layout_.other_count * size));
  if (!complete_) {
    sum_moments(cut, entries(weights_, 0), 2 * degree, strips,
                reserve(weight_moments_, layout_.first_count * size));
  }
  strips.end = lesser(strips.end, length());
  if (degree == 0) {
    for (Index line = 0; line < slab_.lines(); ++line)
      point_at_line(cut, line), finish_means(cut, line, strips);
    return;
  }
  const double ones[] = {1, 1};
  double scale[kGridAxes];
  for (int j = 0; j < grid_.dim; ++j) scale[j] = grid_.axes[grid_.first_axis() + j].scale;
  degrees_.grow(size);
  const PolynomialOutput output(grid_.design, scale, ones,
                                {grid_.order, results_, degrees_.data()});
  const OwnFinisher finisher(output);
  for (Index line = 0; line < slab_.lines(); ++line) {
    if (line % 64 == 63) checkpoint();
    point_at_line(cut, line), finish_polynomials(cut, line, strips, *finisher.operator->());
  }
}

// Without gaps, a moment of the weights is a product of sums along each axis.
void GridConvolver::point_at_line(Cut& cut, Index line) {
  const Index places[] = {line / slab_[1].size(), line % slab_[1].size()};
  for (Index m = 0; m < layout_.count; ++m) {
    factors_[m] = 1;
    if (m >= layout_.first_count) {
      sources_[m] = &value_moments_[((m - layout_.first_count) * slab_.lines() + line) * step_];
    } else if (!complete_) {
      sources_[m] = &weight_moments_[(m * slab_.lines() + line) * step_];
    } else {
      const int* const powers = &powers_[m * kGridAxes];
      sources_[m] = cut.filters[kLastAxis].of_ones(powers[kLastAxis]);
      for (int j = grid_.first_axis(); j < kLastAxis; ++j)
        factors_[m] *= cut.filters[j].of_ones(powers[j])[places[j]];
    }
  }
}

// A mean needs no solve, and the rounding of its two sums is far within the promised accuracy.
void GridConvolver::finish_means(const Cut& cut, Index line, Stretch strips) {
  const double *const weights = sources_[0], *const sums = sources_[1];
  const double* const own = own_products(line);
  const double factor = factors_[0], tail = cut.tail / kTolerance;
  const Lanes compact = moments_.compact ? kAllLanes : 0;
  double* const results = results_ + line * step_;
  // The divisions leave time to fetch the results' place in the array, and the next slab's values.
  const Upcoming target = upcoming(bundle_->results, line, slab_[kLastAxis].begin);
  const Upcoming next = upcoming(bundle_->values, line, input_.values.region[kLastAxis].end);
  const bool marked = marked_;
  for (Index i = strips.begin; i < strips.end; i += kLanes) {
    target.fetch(i), next.fetch(i);
    const Vec weight = load(weights + i) * factor, sum = load(sums + i), mean = sum / weight;
    Lanes sound = lanes_of((abs(mean) < kInfinity) & (weight > kLeastWeight));
    const Vec size = max(abs(sum), abs(load(own + i)));
    sound &= ~subnormal(size);
    if (tail > 0) sound &= at_most(tail * (largest_at(i) + abs(mean)), size);
    const Vec before = marked ? load(results + i) : splat(kPending);
    const Lanes open = marked ? pending(before) : kAllLanes;
    if ((open & sound) == kAllLanes) {
      store(results + i, mean);
      continue;
    }
    // The mean of an empty window is 0 / 0.
    sound |= compact & at_most(weight, Vec{});
    store(results + i, select(open & sound, mean, before));
    note_doubt(i, open & ~sound);
  }
}

void GridConvolver::finish_polynomials(const Cut& cut, Index line, Stretch strips,
                                       Finisher& finisher) {
  const double* const own = own_products(line);
  const double* const results = results_ + line * step_;
  const Index first_count = layout_.first_count, count = layout_.count;
  Vec* const sums = moments_.sums.data();
  double shrinks[kMostDegree + 1] = {1};
  for (int k = 0; k < grid_.design.degree; ++k) shrinks[k + 1] = shrinks[k] / cut.growth;
  // The points that are dropped lie mostly within a bandwidth of the cut-off.
  moments_.growth = cut.growth + __builtin_sqrt(grid_.squared_radius);
  moments_.errors[0] = splat(cut.tail);
  Row rows[kLanes];
  for (Index i = strips.begin; i < strips.end; i += kLanes) {
    const Lanes open = pending(load(results + i)) & first_lanes(length() - i);
    if (!open) continue;
    for (Index m = 0; m < count; ++m) sums[m] = load(sources_[m] + i) * factors_[m];
    Vec floor = abs(load(own + i));
    for (Index m = first_count; m < count; ++m)
      floor = max(floor, abs(sums[m]) * shrinks[layout_.monomials.degree[m - first_count]]);
    moments_.floors[1] = min(floor, splat(kLargestFloor));
    moments_.errors[1] = cut.tail * largest_at(i);
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = line * step_ + i + lane;
    // The values are not scaled, so the solution could overflow, or the sums lose their digits.
    const Lanes extreme = below(1e280 * sums[0], floor) | subnormal(floor);
    const Lanes faint =
        open & (extreme | (below(Vec{}, sums[0]) & at_most(sums[0], splat(kLeastWeight))));
    const Tile queries{rows, open, 0, splat(grid_.squared_radius)};
    note_doubt(i, faint | finisher.certify(queries, open & ~faint, moments_));
  }
}

}  // namespace

Convolver* new_convolver(const Grid& grid) { return new GridConvolver(grid); }

double largest_size(const Patch& patch) {
  const Index size = patch.region[kLastAxis].size();
  Vec largest{};
  for (Index line = 0; line < patch.region.lines(); ++line) {
    fetch_ahead(patch, line);
    for_each_vector(patch.line(0, line), size,
                    [&](Index, Vec value) PYSMOOTH_INLINED { largest = max(abs(value), largest); });
  }
  return max_lanes(largest);
}

}  // namespace pysmooth::PYSMOOTH_ISA
