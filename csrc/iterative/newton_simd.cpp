#include "iterative/newton.hpp"

#include "iterative/families.hpp"
#include "iterative/separation.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// No step moves the link by more than this, as a root mean square under the curvature.
constexpr double kLongestStep = 4;
// How far from the centre, in radii, the polynomial's slope bears on the proxies' accuracy.
constexpr double kSteepWithin = 4;

PYSMOOTH_INLINE double dot(const double* a, const double* b, int count) {
  double sum = 0;
  for (int t = 0; t < count; ++t) sum += a[t] * b[t];
  return sum;
}

// Calls body(i, link, exponential) for each vector of links, with the exponential that F needs.
template <class F, class Body>
PYSMOOTH_INLINE void for_each_link(const double* links, Index size, const Body& body) {
  constexpr int kTogether = 4;
  Index i = 0;
  for (; i + kTogether * kLanes <= size; i += kTogether * kLanes) {
    Vec exponentials[kTogether];
#pragma GCC unroll 4
    for (int k = 0; k < kTogether; ++k) exponentials[k] = F::exponent(load(links + i + k * kLanes));
    exp_each<kTogether>(exponentials);
#pragma GCC unroll 4
    for (int k = 0; k < kTogether; ++k)
      body(i + k * kLanes, load(links + i + k * kLanes), exponentials[k]);
  }
  for (; i < size; i += kLanes) body(i, load(links + i), exp(F::exponent(load(links + i))));
}

}  // namespace

Newton::Newton(Window& window, Family family, double tolerance)
    : beta(window.design.size, 0),
      window_(window),
      family_(family),
      tolerance_(tolerance),
      gradient_(beta.size(), 0),
      step_(beta.size(), 0),
      trial_(beta.size(), 0) {}

void Newton::differentiate(const double* at, int count) {
  make_room();
  const double *const a = window_.values[1], *const b = window_.values[2];
  double *const score = scores(), *const curvature = weights();
  // The links are computed in a loop of their own. That shortens the dependency chains of the
  // second loop, so that its iterations overlap.
  window_.evaluate(at, count, score);
  with_family(family_, [&]<class F>(F) {
    for_each_link<F>(
        score, window_.padded, [=](Index i, Vec link, Vec exponential) PYSMOOTH_INLINED {
          const Derivatives found = F::derivatives(link, exponential, load(a + i), load(b + i));
          store(score + i, found.score), store(curvature + i, found.curvature);
        });
  });
}

void Newton::inform(int count, const double* sizes) {
  make_room();
  const double *const a = window_.values[1], *const b = window_.values[2];
  double* const out = weights();
  window_.evaluate(beta.data(), count, out);
  with_family(family_, [&]<class F>(F) {
    for_each_link<F>(out, window_.padded, [=](Index i, Vec link, Vec exponential) PYSMOOTH_INLINED {
      const Vec size = sizes ? load(sizes + i) : F::size(load(a + i), load(b + i));
      store(out + i, F::information(link, exponential, size));
    });
  });
}

double Newton::steepness() const {
  const Design& design = window_.design;
  const Monomials& monomials = design.layout.monomials;
  double sum = 0;
  for (int t = 1; t < design.size; ++t) {
    double size = __builtin_fabs(beta[t]) * window_.degree_of(t), unit = 0;
    for (int k = 1; k < window_.degree_of(t); ++k) size *= kSteepWithin;
    for (Index m = design.monomial[t]; m; m = monomials.parent[m])
      unit = greater(unit, window_.unit[monomials.axis[m]]);
    sum += size * unit;
  }
  return sum;
}

// A bound on how much the link changes at the query, and among the points that decide it.
double Newton::length(const double* change, int count) const {
  const Design& design = window_.design;
  double sum = 0;
  for (int t = 0; t < count; ++t) {
    if (change[t] == 0) continue;
    const double squares = window_.moments[design.product[t * design.size + t]][0];
    const double typical = __builtin_sqrt(greater(1.0, squares / window_.moments[0][0]));
    sum += __builtin_fabs(change[t]) * greater(typical, __builtin_fabs(window_.query[t]));
  }
  return sum;
}

Newton::Outcome Newton::maximise(int count, Limits limits) {
  const bool proxied = limits.steepness < kInfinity;
  const auto evaluate = [&](const double* at) {
    if (window_.padded * count > 1 << 14) checkpoint();
    differentiate(at, count), window_.project(scores(), count, gradient_.data());
    --limits.passes;
  };
  evaluate(beta.data());
  for (int steps = 0; limits.passes > 0; ++steps) {
    window_.cross(weights(), count);
    for (int t = 0; t < count; ++t) step_[t] = gradient_[t];
    if (!(window_.solve(count, step_.data()) > limits.pivot)) return kFailed;
    const double change = length(step_.data(), count);
    // The tolerance grows with a large link, whose rounding errors are larger too.
    if (change <= tolerance_ * greater(1.0, length(beta.data(), count) / 64)) {
      for (int t = 0; t < count; ++t) beta[t] += step_[t];
      return kConverged;
    }
    if (!proxied && steps >= 4 && steps % 2 == 0) {
      if (separates(window_, beta.data(), count)) return kSeparated;
      if (separates(window_, step_.data(), count)) {
        for (int t = 0; t < count; ++t) beta[t] = step_[t];
        return kSeparated;
      }
    }
    const double rise = dot(gradient_.data(), step_.data(), count);
    const double typical = __builtin_sqrt(__builtin_fabs(rise) / window_.moments[0][0]);
    // A line search by step halving. The likelihood is concave, so it has risen if its slope is
    // still positive at the end of the step. A short step may overshoot a little, as Newton's full
    // steps do near the maximum.
    for (double share = lesser(1.0, kLongestStep / typical);; share /= 2) {
      for (int t = 0; t < count; ++t) trial_[t] = beta[t] + share * step_[t];
      evaluate(trial_.data());
      const double slope = dot(gradient_.data(), step_.data(), count);
      if (slope >= (share * typical <= 1 ? -rise / 4 : 0) || change < 1e-4) break;
      if (limits.passes <= 0) return kFailed;
    }
    for (int t = 0; t < count; ++t) beta[t] = trial_[t];
    if (proxied && steepness() > limits.steepness) return kTooSteep;
  }
  return kFailed;
}

}  // namespace pysmooth::PYSMOOTH_ISA
