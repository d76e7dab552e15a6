// Each window is first solved from proxies, and without its lightest points. If the solution shows
// that this was not accurate enough, the window is solved again from more of the points.
#include "collect/collector.hpp"
#include "iterative/families.hpp"
#include "iterative/newton.hpp"
#include "iterative/separation.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Shares of a window's sums below which a point is left out. kFaint serves the first attempt.
// kFaintest is part of the estimator's definition: a lighter row counts as having no weight.
constexpr double kFaint = 0x1p-64, kFaintest = 0x1p-120;
// An ordinary traversal stops at about kTail radii. kMostGrowth is the logarithm of the largest
// factor by which the fit may magnify the weight beyond that.
constexpr double kTail = 8.5, kMostGrowth = 10;
// How much the link may change from the middle of a proxy's node to its side. The logistic function
// has poles at +-i pi, so with this change 16 Chebyshev points have an error of 1e-13.
constexpr double kMostChange = 1;
// Sums over proxies are accurate to 1e-15. A pivot below this share of the weight would magnify
// that error too much.
constexpr double kLeastProxiedPivot = 1e-6;
// Limits on Newton's passes. A warm start from a neighbour's solution needs only a few. From a cold
// start, a fit that depends on the lightest rows needs one pass for each factor of e in their
// weight.
constexpr int kWarmPasses = 8, kColdPasses = 200;
// A gridded sample may have negative weights, so a fit that converges slowly there may never
// finish.
constexpr int kGriddedPasses = 20;
// After this many rounds, a window is solved from its actual points, without proxies.
constexpr int kMostRounds = 5;

class Maximiser {
 public:
  Maximiser(const LikelihoodPass& pass, const Parts& parts)
      : pass_(pass),
        job_(*parts.list[0].job),
        collector_(pass, parts),
        window_(collector_.window),
        newton_(window_, pass.family, pass.extra == LikelihoodPass::kRoughLeverage ? 2e-3 : 1e-6),
        gaussian_(job_.windows.kernel.gaussian()),
        z_(pass.design.size) {}
  ~Maximiser() { count_served(kProxies, proxied_), count_served(kDirect, direct_); }

  void serve(const Tile& tile, const Tree& order, Index first) {
    detail_ = enough_;
    for (Lanes lanes = tile.lanes, round = 0; lanes; ++round) {
      if (round == kMostRounds) detail_ = {.far = gaussian_};
      detail_.faintest = detail_.far ? kFaintest : gaussian_ ? kFaint : 0;
      needed_ = detail_;
      collector_.for_each(tile, lanes, order, first, detail_, [&](int lane) {
        if (answer(tile.rows[lane])) lanes &= ~(1u << lane);
      });
      detail_ = needed_;
    }
  }

 private:
  bool answer(Index query);
  bool find_maximum();
  bool is_accurate(double total_size);
  bool lower_to_unseparated(int& degree);
  void write(double* results);
  double variance(int count, const double* informations);
  void write_infinite(double link, double* results);

  PYSMOOTH_INLINE bool sees_all() const { return detail_.far || !gaussian_; }
  // These request more detail for the next round. Both return false, meaning "not answered yet".
  PYSMOOTH_INLINE bool ask_to_see_all() { return needed_.far = true, false; }
  PYSMOOTH_INLINE bool ask_for_narrower(double widest) {
    return needed_.widest = lesser(needed_.widest, widest), false;
  }

  const LikelihoodPass& pass_;
  const Job& job_;
  Collector collector_;
  Window& window_;
  Newton newton_;
  const bool gaussian_;
  // `detail_` is this round's, and `needed_` is what its windows request for the next. `enough_`
  // would have sufficed for the last window, and is the next tile's first try.
  Detail detail_, needed_, enough_{.widest = kInfinity};
  // The number of terms in use, and the window's sums of a and b.
  int count_ = 0;
  double a_ = 0, b_ = 0;
  Buffer<double> z_;
  Index proxied_ = 0, direct_ = 0;
};

bool Maximiser::answer(Index query) {
  double* const results = pass_.results + query * pass_.width;
  if (window_.size > 0) {
    window_.project(window_.values[1], 1, &a_), window_.project(window_.values[2], 1, &b_);
  }
  if (window_.size > 0 && a_ > 0 && b_ > 0) {
    if (!find_maximum()) return false;
    write(results), pass_.degrees[query] = window_.full_degree(count_);
  } else {
    if (collector_.widest > 0 && (a_ < 0 || b_ < 0)) return ask_for_narrower(0);
    for (Index i = 0; i < pass_.width; ++i) results[i] = kNaN;
    if (window_.size > 0) write_infinite(b_ > 0 ? kInfinity : -kInfinity, results);
    pass_.degrees[query] = window_.size > 0 ? 0 : kEmptyWindow;
  }
  ++(collector_.widest > 0 ? proxied_ : direct_);
  return true;
}

// On one axis, separation is found by counting sign changes. That saves the many passes that
// Newton's method takes to fail.
bool Maximiser::lower_to_unseparated(int& degree) {
  if (degree == 0 || job_.dim != 1 || pass_.sample.space.has_parts()) return true;
  // A proxy's points stop a little short of its node's sides.
  const double margin = collector_.widest / 64 + 4 * window_.blur[0] + 1e-15 * window_.reach[0];
  Vec lows = splat(kInfinity), highs = -lows;
  for (Index i = 0; i < window_.padded; i += kLanes) {
    const Vec offset = load(window_.offsets[0] + i);
    lows = min(lows, offset), highs = max(highs, offset);
  }
  const double most = gaussian_ ? kInfinity : window_.radius * (1 + 1e-15) + 4 * window_.blur[0];
  const double low = window_.place[0] + greater(min_lanes(lows) - margin, -most),
               high = window_.place[0] + lesser(max_lanes(highs) + margin, most);
  const int separating =
      separating_degree(*job_.sorted, low / job_.scale[0], high / job_.scale[0], degree);
  if (separating > degree) return true;
  degree = greater(separating - 1, 0);
  return sees_all() || ask_to_see_all();
}

// Returns false if it has to ask for more detail.
bool Maximiser::find_maximum() {
  int degree = pass_.design.degree;
  if (!lower_to_unseparated(degree)) return false;
  const bool proxied = collector_.widest > 0;
  const int counted = degree;
  // A polynomial that separated the last window's outcomes often separates these too. It is stored
  // in the slot numbered by its degree.
  while (!proxied && degree > 0 && window_.recall(newton_.beta.data(), degree, 1e6) &&
         separates(window_, newton_.beta.data(), window_.terms_up_to(degree))) {
    if (!sees_all()) return ask_to_see_all();
    --degree;
  }
  const double steepest = proxied ? 4 * kMostChange / collector_.widest : kInfinity;
  double total_size = 0;
  with_family(pass_.family, [&]<class F>(F) { total_size = F::size(splat(a_), splat(b_))[0]; });

  // The terms of an axis without spread are exactly 0, and are dropped here. The rank rule below
  // decides about the others.
  const Design& design = pass_.design;
  const Monomials& monomials = design.layout.monomials;
  int varying = 1;
  for (int t = 1; t < design.size; ++t) {
    const Index m = design.monomial[t];
    window_.kept[t] =
        window_.kept[design.term[monomials.parent[m]]] && window_.unit[monomials.axis[m]] > 0;
    varying += window_.kept[t];
  }
  if (varying < design.size && !sees_all()) return ask_to_see_all();
  count_ = design.size;
  if (degree > 0 && degree == design.degree && window_.recall(newton_.beta.data()) &&
      newton_.maximise(count_, {kWarmPasses, 1e-8, steepest}) == Newton::kConverged) {
    return is_accurate(total_size);
  }

  window_.forget(), newton_.beta.fill(0);
  if (degree > 0)
    newton_.inform(1), window_.cross(newton_.weights(), design.size), window_.find_rank();
  for (int t = 0; t < design.size; ++t) varying -= window_.kept[t];
  if (varying > 0 && !sees_all()) return ask_to_see_all();
  if (varying > 0 && proxied) return ask_for_narrower(0);
  for (;; --degree) {
    count_ = window_.terms_up_to(degree);
    newton_.beta.fill(0), newton_.beta[0] = __builtin_log(b_) - __builtin_log(a_);
    if (count_ == 1) {
      // For a constant, the starting value is already the maximum.
      newton_.inform(1), window_.cross(newton_.weights(), 1);
      enough_ = {.far = gaussian_ && design.size > 1,
                 .widest = counted > 0 && design.size > 1 ? 0 : kInfinity};
      return true;
    }
    const int passes = pass_.gridded ? kGriddedPasses : kColdPasses;
    const Newton::Outcome outcome = newton_.maximise(count_, {passes, 1e-13, steepest});
    if (outcome == Newton::kConverged) return is_accurate(total_size);
    if (pass_.gridded) {
      degree = 1;
      continue;
    }
    if (outcome == Newton::kSeparated) window_.remember(newton_.beta.data(), degree);
    if (outcome == Newton::kTooSteep)
      return ask_for_narrower(kMostChange / 4 / newton_.steepness());
    if (!sees_all()) return ask_to_see_all();
    if (proxied) return ask_for_narrower(0);
  }
}

bool Maximiser::is_accurate(double total_size) {
  const Design& design = pass_.design;
  const Monomials& monomials = design.layout.monomials;
  if (count_ == design.size) window_.remember(newton_.beta.data());
  double growth = 0;
  for (int t = 1; t < count_; ++t) {
    double size = __builtin_fabs(newton_.beta[t]);
    for (Index m = design.monomial[t]; m; m = monomials.parent[m])
      size *= kTail * window_.radius * window_.unit[monomials.axis[m]];
    growth += size;
  }
  with_family(pass_.family, [&]<class F>(F) {
    if (F::kBounded) growth = lesser(growth, __builtin_log(total_size / window_.moments[0][0]));
  });
  const bool rough = pass_.extra == LikelihoodPass::kRoughLeverage;
  growth -= __builtin_log(window_.least_pivot) + (rough ? kMostGrowth : 0);
  const double widest = window_.least_pivot < kLeastProxiedPivot
                            ? 0
                            : (rough ? 2 : 1) * kMostChange / newton_.steepness();
  // The next window starts with slightly more detail than this one needed, so that it is seldom
  // solved twice.
  enough_ = {.far = gaussian_ && growth > kMostGrowth - 1, .widest = 0.8 * widest};
  if (!sees_all() && !(growth <= kMostGrowth)) return ask_to_see_all();
  return collector_.widest <= widest || ask_for_narrower(enough_.widest);
}

void Maximiser::write(double* results) {
  const double* const beta = newton_.beta.data();
  results[0] = window_.at_query(beta);
  if (pass_.extra == LikelihoodPass::kNothing) return;
  if (pass_.extra == LikelihoodPass::kGradient) {
    for (int j = 0; j < window_.dim; ++j) {
      const int term = pass_.design.degree > 0 ? pass_.design.term[1 + j] : -1;
      results[1 + j] =
          term > 0 && term < count_ && window_.kept[term] ? window_.slope(beta, j) : kNaN;
    }
    return;
  }
  if (pass_.extra != LikelihoodPass::kRoughLeverage)
    newton_.inform(count_), window_.cross(newton_.weights(), count_);
  for (int t = 0; t < count_; ++t) z_[t] = window_.query[t];
  window_.solve(count_, z_.data());
  if (pass_.extra < LikelihoodPass::kVariance) {
    collector_.find_own(), results[1] = 0;
    for (int t = 0; t < count_; ++t) results[1] += z_[t] * window_.own[t];
    return;
  }
  if (pass_.extra == LikelihoodPass::kPolynomials) {
    window_.about_query(beta, count_, results + kBeforePolynomials);
    window_.about_query(z_.data(), count_, results + kBeforePolynomials + pass_.design.size);
  } else if (pass_.width > 2) {
    newton_.differentiate(beta, count_), newton_.inform(count_);
    const Sandwich found = window_.sandwich(z_.data(), count_, newton_.scores(), newton_.weights());
    results[2] = found.variance, results[3] = found.freedom;
  }
  if (job_.columns > 2) newton_.inform(count_, window_.values[3]);
  results[1] = variance(count_, newton_.weights());
}

// The variance of the sum of kernel * z * score, where z is the polynomial `z_`. `informations` are
// the scores' variances times the kernel weight, and may be negative for proxies.
double Maximiser::variance(int count, const double* informations) {
  Vec sum{};
  double* const parts = newton_.scores();
  window_.evaluate(z_.data(), count, parts);
  for (Index i = 0; i < window_.padded; i += kLanes) {
    const Vec z = load(parts + i);
    const Vec kernel = load(window_.values[0] + i), information = load(informations + i);
    sum = fma(z * kernel, z * information, sum);
    if (window_.repeats) store(parts + i, z * sqrt(kernel) * sqrt(information));
  }
  return window_.repeats ? window_.squares_by_row(parts) : sum_lanes(sum);
}

void Maximiser::write_infinite(double link, double* results) {
  results[0] = link;
  if (pass_.extra == LikelihoodPass::kNothing || pass_.extra == LikelihoodPass::kGradient) return;
  collector_.find_own();
  results[1] = pass_.extra == LikelihoodPass::kRoughLeverage ? window_.own[0] / (a_ + b_) : 0;
  if (pass_.extra != LikelihoodPass::kVariance) return;
  const double* const sizes = window_.values[job_.columns > 2 ? 3 : link > 0 ? 2 : 1];
  newton_.make_room(), z_[0] = 1 / (a_ + b_);
  results[1] = variance(1, sizes);
}

}  // namespace

void maximise_likelihoods(const Pass& pass, const Parts& parts, const Tree& order, Index begin,
                          Index end) {
  Maximiser maximiser(static_cast<const LikelihoodPass&>(pass), parts);
  for (Index first = begin; first < end; first += kLanes)
    maximiser.serve(start_tile(*parts.list[0].job, &order.rows[first], end - first), order, first);
}

}  // namespace pysmooth::PYSMOOTH_ISA
