#include "iterative/simplex.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// An edge counts as flat if its slope is below this share of the size of its summands.
constexpr double kLevel = 0x1p-40;
// A polynomial's value counts as 0 if it is below this share of the size of its coefficients.
constexpr double kNoise = 0x1p-44;
// Stands in for a residual of 0 outside the basis.
constexpr double kHair = 1e-250;
// A search along an edge starts from the crossings of about this many points, or more.
constexpr double kLeastListed = 16;

// Whether a fit that rises by `change` moves towards a point with this residual.
PYSMOOTH_INLINE Mask approaches(Vec change, Vec residual) {
  return ((change > 0) & (residual > 0)) | ((change < 0) & (residual < 0));
}

PYSMOOTH_INLINE double size_of(const double* beta, int count) {
  double sum = 0;
  for (int t = 0; t < count; ++t) sum += __builtin_fabs(beta[t]);
  return sum;
}

}  // namespace

Simplex::Simplex(int most_terms)
    : query(most_terms),
      above(most_terms),
      below(most_terms),
      magnitudes(most_terms),
      basis(most_terms),
      edges_(most_terms * most_terms),
      gradient_(most_terms),
      scratch_(most_terms) {}

// The basis starts empty, and each edge is one of the terms.
void Simplex::resize(int terms, Index size) {
  terms_ = terms, size_ = size, padded_ = ceil_div(size, kLanes) * kLanes;
  columns_.resize(3 + terms, padded_);
  points_.grow(padded_ + kLanes), crossings_.grow(padded_);
  for (int c = 0; c < 3 + terms; ++c) {
    for (Index i = size; i < padded_; ++i) columns_[c][i] = 0;
  }
  for (int k = 0; k < terms; ++k) {
    basis[k] = -1;
    for (int t = 0; t < terms; ++t) edge(k)[t] = k == t;
  }
}

double Simplex::value_at(const double* beta, Index point) const {
  double sum = beta[0];
  for (int t = 1; t < terms_; ++t) sum += beta[t] * term(t)[point];
  return sum;
}

void Simplex::exchange(int k, Index point) {
  double* const entering = edge(k);
  const double inverse = 1 / value_at(entering, point);
  for (int t = 0; t < terms_; ++t) entering[t] *= inverse;
  for (int other = 0; other < terms_; ++other) {
    const double value = other == k ? 0 : value_at(edge(other), point);
    for (int t = 0; t < terms_; ++t) edge(other)[t] -= value * entering[t];
  }
  basis[k] = point, residuals()[point] = 0;
}

void Simplex::adopt(Index point) {
  int best = -1;
  double most = 1e-4;
  for (int k = 0; k < terms_; ++k) {
    if (basis[k] >= 0) continue;
    const double value = __builtin_fabs(value_at(edge(k), point)) / size_of(edge(k), terms_);
    if (value > most) best = k, most = value;
  }
  if (best >= 0) exchange(best, point);
}

// The gradient of the loss of the points outside the basis. The two sides are summed separately, so
// that equal weights give exact ties.
void Simplex::sum_gradient(double level) {
  const double *const weight = weights(), *const residual = residuals();
  for (int t = 0; t < terms_; ++t) {
    const double* const x = term(t);
    Vec over{}, under{};
    for (Index i = 0; i < padded_; i += kLanes) {
      const Vec r = load(residual + i),
                part = t ? load(weight + i) * load(x + i) : load(weight + i);
      over += r > 0 ? part : Vec{}, under += r < 0 ? part : Vec{};
    }
    gradient_[t] =
        (1 - level) * (sum_lanes(under) + below[t]) - level * (sum_lanes(over) + above[t]);
  }
}

// Sets `changes` to the rise of the fit along an edge, and returns the nearest crossing at which
// the gains add up to `need`. If they never do, it returns null and has listed every crossing.
const Simplex::Crossing* Simplex::search_edge(int k, double sign, double need) {
  const double* const direction = edge(k);
  const double noise = kNoise * size_of(direction, terms_);
  double *const change = changes(), *const residual = residuals();
  Vec gains{}, losses{};
  for (Index i = 0; i < padded_; i += kLanes) {
    Vec d = splat(direction[0]);
    for (int t = 1; t < terms_; ++t) d = fma(splat(direction[t]), load(term(t) + i), d);
    const Vec r = load(residual + i);
    d = ((abs(d) > noise) & (r != 0)) ? sign * d : Vec{};
    store(change + i, d);
    const Vec weight = approaches(d, r) ? load(weights() + i) : Vec{};
    gains = fma(weight, abs(d), gains), losses = fma(weight, abs(r), losses);
  }
  // Few points are passed as a rule, so only the nearest share of them is listed. Its extent is
  // guessed as if the gains were spread evenly up to twice their mean distance.
  const double gain = sum_lanes(gains), extent = 2 * sum_lanes(losses) / gain;
  for (double share = 2 * greater(need, 0.0) / gain + kLeastListed / size_;; share *= 4) {
    const bool all = !(share < 1);
    list_crossings(all ? kInfinity : share * extent);
    if (const Crossing* const stop = pass_crossings(need); stop || all) return stop;
  }
}

// Lists the points that the fit reaches within this distance along the edge.
void Simplex::list_crossings(double farthest) {
  const double *const change = changes(), *const residual = residuals();
  Row* out = points_.data();
  for (Index i = 0; i < padded_; i += kLanes) {
    const Vec d = load(change + i), r = load(residual + i);
    out = append_lanes(out, i, lanes_of(approaches(d, r) & (abs(r) <= farthest * abs(d))));
  }
  crossing_count_ = out - points_.data();
  for (Index c = 0; c < crossing_count_; ++c) {
    const Row i = points_[c];
    crossings_[c] = {residual[i] / change[i], weights()[i] * __builtin_fabs(change[i]), i};
  }
}

// The nearest listed crossing at which the gains add up to `need`, by quickselect; null if they
// never do.
const Simplex::Crossing* Simplex::pass_crossings(double need) {
  Crossing *first = crossings_.data(), *end = first + crossing_count_;
  const Crossing* stop = nullptr;
  while (first < end) {
    Crossing* const choice = first + (end - first) / 2;
    const Crossing pivot = *choice;
    *choice = end[-1];
    Crossing* nearer = first;
    double gained = 0;
    for (Crossing* c = first; c < end - 1; ++c) {
      const Crossing here = *c;
      const bool before = (here.distance < pivot.distance) |
                          ((here.distance == pivot.distance) & (here.point < pivot.point));
      *c = *nearer, *nearer = here;
      gained += before * here.gain, nearer += before;
    }
    end[-1] = *nearer, *nearer = pivot;
    if (gained + pivot.gain >= need) {
      stop = nearer, end = nearer;
      if (gained < need) break;
    } else {
      need -= gained + pivot.gain, first = nearer + 1;
    }
  }
  return stop;
}

void Simplex::move(const Crossing& stop) {
  double* const residual = residuals();
  for (Index i = 0; i < padded_; i += kLanes) {
    const Vec r = load(residual + i), moved = fma(splat(-stop.distance), load(changes() + i), r);
    store(residual + i, ((moved == 0) & (r != 0)) ? r * 0x1p-60 : moved);
  }
}

Simplex::Outcome Simplex::solve(double level, bool complete) {
  const double tolerance = kLevel * lesser(level, 1 - level);
  for (Index steps = 0; steps < 200 + 50 * terms_; ++steps) {
    if (padded_ * terms_ > 1 << 14) checkpoint();
    sum_gradient(level);
    // Prefer an edge that has no basis point yet, then the steepest descent, then a flat edge that
    // lowers the value at the query.
    int chosen = -1;
    double sign = 0, slope = 0, best = 0;
    least_rise = kInfinity;
    for (int k = 0; k < terms_; ++k) {
      double rate = 0, scale = 0, lift = 0, lift_scale = 0;
      for (int t = 0; t < terms_; ++t) {
        const double entry = edge(k)[t];
        rate += entry * gradient_[t], scale += __builtin_fabs(entry) * magnitudes[t];
        lift += entry * query[t], lift_scale += __builtin_fabs(entry * query[t]);
      }
      const double own = basis[k] < 0 ? 0 : weights()[basis[k]];
      for (double way = -1; way <= 1; way += 2) {
        const double here = way * rate + own * (way > 0 ? 1 - level : level), fall = -here / scale;
        least_rise = lesser(least_rise, -fall);
        const bool lowers = fall > -tolerance / 4 && way * lift < -1e-9 * lift_scale;
        const double merit = basis[k] < 0       ? 4 + fall
                             : fall > tolerance ? fall
                             : lowers           ? tolerance / 2
                                                : 0;
        if (merit > best)
          chosen = k, sign = way, slope = here + tolerance * scale / 4, best = merit;
      }
    }
    if (chosen < 0) return kSolved;

    const Row leaving = basis[chosen];
    const Crossing* stop = search_edge(chosen, sign, -slope);
    if (crossing_count_ == 0 && leaving < 0 && complete)
      stop = search_edge(chosen, sign = -sign, 0);
    if (!stop && !complete) return kUnbounded;
    // No point was left out, so only rounding can have kept the loss from rising again.
    if (crossing_count_ == 0) return leaving < 0 ? kStalled : kSolved;
    if (!stop) stop = &crossings_[crossing_count_ - 1];
    move(*stop);
    if (leaving >= 0) residuals()[leaving] = -sign * greater(stop->distance, kHair);
    exchange(chosen, stop->point);
  }
  return kStalled;
}

// Iterative refinement removes the rounding errors that the edges have accumulated.
void Simplex::interpolate(const double* values, double* beta) {
  for (int t = 0; t < terms_; ++t) beta[t] = t ? 0 : values[0];
  for (int round = 0; round < 3; ++round) {
    for (int k = 0; k < terms_; ++k) scratch_[k] = values[k] - value_at(beta, basis[k]);
    for (int k = 0; k < terms_; ++k) {
      for (int t = 0; t < terms_; ++t) beta[t] += scratch_[k] * edge(k)[t];
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
