#include "iterative/sweep.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// In bandwidths: how far the heaviest row may lie from the window's query.
constexpr double kFarthestCentre = 3;
// With a pivot below this share of the weight, a slope may rest on faint rows.
constexpr double kLeastPivot = 1e-4;
// The Taylor series may be off by this share of the weight.
constexpr double kTruncation = 0x1p-46;
// A solution counts as unique if the loss rises along every edge by this share of the size of its
// summands. That is far more than the rows left out of the window could change.
constexpr double kLeastRise = 0x1p-32;
// Breaking ties may move the coefficients by this share of their size.
constexpr double kMostJitter = 0x1p-33;
// Stands in for a residual of 0.
constexpr double kHair = 1e-220;
// A band reaches the kRank-th nearest of kProbes rows.
constexpr int kProbes = 48, kRank = 12;
// A tier is the last if it has at most this many rows for each term.
constexpr Index kFewRows = 64;
// Rows are taken in chunks of this size, which stay in the nearest cache while their powers are
// summed.
constexpr Index kChunk = 512;

// How far a change of 1 in every coefficient can move the fit.
PYSMOOTH_INLINE Vec lever_of(Vec offset, int terms) {
  Vec lever = splat(1);
  for (int t = 1; t < terms; ++t) lever = fma(lever, abs(offset), splat(1));
  return lever;
}

PYSMOOTH_INLINE Vec exponential(Vec x) { return exp2(x * (-2 * kHalfLog2E)); }

}  // namespace

Sweep::Sweep(Window& window)
    : window_(window), terms_(window.design.size), simplex_(window.design.size) {}

bool Sweep::open() {
  if (window_.size == 0 || terms_ > kMostTerms || window_.unit[0] == 0 ||
      __builtin_fabs(window_.centre[0]) > kFarthestCentre * window_.radius) {
    return false;
  }
  for (int t = 0; t < terms_; ++t) {
    if (!window_.kept[t]) return false;
  }
  double unused[kMostTerms] = {};
  window_.solve(terms_, unused);
  if (!(window_.least_pivot > kLeastPivot)) return false;

  Tier& all = tiers_[0];
  all.size = window_.size, all.columns.resize(4, all.size);
  all.band = kInfinity;
  for (int k = 0; k < kSums; ++k) all.above[k] = all.below[k] = 0;
  Vec magnitudes[kMostTerms] = {}, remainder{};
  for (Index i = 0; i < window_.padded; i += kLanes) {
    const Vec offset = (load(window_.offsets[0] + i) - window_.centre[0]) * window_.unit[0];
    const Vec weight = load(window_.values[1] + i);
    store(all.offsets() + i, offset), store(all.weights() + i, weight);
    store(all.responses() + i, load(window_.values[2] + i));
    Vec part = weight;
    for (int t = 0; t < terms_; ++t) magnitudes[t] += part, part *= abs(offset);
    static_assert(kOrder == 24);
    const Vec reach = abs(offset) * kFarthest, fourth = reach * reach * (reach * reach);
    const Vec eighth = fourth * fourth;
    remainder += weight * lever_of(offset, terms_) * eighth * eighth * eighth;
  }
  for (int t = 0; t < terms_; ++t) simplex_.magnitudes[t] = sum_lanes(magnitudes[t]);
  // Lagrange's form of the remainder.
  double error =
      sum_lanes(remainder) * __builtin_exp(window_.reach[0] * window_.unit[0] * kFarthest);
  for (int k = 2; k <= kOrder; ++k) error /= k;
  return error <= kTruncation * simplex_.magnitudes[terms_ - 1];
}

void Sweep::start(double level, const double* beta, const double* residuals) {
  Tier& all = tiers_[0];
  __builtin_memcpy(all.residuals(), residuals, window_.padded * sizeof(double));
  for (int t = 0; t < terms_; ++t) beta_[t] = beta[t], all.moved[t] = 0;
  level_ = level, last_ = 0, loaded_ = false;
}

// The residuals from the present fit, for one vector of rows starting at row i.
PYSMOOTH_INLINE Vec Sweep::residual_of(const Tier& tier, Index i) const {
  const Vec offset = load(tier.offsets() + i);
  Vec fit = splat(tier.moved[terms_ - 1]);
  for (int t = terms_ - 2; t >= 0; --t) fit = fma(fit, offset, splat(tier.moved[t]));
  return load(tier.residuals() + i) - fit;
}

// `scratch_[1]` must hold each row's absolute residual divided by its lever.
double Sweep::choose_band(const Tier& tier) const {
  double nearest[kRank];
  for (double& distance : nearest) distance = kInfinity;
  for (Index p = 0; p < kProbes; ++p) {
    double distance = scratch_[1][(2 * p + 1) * tier.size / (2 * kProbes)];
    for (double& kept : nearest) {
      const double larger = greater(kept, distance);
      kept = lesser(kept, distance), distance = larger;
    }
  }
  return nearest[kRank - 1];
}

// Adds the sums of these weights times each power of the parent's offsets.
void Sweep::pool(const Tier& parent, const double* weights, double* sums) const {
  constexpr int kAtOnce = 4;
  const int count = kOrder + terms_ - 1;
  for (Index first = 0; first < parent.size; first += kChunk) {
    const Index length = lesser(kChunk, parent.size - first);
    Vec parts[kChunk / kLanes];
    for (Index i = 0; i < length; i += kLanes) parts[i / kLanes] = load(weights + first + i);
    for (int k = 0; k < count; k += kAtOnce) {
      Vec totals[kAtOnce] = {};
      for (Index i = 0; i < length; i += kLanes) {
        const Vec offset = load(parent.offsets() + first + i), square = offset * offset;
        const Vec part = parts[i / kLanes], twice = part * square;
        totals[0] += part, totals[1] = fma(part, offset, totals[1]);
        totals[2] += twice, totals[3] = fma(twice, offset, totals[3]);
        parts[i / kLanes] = twice * square;
      }
      for (int n = 0; n < kAtOnce && k + n < count; ++n) sums[k + n] += sum_lanes(totals[n]);
    }
  }
}

// Makes a tier about the present fit, after the last. Returns false if it would save little.
bool Sweep::add_tier() {
  const Tier& parent = tiers_[last_];
  if (last_ + 1 == kMostTiers || parent.size <= kFewRows * terms_) return false;
  if (parent.size > 1 << 12) checkpoint();
  scratch_.resize(4, parent.size), chosen_.grow(parent.size + kLanes);
  double *const residuals = scratch_[0], *const distances = scratch_[1];
  double *const over = scratch_[2], *const under = scratch_[3];
  for (Index i = 0; i < parent.size; i += kLanes) {
    const Vec residual = residual_of(parent, i);
    store(residuals + i, residual);
    store(distances + i, abs(residual) / lever_of(load(parent.offsets() + i), terms_));
  }
  Tier& tier = tiers_[last_ + 1];
  tier.band = choose_band(parent);
  Row* out = chosen_.data();
  for (Index i = 0; i < parent.size; i += kLanes) {
    const Mask outside = load(distances + i) > tier.band, positive = load(residuals + i) > 0;
    const Vec weight = outside ? load(parent.weights() + i) : Vec{};
    store(over + i, positive ? weight : Vec{}), store(under + i, positive ? Vec{} : weight);
    out = append_lanes(out, i, ~lanes_of(outside) & first_lanes(parent.size - i));
  }
  tier.size = out - chosen_.data();
  if (4 * tier.size > 3 * parent.size) return false;

  tier.columns.resize(4, tier.size);
  const double* const sources[] = {parent.offsets(), parent.weights(), parent.responses(),
                                   residuals};
  for (int c = 0; c < 4; ++c) {
    double* const to = tier.columns[c];
    for (Index i = 0; i < tier.size; ++i) to[i] = sources[c][chosen_[i]];
    store(to + tier.size, Vec{});
  }
  for (int k = 0; k < kSums; ++k) tier.above[k] = parent.above[k], tier.below[k] = parent.below[k];
  pool(parent, over, tier.above), pool(parent, under, tier.below);
  for (int t = 0; t < terms_; ++t) tier.moved[t] = 0;
  tier.fresh = true, ++last_, loaded_ = false;
  return true;
}

void Sweep::add_tiers() {
  while (add_tier()) continue;
}

// Poses the last tier's problem about the present fit.
void Sweep::load_tier() {
  const Tier& tier = tiers_[last_];
  simplex_.resize(terms_, tier.size), given_.grow(tier.size + kLanes);
  for (Index i = 0; i < tier.size; i += kLanes) {
    const Vec residual = residual_of(tier, i), offset = load(tier.offsets() + i);
    const Vec given =
        select(first_lanes(tier.size - i), residual != 0 ? residual : splat(kHair), Vec{});
    store(&given_[i], given), store(simplex_.residuals() + i, given);
    Vec term = offset;
    for (int t = 1; t < terms_; ++t, term *= offset) store(simplex_.term(t) + i, term);
  }
  for (int t = 0; t < terms_; ++t) since_loading_[t] = 0;
  loaded_ = true;
}

// Solves the last tier's problem, with each weight times exp(rate * offset). If the solution leaves
// a tier's band, it returns the first such tier. Otherwise it moves the fit and returns last_ + 1.
int Sweep::solve(double rate, double offset) {
  if (!loaded_) load_tier();
  const Tier& tier = tiers_[last_];
  for (Index i = 0; i < tier.size; i += kLanes) {
    store(simplex_.weights() + i,
          load(tier.weights() + i) * exponential(rate * load(tier.offsets() + i)));
  }
  double series[kOrder] = {1};
  for (int k = 1; k < kOrder; ++k) series[k] = series[k - 1] * (rate / k);
  for (int t = 0; t < terms_; ++t) {
    double above = 0, below = 0;
    for (int k = kOrder - 1; k >= 0; --k)
      above += series[k] * tier.above[t + k], below += series[k] * tier.below[t + k];
    simplex_.above[t] = above, simplex_.below[t] = below;
    simplex_.query[t] = t ? simplex_.query[t - 1] * offset : 1;
  }
  if (simplex_.solve(level_, last_ == 0) != Simplex::kSolved) return last_;

  double values[kMostTerms], found[kMostTerms];
  for (int t = 0; t < terms_; ++t) values[t] = given_[simplex_.basis[t]];
  simplex_.interpolate(values, found);
  for (int k = 0; k <= last_; ++k) {
    for (int t = 0; t < terms_; ++t) {
      const double moved = tiers_[k].moved[t] + (found[t] - since_loading_[t]);
      if (!(__builtin_fabs(moved) <= tiers_[k].band)) return k;
    }
  }
  for (int k = 0; k <= last_; ++k) {
    for (int t = 0; t < terms_; ++t) tiers_[k].moved[t] += found[t] - since_loading_[t];
    tiers_[k].fresh = false;
  }
  for (int t = 0; t < terms_; ++t) since_loading_[t] = found[t];
  return last_ + 1;
}

// The polynomial through the responses of the basis, which unlike the residuals have no jitter.
double Sweep::value_at(double offset) {
  double values[kMostTerms], beta[kMostTerms];
  for (int t = 0; t < terms_; ++t) values[t] = tiers_[last_].responses()[simplex_.basis[t]];
  simplex_.interpolate(values, beta);
  double value = 0, size = 0, jitter = 0;
  for (int t = terms_ - 1; t >= 0; --t) {
    value = value * offset + beta[t], size += __builtin_fabs(beta[t]);
    jitter += __builtin_fabs(beta[t] - beta_[t] - tiers_[0].moved[t]);
  }
  // The absolute allowance is for responses of 0, whose jitter is absolute too.
  return jitter <= kMostJitter * size + 1e-190 ? value : kNaN;
}

void Sweep::write_solution(double* beta) const {
  for (int t = 0; t < terms_; ++t) beta[t] = beta_[t] + tiers_[0].moved[t];
}

double Sweep::advance(double shift) {
  const double rate = shift / (window_.radius * window_.radius * window_.unit[0]);
  const double offset = (shift - window_.centre[0]) * window_.unit[0];
  if (!loaded_) add_tiers();
  bool stepped_back = false;
  for (int left; (left = solve(rate, offset)) <= last_;) {
    if (left == 0) return kNaN;
    // If the band was already centred on the fit, rebuilding it cannot help: use its parent.
    stepped_back |= tiers_[left].fresh;
    last_ = left - 1, loaded_ = false;
    if (!stepped_back) add_tiers();
  }
  const double value = simplex_.least_rise > kLeastRise ? value_at(offset) : kNaN;
  if (stepped_back) loaded_ = false;
  return value;
}

}  // namespace pysmooth::PYSMOOTH_ISA
