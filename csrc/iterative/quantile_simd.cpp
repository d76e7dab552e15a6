// Portnoy and Koenker's preprocessing: only rows near a guessed fit can change sides. The simplex
// method gets those rows, and the others as two sums. Their sides are verified afterwards.
#include "iterative/quantile.hpp"

#include "collect/collector.hpp"
#include "iterative/simplex.hpp"
#include "iterative/sweep.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A row with less than this share of the window's weight counts as none.
constexpr double kFaintest = 0x1p-50;
// A residual's `parts` is the sum of the sizes of its summands. To break ties in y, it is jittered
// by up to kJitter of that. A row may lie on the wrong side by up to kSlack of it.
constexpr double kJitter = 0x1p-46, kSlack = 0x1p-38;
// Residuals whose parts are all 0 are moved by up to this.
constexpr double kLeastJitter = 1e-200;
// The simplex method gets at least kLeastRows rows for each term. A band's width is estimated from
// at least kProbes rows.
constexpr Index kLeastRows = 24, kProbes = 128;
// How often it may start again from all the rows.
constexpr int kMostAttempts = 8;
// The step for a sparsity goes at most this share of the way from the level to 0 or 1.
constexpr double kFarthestShare = 0.9;
// A sweep is worth starting only for at least this many queries.
constexpr Index kLeastSwept = 4;

// Pseudo-random numbers in (-1, 1), without a pattern that a polynomial could follow.
PYSMOOTH_INLINE Vec scatter_of(Vec numbers) {
  const Vec once = numbers * 0.6180339887498949, part = once - (once + kRounder - kRounder);
  const Vec twice = (part + 2) * part * 7919.37;
  return 1.99 * (twice - (twice + kRounder - kRounder)) + 1e-3;
}

class Minimiser {
 public:
  Minimiser(const QuantilePass& pass, const Parts& parts)
      : pass_(pass),
        job_(*parts.list[0].job),
        collector_(pass, parts),
        window_(collector_.window),
        simplex_(pass.design.size),
        sweep_(window_),
        terms_(pass.design.size),
        beta_(pass.design.size),
        scratch_(2 * pass.design.size),
        magnitudes_(pass.design.size),
        shares_(pass.count, 0.125) {}

  void serve(const Tree& order, Index begin, Index end) {
    // Exponential backoff: each sweep that fails early doubles the wait before the next.
    for (Index next = begin, resume = begin, wait = 1; next < end;) {
      const Index first = next / kLanes * kLanes;
      const Tile tile = start_tile(job_, &order.rows[first], end - first);
      const Index ahead = next < resume ? 0 : count_ahead(order, next, end);
      const Lanes from_next = tile.lanes >> (next - first) << (next - first);
      const Lanes lanes = ahead < kLeastSwept ? from_next : 1u << (next - first);
      Index swept = 0;
      collector_.for_each(tile, lanes, order, first, {.faintest = kFaintest}, [&](int lane) {
        answer(tile.rows[lane]);
        if (ahead >= kLeastSwept) swept = sweep(order, next, ahead);
      });
      count_served(kDirect, count_lanes(lanes)), count_served(kSliding, swept);
      next += count_lanes(lanes) + swept;
      if (ahead < kLeastSwept) continue;
      wait = swept < kLeastSwept ? 2 * wait : 1, resume = next + wait - 1;
    }
  }

 private:
  struct Residual {
    Vec value, parts;
  };

  Index count_ahead(const Tree& order, Index from, Index end) const;
  Index sweep(const Tree& order, Index from, Index count);
  void answer(Index query);
  void prepare();
  bool minimise(double level, double& share);
  void find_residuals(int attempt);
  double band_of(double share) const;
  Index screen(double band);
  bool verify(Index chosen);
  QuantileError find_error(double level);
  double residual_at(double level);

  // The intercept is subtracted first, so that an offset in y does not count among the parts.
  PYSMOOTH_INLINE Residual residual(Index i) const {
    const Vec rest = load(window_.values[2] + i) - beta_[0];
    Residual found{rest, abs(rest)};
    for (int k = 1; k < count_; ++k) {
      const Vec part = beta_[terms_[k]] * load(window_.terms[terms_[k]] + i);
      found.value -= part, found.parts += abs(part);
    }
    return found;
  }
  PYSMOOTH_INLINE double* residuals() const { return columns_[0]; }
  // How far a change of the coefficients can move the fit at each row.
  PYSMOOTH_INLINE double* levers() const { return columns_[1]; }

  const QuantilePass& pass_;
  const Job& job_;
  Collector collector_;
  Window& window_;
  Simplex simplex_;
  Sweep sweep_;
  // The terms that are kept.
  Buffer<int> terms_;
  int count_ = 0;
  Buffer<double> beta_, scratch_, magnitudes_;
  // For each level: the share of the rows that its last band held.
  Buffer<double> shares_;
  Columns columns_;
  Buffer<Row> chosen_, on_fit_;
  Index on_fit_count_ = 0;
};

// How many of the queries after this one a sweep from it could answer.
Index Minimiser::count_ahead(const Tree& order, Index from, Index end) const {
  const Windows& windows = job_.windows;
  if (job_.dim != 1 || !windows.kernel.gaussian() || pass_.errors || pass_.left_out ||
      job_.route > kSliding) {
    return 0;
  }
  const double squared_radius = windows.squared_radius_of(order.rows[from]);
  const double farthest = Sweep::kFarthest * __builtin_sqrt(squared_radius);
  Index next = from + 1;
  while (next < end && windows.squared_radius_of(order.rows[next]) == squared_radius &&
         (order.coordinate(next, 0) - order.coordinate(from, 0)) * job_.scale[0] <= farthest) {
    ++next;
  }
  return next - from - 1;
}

// Goes on from the query just answered to those after it, and returns how many it has answered.
Index Minimiser::sweep(const Tree& order, Index from, Index count) {
  const std::int8_t degree = pass_.degrees[order.rows[from]];
  if (degree < 0 || !sweep_.open()) return 0;
  for (Index l = 0; l < pass_.count && count > 0; ++l) {
    if (!window_.recall(beta_.data(), l)) return 0;
    find_residuals(0), sweep_.start(pass_.levels[l], beta_.data(), residuals());
    for (Index i = 1; i <= count; ++i) {
      const double shift = order.coordinate(from + i, 0) - order.coordinate(from, 0);
      const double value = sweep_.advance(shift * job_.scale[0]);
      pass_.results[order.rows[from + i] * pass_.count + l] = value;
      if (__builtin_isnan(value)) count = i - 1;
      if (i % 256 == 0) checkpoint();
    }
    sweep_.write_solution(beta_.data()), window_.remember(beta_.data(), l);
  }
  for (Index i = 1; i <= count; ++i) pass_.degrees[order.rows[from + i]] = degree;
  return count;
}

void Minimiser::answer(Index query) {
  double* const results = pass_.results + query * pass_.count;
  if (window_.size > 0) prepare();
  std::int8_t degree = window_.size > 0 ? window_.full_degree(pass_.design.size) : kEmptyWindow;
  for (Index l = 0; l < pass_.count; ++l) {
    const double level = pass_.levels[l];
    QuantileError* const error = pass_.errors ? pass_.errors + query * pass_.count + l : nullptr;
    results[l] = kNaN;
    if (error) *error = {kNaN, kNaN, {kNaN, kNaN}, kNaN};
    if (window_.size == 0) continue;
    if (!window_.recall(beta_.data(), l)) beta_.fill(0), shares_[l] = 1;
    if (!minimise(level, shares_[l])) {
      degree = kUnsolvedWindow, window_.forget(l);
      continue;
    }
    window_.remember(beta_.data(), l);
    results[l] = window_.at_query(beta_.data());
    if (error) *error = find_error(level);
  }
  pass_.degrees[query] = degree;
}

void Minimiser::prepare() {
  const double* const weights = window_.values[1];
  window_.cross(weights, pass_.design.size), window_.find_rank();
  columns_.resize(3, window_.padded);
  chosen_.grow(window_.padded + kLanes), on_fit_.grow(window_.padded + kLanes);
  for (Index i = 0; i < window_.padded; i += kLanes) store(levers() + i, splat(1));
  count_ = 1, terms_[0] = 0, magnitudes_[0] = window_.moments[0][0];
  for (int t = 1; t < pass_.design.size; ++t) {
    if (!window_.kept[t]) continue;
    Vec total{};
    for (Index i = 0; i < window_.padded; i += kLanes) {
      const Vec size = abs(load(window_.terms[t] + i));
      total = fma(size, load(weights + i), total), store(levers() + i, load(levers() + i) + size);
    }
    magnitudes_[count_] = sum_lanes(total), terms_[count_++] = t;
  }
}

// Computes the jittered residuals, and lists the rows that the polynomial passes through.
void Minimiser::find_residuals(int attempt) {
  Row* out = on_fit_.data();
  const double blur = 8 * kEpsilon * __builtin_fabs(beta_[0]);
  Vec numbers = lane_numbers() + (1.0 + 1009 * attempt);
  for (Index i = 0; i < window_.padded; i += kLanes, numbers += kLanes) {
    const auto [value, parts] = residual(i);
    const Vec moved =
        fma(scatter_of(numbers), fma(parts, splat(kJitter), splat(kLeastJitter)), value);
    store(residuals() + i, moved != 0 ? moved : splat(kLeastJitter));
    out = append_lanes(out, i,
                       at_most(abs(value), kJitter * parts + blur) & first_lanes(window_.size - i));
  }
  on_fit_count_ = out - on_fit_.data();
}

// The half-width of the band about the fit that holds about this share of the rows. A row's
// distance is its residual divided by its lever.
double Minimiser::band_of(double share) const {
  // The smallest few distances are kept in order. A small share needs more probes.
  constexpr int kMost = 32;
  double nearest[kMost + 1];
  const Index probes = lesser<Index>(window_.size, greater<Index>(kProbes, 12 / share));
  const int rank = lesser<Index>(kMost, share * probes + 1);
  for (int k = 0; k < rank; ++k) nearest[k] = kInfinity;
  for (Index p = 0, step = window_.size / probes; p < probes; ++p) {
    const double distance = __builtin_fabs(residuals()[p * step]) / levers()[p * step];
    int k = rank - 1;
    if (distance >= nearest[k]) continue;
    for (; k > 0 && nearest[k - 1] > distance; --k) nearest[k] = nearest[k - 1];
    nearest[k] = distance;
  }
  return nearest[rank - 1];
}

// Gives the simplex method the rows within the band, and returns their number.
Index Minimiser::screen(double band) {
  const double* const weights = window_.values[1];
  double* const outside = columns_[2];
  Row* out = chosen_.data();
  for (Index i = 0; i < window_.padded; i += kLanes) {
    const Mask inside = abs(load(residuals() + i)) <= band * load(levers() + i);
    store(outside + i, inside ? Vec{} : load(weights + i));
    out = append_lanes(out, i, lanes_of(inside) & first_lanes(window_.size - i));
  }
  const Index size = out - chosen_.data();
  simplex_.resize(count_, size);
  const auto copy = [&](const double* from, double* to) {
    for (Index c = 0; c < size; ++c) to[c] = from[chosen_[c]];
  };
  copy(weights, simplex_.weights()), copy(residuals(), simplex_.residuals());
  for (int k = 0; k < count_; ++k) {
    const double* const x = window_.terms[terms_[k]];
    if (k > 0) copy(x, simplex_.term(k));
    Vec over{}, under{};
    for (Index i = 0; size < window_.size && i < window_.padded; i += kLanes) {
      const Vec part = k ? load(outside + i) * load(x + i) : load(outside + i);
      const Mask positive = load(residuals() + i) > 0;
      over += positive ? part : Vec{}, under += positive ? Vec{} : part;
    }
    simplex_.above[k] = sum_lanes(over), simplex_.below[k] = sum_lanes(under);
    simplex_.query[k] = window_.query[terms_[k]], simplex_.magnitudes[k] = magnitudes_[k];
  }
  // The last query's basis is often this one's too. If many rows lie on the fit, as with ties, that
  // basis cannot be identified.
  for (Index f = 0, c = 0; on_fit_count_ <= 2 * count_ && f < on_fit_count_; ++f) {
    while (c < size && chosen_[c] < on_fit_[f]) ++c;
    if (c < size && chosen_[c] == on_fit_[f]) simplex_.adopt(c);
  }
  return size;
}

// Moves to the simplex method's vertex, and says whether each row lies on the side it assumed.
bool Minimiser::verify(Index chosen) {
  double *const values = scratch_.data(), *const found = values + count_;
  for (int k = 0; k < count_; ++k) values[k] = window_.values[2][chosen_[simplex_.basis[k]]];
  simplex_.interpolate(values, found);
  for (int k = 0; k < count_; ++k) beta_[terms_[k]] = found[k];
  for (Index c = 0; c < chosen; ++c) residuals()[chosen_[c]] = simplex_.residuals()[c];
  double blur = 8 * kEpsilon * __builtin_fabs(beta_[0]);
  for (int k = 1; k < count_; ++k) blur += kSlack * __builtin_fabs(found[k]);
  Lanes wrong = 0;
  for (Index i = 0; i < window_.padded; i += kLanes) {
    const auto [value, parts] = residual(i);
    const Vec side = load(residuals() + i);
    const Vec astray = side > 0 ? -value : side < 0 ? value : abs(value);
    wrong |= ~at_most(astray, kSlack * parts + blur) & first_lanes(window_.size - i);
  }
  return !wrong;
}

bool Minimiser::minimise(double level, double& share) {
  for (int t = 1; t < pass_.design.size; ++t) beta_[t] = window_.kept[t] ? beta_[t] : 0;
  share = greater(share, 1.0 * kLeastRows * count_ / window_.size);
  for (int attempt = 0, whole = 0; whole < kMostAttempts; ++attempt, share *= 3) {
    find_residuals(attempt);
    const Index chosen = screen(share < 0.25 ? band_of(share) : kInfinity);
    const bool complete = chosen == window_.size;
    whole += complete;
    if (simplex_.solve(level, complete) != Simplex::kSolved || !verify(chosen)) continue;
    share = lesser(share * 0.9, 0.2);
    return true;
  }
  return false;
}

// The weighted quantile of the residuals, without those that the fit has made 0.
double Minimiser::residual_at(double level) {
  simplex_.resize(1, window_.size);
  for (Index i = 0; i < window_.size; ++i) {
    simplex_.weights()[i] = window_.values[1][i], simplex_.residuals()[i] = residuals()[i];
  }
  simplex_.above[0] = simplex_.below[0] = 0;
  if (simplex_.solve(level, true) != Simplex::kSolved) return kNaN;
  const Index row = simplex_.basis[0];
  return residual(row / kLanes * kLanes).value[row % kLanes];
}

// As in Woodruff's interval, the residuals' quantiles convert the error of a share into one of y.
QuantileError Minimiser::find_error(double level) {
  const int size = pass_.design.size;
  double *const z = scratch_.data(), *const scores = columns_[2];
  const double* const weights = window_.values[1];
  for (int t = 0; t < size; ++t) z[t] = window_.query[t];
  window_.solve(size, z);
  const auto squares_of = [&](const auto& part) {
    for (Index i = 0; i < window_.padded; i += kLanes)
      store(scores + i, load(weights + i) * part(i));
    return window_.squares_by_row(scores);
  };
  const double rows = 1 / squares_of([&](Index) { return splat(1 / magnitudes_[0]); });
  const double squares = squares_of([&](Index i) { return window_.polynomial(z, size, i); });
  Sandwich found{level * (1 - level) * squares, kInfinity};
  if (pass_.rows->labels) {
    for (Index i = 0; i < window_.padded; i += kLanes) {
      const Vec side = load(residuals() + i), weight = load(weights + i);
      store(scores + i, side > 0 ? level * weight : side < 0 ? (level - 1) * weight : Vec{});
    }
    const Sandwich clustered = window_.sandwich(z, size, scores, weights);
    const double least = pass_.informative_weights ? 0 : found.variance;
    found = {greater(least, clustered.variance), clustered.freedom};
  }
  QuantileError error{__builtin_sqrt(found.variance), found.freedom, {}, rows};
  for (int side = 0; side < 2; ++side) {
    const double room = side ? 1 - level : level;
    const double step =
        lesser(pass_.critical * error.share, kFarthestShare * room) * (2 * side - 1);
    error.sparsities[side] = greater(0.0, residual_at(level + step) / step);
  }
  return error;
}

}  // namespace

void minimise_check_losses(const Pass& pass, const Parts& parts, const Tree& order, Index begin,
                           Index end) {
  Minimiser(static_cast<const QuantilePass&>(pass), parts).serve(order, begin, end);
}

}  // namespace pysmooth::PYSMOOTH_ISA
