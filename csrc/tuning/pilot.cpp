#include "tuning/pilot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tuning/unequal_noise.hpp"

namespace pysmooth {
namespace {

// The number of intervals in the coarsest basis.
constexpr Index kFirstIntervals = 40;
// Each further basis has this many times as many intervals, so that no fine pattern is missed.
constexpr Index kRefinement = 8;
// The number of intervals in the finest basis.
constexpr Index kMostIntervals = 20'480;
// The local scale is the distance within which this share of the points lies.
constexpr double kNeighbourhood = 0.25;
// Knots are evenly spaced wherever the local scale is within this factor of its minimum.
constexpr double kEvenRange = 3;
// A gap is shortened to at most this many times the length that the points would fill at their
// median step. Beside a much longer gap, no spline could resolve the points.
constexpr double kLongestGap = 100;
// The least precision of a penalty's term, relative to the weight of the points in one interval.
constexpr double kSlackest = 1e-7;
// The greatest such precision. The two bounds keep the factorisation accurate.
constexpr double kStiffest = 1e9;
// A residual sum of squares below this share of the total is lost in rounding.
constexpr double kLeastResidual = 1e-10;
// How far behind the best a candidate still counts, in twice the log-likelihood.
constexpr double kFarthestBehind = 10;
// What a degree of freedom must take from the sum of squares, in units of the noise's variance.
constexpr double kStrictPrice = 2.5;
// The prior variance of the curvature in the middle, divided by the prior variance of its change
// from there to an end.
constexpr double kFirstCurvature = 30;
// A pilot with fewer degrees of freedom than this has not followed the noise, whatever its size.
constexpr double kRoughFreedom = 8;

// A row of a symmetric banded matrix, from its diagonal leftwards.
using BandRow = std::array<double, 4>;
// A factorisation is a chain of dependent steps, so two side by side take no longer than one.
using Pair = double __attribute__((vector_size(16)));
using PairRow = std::array<Pair, 4>;

// The points' local scale along the line, which decides the spacing of the knots.
class Spacing {
 public:
  explicit Spacing(const LinePoints& points) {
    const Index count = std::min<Index>(points.count, 256), last = points.count - 1;
    for (Index i = 0; i < count; ++i)
      places_.push_back((points.x[i * last / (count - 1)] - points.x[0]) /
                        (points.x[last] - points.x[0]));
    const Index reach = std::min(std::max<Index>(kNeighbourhood * count, 3), count - 1);
    for (Index i = 0, first = 0; i < count; ++i) {
      const auto radius = [&](Index from) {
        return std::max(places_[i] - places_[from], places_[from + reach] - places_[i]);
      };
      while (first + reach + 1 < count && radius(first + 1) <= radius(first)) ++first;
      scales_.push_back(std::max(radius(first), 1e-9));
    }
    const auto [least, most] = std::minmax_element(scales_.begin(), scales_.end());
    uneven = *most > 1.01 * kEvenRange * *least;
    // The stretched line measures steps in local scales. A gap counts only by its logarithm, since
    // the scale grows with the distance.
    stretched_.push_back(0);
    for (Index i = 1; i < count; ++i) {
      const double scale = std::max(std::min(scales_[i - 1], scales_[i]), kEvenRange * *least);
      stretched_.push_back(stretched_.back() + std::asinh((places_[i] - places_[i - 1]) / scale));
    }
  }

  // Evenly spaced breakpoints on the stretched line, and the local scale at each.
  void lay(Index intervals, std::vector<double>& breaks, std::vector<double>& scales) const {
    for (Index j = 0, i = 1; j <= intervals; ++j) {
      const double wanted = stretched_.back() * j / intervals;
      while (i + 1 < std::ssize(places_) && stretched_[i] <= wanted) ++i;
      const double step = stretched_[i] - stretched_[i - 1];
      const double share = step > 0 ? (wanted - stretched_[i - 1]) / step : 1;
      breaks.push_back(j == intervals ? 1 : std::lerp(places_[i - 1], places_[i], share));
      scales.push_back(std::lerp(scales_[i - 1], scales_[i], share));
    }
  }

  bool uneven;

 private:
  std::vector<double> places_, scales_, stretched_;
};

// One term of a penalty: the square of a combination of four coefficients, which end at `last`.
struct Roughness {
  Index last;
  BandRow factors;
  // `unit` is the precision at which this term weighs as much as the points of one interval.
  double precision, unit = 0;
};

struct Candidate {
  Index penalty;
  double size, squares, determinants, freedom = 0;
  // Minus twice its marginal log-likelihood, up to a constant.
  double deviance = 0;
  // Its weight in the pilot.
  double share = 1;
};

// Multiplies many factors, and takes a logarithm only when the product nears the end of its range.
struct LogProduct {
  void times(double factor) {
    product *= factor;
    if (!(1e-100 < product && product < 1e100)) sum += std::log(product), product = 1;
  }
  double value() const { return sum + std::log(product); }

  double product = 1, sum = 0;
};

// Adds a term's matrix, times a precision, to a banded one.
template <class Row, class Number>
void add_term(const Roughness& term, Number precision, Row* band) {
  for (int i = 0; i < 4 && i <= term.last; ++i) {
    const Number own = precision * term.factors[i];
    for (int k = i; k < 4; ++k) band[term.last - i][k - i] += own * term.factors[k];
  }
}

struct Penalty {
  std::vector<Roughness> terms;
  // At a size of 1: the sum of the terms' matrices, and the log determinant of the prior.
  std::vector<BandRow> matrix;
  double log_prior;
  // The least and greatest size at which some term has its unit precision.
  double loose = kInfinity, taut = 0;
};

// The normal equations of one basis, and their solutions under each prior.
class Equations {
 public:
  // `residual(i)` is what is fitted at the i-th point.
  template <class Residual>
  Equations(const LinePoints& points, const Residual& residual, const Spacing& spacing,
            Index intervals)
      : products_(intervals + 3),
        sums_(intervals + 3),
        factor_(intervals + 3),
        solved_(intervals + 3) {
    std::vector<double> breaks, scales;
    spacing.lay(intervals, breaks, scales);
    basis = CubicBasis(std::move(breaks));
    const double inverse_extent = 1 / (points.x[points.count - 1] - points.x[0]);
    for (Index j = 0, i = 0; j < intervals; ++j) {
      const double low = basis.breaks[j], inverse = 1 / (basis.breaks[j + 1] - low);
      const double high = j + 1 < intervals ? basis.breaks[j + 1] : kInfinity;
      double powers[7] = {}, with_y[4] = {};
      for (double t; i < points.count && (t = (points.x[i] - points.x[0]) * inverse_extent) < high;
           ++i) {
        const double u = (t - low) * inverse, y = residual(i, t), square = u * u;
        const double w = points.weights ? points.weights[i] : 1;
        const double terms[4] = {w, w * u, w * square, w * u * square};
        for (int k = 0; k < 4; ++k) powers[k] += terms[k], with_y[k] += terms[k] * y;
        for (int k = 1; k < 4; ++k) powers[3 + k] += terms[k] * (u * square);
        total += w * y * y;
      }
      information_ += powers[0] / intervals;
      add_interval(j, powers, with_y);
    }
    // A finer basis only needs to find patterns that fill the whole line, for which the penalty on
    // the third derivative is enough.
    const bool first = intervals <= kFirstIntervals;
    for (int follows = 0; follows <= spacing.uneven; ++follows) {
      if (first) add_penalty(2, follows, scales);
      add_penalty(3, follows, scales);
    }
  }

  // Adds candidates for each penalty, from almost no smoothing until about `fewest` degrees of
  // freedom are left.
  void scan(double fewest) {
    const double step = 2, ratio = std::exp(step);
    for (Index p = 0; p < std::ssize(penalties_); ++p) {
      // At the first size, even the stiffest term has almost no effect. The derivative of the log
      // determinants by the log size gives the degrees of freedom beyond a line's two.
      double size = penalties_[p].loose * (fewest > 2 ? 1e-1 : 1e-4);
      const double taut = penalties_[p].taut;
      // Terms that are clamped at their least precision must be scaled too, to count their degrees
      // of freedom. So those sizes are solved again, as `stiffer`.
      std::array<Candidate, 2> solved, stiffer;
      Candidate last;
      for (Index i = 0;; ++i, size *= ratio) {
        if (i % 2 == 0) solved = solve(p, Pair{size, size * ratio});
        if (i > 0) {
          const Candidate& next =
              last.size < kSlackest * taut ? stiffer[(i - 1) % 2] : solved[i % 2];
          last.freedom = 2 + (last.determinants - next.determinants) / step;
          if (!std::isfinite(last.freedom)) break;
          candidates.push_back(last);
          if (last.freedom < fewest + 0.15) break;
        }
        if (i % 2 == 0 && size < kSlackest * taut)
          stiffer = solve(p, Pair{size, size * ratio}, ratio);
        last = solved[i % 2];
      }
    }
  }

  // The sum of these candidates' coefficients, each times its share.
  std::vector<double> combine(const std::vector<Candidate>& some) {
    std::vector<double> sum(solved_.size());
    for (std::size_t i = 0; i < some.size(); ++i) {
      const Candidate& one = some[i];
      const bool paired = i + 1 < some.size() && some[i + 1].penalty == one.penalty;
      const Candidate& other = paired ? some[++i] : one;
      solve(one.penalty, Pair{one.size, other.size});
      for (Index j = std::ssize(solved_) - 1; j >= 0; --j) {
        solved_[j] *= factor_[j][0];
        for (Index k = 1; k < 4 && j + k < std::ssize(solved_); ++k)
          solved_[j] -= factor_[j + k][k] * solved_[j + k];
        sum[j] += one.share * solved_[j][0] + (paired ? other.share * solved_[j][1] : 0);
      }
    }
    return sum;
  }

  CubicBasis basis;
  std::vector<Candidate> candidates;
  // The weighted sum of squares.
  double total = 0;

 private:
  void add_interval(Index j, const double* powers, const double* with_y) {
    const double* const splines = basis.polynomials(j);
    for (int a = 0; a < 4; ++a) {
      for (int k = 0; k < 4; ++k) {
        double moment = 0;
        for (int l = 0; l < 4; ++l) moment += splines[4 * a + l] * powers[k + l];
        for (int b = 0; b <= a; ++b) products_[j + a][a - b] += moment * splines[4 * b + k];
        sums_[j + a] += splines[4 * a + k] * with_y[k];
      }
    }
  }

  // The second derivative at the j-th breakpoint, as factors on coefficients j + 2, j + 1 and j.
  BandRow curvature(Index j) const {
    const double span = basis.knot(j + 4) - basis.knot(j + 2);
    const double right = 6 / span / (basis.knot(j + 5) - basis.knot(j + 2));
    const double left = 6 / span / (basis.knot(j + 4) - basis.knot(j + 1));
    return {right, -right - left, left, 0};
  }

  // Every penalty leaves exactly a line unpenalised, so that their marginal likelihoods can be
  // compared. The penalty on the third derivative therefore has a weak extra term for the curvature
  // in the middle. With `follows`, the penalty is scaled by the points' local scale.
  void add_penalty(int order, bool follows, const std::vector<double>& scales) {
    Penalty& penalty = penalties_.emplace_back();
    std::vector<Roughness>& terms = penalty.terms;
    const Index intervals = basis.intervals();
    terms.reserve(intervals + 1);
    double variance = 0;
    BandRow before{};
    for (Index j = 0; j <= intervals; ++j) {
      double scale = 1;
      for (int power = 0; follows && power < 2 * order - 1; ++power) scale *= scales[j];
      const BandRow here = curvature(j);
      if (order == 2) {
        terms.push_back({j + 2, here, scale * (basis.knot(j + 4) - basis.knot(j + 2))});
      } else if (j > 0) {
        terms.push_back({j + 2,
                         {here[0], here[1] - before[0], here[2] - before[1], -before[2]},
                         scale / (basis.breaks[j] - basis.breaks[j - 1])});
        if (j > intervals / 2) variance += 1 / terms.back().precision;
      }
      if (penalties_.size() == 1) change_of_variables_.times(here[0] * here[0]);
      before = here;
    }
    if (penalties_.size() == 1) change_of_variables_.times(std::pow(3 / basis.knot(4), 2));
    if (order == 3)
      terms.push_back(
          {intervals / 2 + 2, curvature(intervals / 2), 1 / (kFirstCurvature * variance)});
    penalty.matrix.resize(products_.size());
    LogProduct prior = change_of_variables_;
    for (Roughness& term : terms) {
      double norm = 0;
      for (const double factor : term.factors) norm += factor * factor;
      term.unit = information_ / norm;
      penalty.loose = std::min(penalty.loose, term.unit / term.precision);
      penalty.taut = std::max(penalty.taut, term.unit / term.precision);
      add_term(term, term.precision, penalty.matrix.data()), prior.times(term.precision);
    }
    penalty.log_prior = prior.value();
  }

  // Sets `factor_` to the penalised equations' matrix, and returns the log determinant of the
  // prior. The second size must be the larger.
  Pair penalise(const Penalty& penalty, Pair size, double factor) {
    const bool clamped =
        size[0] < kSlackest * penalty.taut || factor * size[1] > kStiffest * penalty.loose;
    const Pair common = clamped ? Pair{} : factor * size;
    for (std::size_t j = 0; j < factor_.size(); ++j) {
      for (int k = 0; k < 4; ++k) factor_[j][k] = products_[j][k] + common * penalty.matrix[j][k];
    }
    const double count = penalty.terms.size();
    if (!clamped) return penalty.log_prior + count * Pair{std::log(common[0]), std::log(common[1])};
    LogProduct prior[2] = {change_of_variables_, change_of_variables_};
    for (const Roughness& term : penalty.terms) {
      const Pair unit = Pair{} + term.unit;
      const Pair precision =
          lesser(factor * greater(size * term.precision, kSlackest * unit), kStiffest * unit);
      prior[0].times(precision[0]), prior[1].times(precision[1]);
      add_term(term, precision, factor_.data());
    }
    return Pair{prior[0].value(), prior[1].value()};
  }

  // Solves for two sizes of one penalty. Leaves LDL' in `factor_`, with the inverse of D on its
  // diagonal, and L⁻¹·sums in `solved_`.
  std::array<Candidate, 2> solve(Index penalty, Pair size, double factor = 1) {
    const Pair log_prior = penalise(penalties_[penalty], size, factor);
    LogProduct determinants[2];
    Pair squares = Pair{} + total, pivots = Pair{} + 1, least = Pair{} + kInfinity;
    // The last three rows and their solved values, nearest first.
    PairRow one{}, two{}, three{};
    Pair first{}, second{}, third{};
    for (Index j = 0; j < std::ssize(factor_); ++j) {
      PairRow row = factor_[j];
      const Pair c = row[3], b = row[2] - c * two[1], a = row[1] - c * one[2] - b * one[1];
      row = {row[0], a * one[0], b * two[0], c * three[0]};
      const Pair pivot = row[0] - a * row[1] - b * row[2] - c * row[3];
      pivots *= pivot, least = lesser(least, pivot);
      if (j % 4 == 3) {
        for (int i = 0; i < 2; ++i) determinants[i].times(pivots[i]);
        pivots = Pair{} + 1;
      }
      row[0] = 1 / pivot;
      const Pair solved = sums_[j] - row[1] * first - row[2] * second - row[3] * third;
      squares -= solved * solved * row[0];
      factor_[j] = row, solved_[j] = solved;
      three = two, two = one, one = row, third = second, second = first, first = solved;
    }
    const auto candidate = [&](int i) {
      determinants[i].times(least[i] > 0 ? pivots[i] : kNaN);
      return Candidate{penalty, size[i], greater(0.0, squares[i]) + kLeastResidual * total,
                       determinants[i].value() - log_prior[i]};
    };
    return {candidate(0), candidate(1)};
  }

  std::vector<BandRow> products_;
  std::vector<double> sums_;
  std::vector<PairRow> factor_;
  std::vector<Pair> solved_;
  std::vector<Penalty> penalties_;
  // The squared determinant of the map from coefficients to a value, a slope and the curvatures.
  LogProduct change_of_variables_;
  // The mean weight in an interval.
  double information_ = 0;
};

// A spline's value at t. `j` is a guess at the interval that holds t, and becomes that interval.
double spline_at(const CubicBasis& basis, const std::vector<double>& coefficients, double t,
                 Index& j) {
  const std::vector<double>& breaks = basis.breaks;
  if (!(breaks[j] <= t && t < breaks[j + 1]))
    j = std::upper_bound(breaks.begin() + 1, breaks.end() - 1, t) - breaks.begin() - 1;
  const double u = (t - breaks[j]) / (breaks[j + 1] - breaks[j]), *p = basis.polynomials(j);
  double sum = 0;
  for (int a = 0; a < 4; ++a, p += 4)
    sum += coefficients[j + a] * (p[0] + u * (p[1] + u * (p[2] + u * p[3])));
  return sum;
}

}  // namespace

CubicBasis::CubicBasis(std::vector<double> places)
    : breaks(std::move(places)), polynomials_(16 * intervals()) {
  for (Index j = 0; j < intervals(); ++j) {
    // De Boor's recursion, on polynomials.
    double* const splines = &polynomials_[16 * j];
    splines[0] = 1;
    for (int degree = 1; degree < 4; ++degree) {
      for (int a = degree - 1; a >= 0; --a) {
        const double from = knot(j + 4 + a - degree), inverse = 1 / (knot(j + 4 + a) - from);
        const double start = (breaks[j] - from) * inverse;
        const double rise = (breaks[j + 1] - breaks[j]) * inverse;
        for (int k = degree; k >= 0; --k) {
          const double moved = start * splines[4 * a + k] + (k ? rise * splines[4 * a + k - 1] : 0);
          splines[4 * (a + 1) + k] += moved, splines[4 * a + k] -= moved;
        }
      }
    }
  }
}

double CubicBasis::knot(Index j) const { return breaks[std::clamp<Index>(j - 3, 0, intervals())]; }

Pilot::Pilot(LinePoints points, double least, bool known) : starts_{points.x[0]}, places_{0} {
  const double* const x = points.x;
  std::vector<double> steps;
  for (Index i = 1; i < points.count; i += points.count / 256 + 1) steps.push_back(x[i] - x[i - 1]);
  std::nth_element(steps.begin(), steps.begin() + steps.size() / 2, steps.end());
  const double longest = kLongestGap * steps[steps.size() / 2] * points.count;
  for (Index i = 1; i < points.count; ++i) {
    if (!(x[i] - x[i - 1] > longest)) continue;
    places_.push_back(places_.back() + (x[i - 1] - starts_.back()) + longest);
    ends_.push_back(x[i - 1]), starts_.push_back(x[i]);
  }
  ends_.push_back(x[points.count - 1]);
  extent_ = place(ends_.back());
  const Buffer<double> shortened(starts_.size() > 1 ? points.count : 0);
  for (Index i = 0; i < shortened.size(); ++i) shortened[i] = place(x[i]);

  double weights = points.weights ? 0 : points.count;
  for (Index i = 0; points.weights && i < points.count; ++i) weights += points.weights[i];
  mean_weight_ = weights / (points.count + points.within_freedom);
  LinePoints units = points;
  if (shortened.size()) units.x = shortened.data();
  if (points.ties_share) units.within = units.within_freedom = 0;
  fit(units, least, known);
  const bool suspect = least == 0 && freedom > kRoughFreedom;
  const Buffer<double> evened = suspect ? weights_for_unequal_noise(points) : Buffer<double>();
  if (evened.size()) {
    units.weights = points.weights = evened.data();
    units.within_freedom = points.within_freedom = units.within = 0;
    weights = std::accumulate(evened.data(), evened.data() + points.count, 0.0);
    fit(units, 0, false);
  }
  if (known || !points.weights || units.within_freedom > 0) return;

  const Index count = points.count;
  const Buffer<double> squares(count);
  evaluate(points.x, count, squares.data());
  for (Index i = 0; i < count; ++i)
    squares[i] = std::pow(points.y[i * points.stride] - squares[i], 2);
  const Buffer<double> flatter(count);
  if (points.within_freedom > 0 && dispersion > 2 * points.within / points.within_freedom) {
    // Tied rows share an effect, so together they tell little more than one. The effect's variance
    // is estimated by matching the residuals' expected size.
    const double own = points.within / points.within_freedom;
    double shared = 0;
    for (Index i = 0; i < count; ++i) shared += squares[i] / count;
    for (int step = 0; step < 20; ++step) {
      double ratio = 0;
      for (Index i = 0; i < count; ++i) ratio += squares[i] / (shared + own / points.weights[i]);
      shared *= ratio / std::max(count - freedom, 1.0);
    }
    if (!(shared > 0)) return;
    for (Index i = 0; i < count; ++i)
      flatter[i] = (shared * mean_weight_ + own) / (shared + own / points.weights[i]);
    units.weights = flatter.data();
    fit(units, least, false);
    return;
  }
  // Weights need not be inverse variances. If heavy points are as noisy as light ones, a weighted
  // mean has more variance than the likelihood estimates, so the fit is repeated with that
  // variance.
  double met = 0, plain = 0;
  for (Index i = 0; i < count; ++i) {
    met += points.weights[i] * points.weights[i] * squares[i] / weights;
    plain += points.weights[i] * squares[i] / count;
  }
  if (met > 1.2 * plain) fit(units, dispersion * met / plain, false);
}

void Pilot::fit(const LinePoints& points, double least, bool known) {
  const auto y = [&](Index i) { return points.y[i * points.stride]; };
  // A line is subtracted first, to keep digits. It need not be exact, so a sample of the points
  // serves.
  double sums[5] = {};
  for (Index i = 0; i < points.count; i += points.count / 1024 + 1) {
    const double t = (points.x[i] - points.x[0]) / extent_, rise = y(i) - y(0);
    const double w = points.weights ? points.weights[i] : 1;
    const double terms[5] = {w, w * t, w * t * t, w * rise, w * t * rise};
    for (int k = 0; k < 5; ++k) sums[k] += terms[k];
  }
  const double middle = sums[1] / sums[0], spread = sums[2] - middle * sums[1];
  slope_ = spread > 1e-9 * sums[2] ? (sums[4] - middle * sums[3]) / spread : 0;
  level_ = y(0) + sums[3] / sums[0] - slope_ * middle;
  const auto residual = [&](Index i, double t) { return y(i) - level_ - slope_ * t; };

  const Spacing spacing(points);
  std::vector<Equations> bases;
  Index intervals = std::clamp<Index>(points.count, 16, kFirstIntervals);
  for (Index before = 0; intervals >= 2 * before;) {
    bases.emplace_back(points, residual, spacing, intervals).scan(std::max(0.4 * before, 2.0));
    before = intervals, intervals = std::min({kRefinement * before, points.count, kMostIntervals});
  }

  const double residual_freedom = std::max(points.count - 2 + points.within_freedom, 0.5);
  const auto variance = [&](const Candidate& candidate) {
    const double estimate = (candidate.squares + points.within) / residual_freedom;
    return std::max({known ? 0 : estimate, least, 1e-300});
  };
  for (Equations& one : bases) {
    for (Candidate& candidate : one.candidates) {
      const double noise = variance(candidate);
      candidate.deviance = (candidate.squares + points.within) / noise +
                           residual_freedom * std::log(noise) + candidate.determinants;
    }
  }
  Equations* best = &bases[0];
  const Candidate* winner = nullptr;
  const auto choose = [&](const auto& criterion, double lowest) {
    for (Equations& one : bases) {
      for (const Candidate& candidate : one.candidates) {
        if (const double value = criterion(candidate); value < lowest)
          lowest = value, best = &one, winner = &candidate;
      }
    }
  };
  choose([](const Candidate& candidate) { return candidate.deviance; }, kInfinity);
  if (!winner) {
    basis_ = best->basis, coefficients_ = best->combine({});
    return;
  }

  // The priors expect low frequencies to dominate, so they miss a faint, fast wave. A far rougher
  // fit therefore wins if it clearly predicts better, by a strict form of Mallows' Cp.
  const Candidate* likeliest = winner;
  const auto mallows = [&](const Candidate& candidate) {
    const double cp = (candidate.squares - likeliest->squares) / variance(*likeliest) +
                      kStrictPrice * (candidate.freedom - likeliest->freedom);
    return candidate.freedom > kRefinement * likeliest->freedom ? cp : kInfinity;
  };
  choose(mallows, -kFarthestBehind);

  // A single outlier must not pass for a pattern. So a finer basis is refused if the largest
  // squared residual under the coarsest basis is over half of the gain in the sum of squares.
  if (best != &bases[0] && !bases[0].candidates.empty()) {
    const Candidate& plain =
        *std::ranges::min_element(bases[0].candidates, {}, &Candidate::deviance);
    const std::vector<double> coefficients = bases[0].combine({plain});
    double largest = 0;
    for (Index i = 0, interval = 0; i < points.count; ++i) {
      const double t = (points.x[i] - points.x[0]) / extent_;
      const double miss = residual(i, t) - spline_at(bases[0].basis, coefficients, t, interval);
      largest = std::max(largest, (points.weights ? points.weights[i] : 1) * miss * miss);
    }
    if (2 * largest > plain.squares - winner->squares)
      best = &bases[0], winner = likeliest = &plain;
  }

  std::vector<Candidate> kept;
  double total = dispersion = freedom = 0;
  for (const Candidate& candidate : best->candidates) {
    const double behind = candidate.deviance - winner->deviance;
    if (winner == likeliest ? !(behind < kFarthestBehind) : &candidate != winner) continue;
    const double share = std::exp(-behind / 2) - std::exp(-kFarthestBehind / 2);
    kept.emplace_back(candidate).share = share;
    total += share, dispersion += share * variance(candidate), freedom += share * candidate.freedom;
  }
  basis_ = best->basis, coefficients_ = best->combine(kept);
  for (double& coefficient : coefficients_) coefficient /= total;
  dispersion /= total, freedom /= total;
}

double Pilot::place(double x) const {
  const Index j = std::upper_bound(starts_.begin() + 1, starts_.end(), x) - starts_.begin() - 1;
  if (x <= ends_[j] || j + 1 == std::ssize(starts_)) return places_[j] + (x - starts_[j]);
  const double share = (x - ends_[j]) / (starts_[j + 1] - ends_[j]);
  return std::lerp(places_[j] + (ends_[j] - starts_[j]), places_[j + 1], share);
}

void Pilot::evaluate(const double* at, Index count, double* values, Index stride) const {
  for (Index i = 0, interval = 0; i < count; ++i) {
    const double t = place(at[i]) / extent_;
    values[i * stride] = level_ + slope_ * t + spline_at(basis_, coefficients_, t, interval);
  }
}

}  // namespace pysmooth
