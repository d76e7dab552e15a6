#include "additive/backfitting.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "additive/vectors.hpp"
#include "finish/polynomials.hpp"

namespace pysmooth {
namespace {

constexpr int kMostSweeps = 400;
// Plain sweeps go on while each step is at most this share of the one before.
constexpr double kFast = 0.2;
// GMRES keeps a copy of all the curves for each of its steps: as many as fit in this many values,
// within these bounds.
constexpr Index kKrylovValues = 1 << 26, kFewestSteps = 12, kMostSteps = 60;

// A sweep is an affine map of the curves, [term][row].
class Sweeper {
 public:
  Sweeper(const LeastSquares& joint, const std::vector<SmoothTerm>& terms, const double* weights,
          const Run& run)
      : rows(joint.bases.rows),
        size(rows * std::ssize(terms)),
        coefficients(joint.bases.width),
        joint_(joint),
        terms_(terms),
        weights_(weights),
        run_(run),
        residuals_(rows),
        degrees_(rows) {
    for (const SmoothTerm& term : terms) designs_.emplace_back(*term.space, term.degree, 1);
    for (Index i = 0; i < rows; ++i) total_weight_ += weights ? weights[i] : 1;
  }

  // The weighted mean product, summed over the terms.
  double inner(const double* a, const double* b, Index count) const {
    double sum = 0;
    for (Index i = 0; i < count; i += rows)
      sum += PYSMOOTH_DISPATCH(dot)(a + i, b + i, weights_, rows);
    return sum / total_weight_;
  }
  double norm(const double* a, Index count) const { return std::sqrt(inner(a, a, count)); }

  // A null `y` is zeros, which gives the map's linear part.
  void sweep(const double* y, const double* before, double* after) {
    const auto add = PYSMOOTH_DISPATCH(add_multiple);
    double* const residuals = residuals_.data();
    y ? void(std::copy_n(y, rows, residuals)) : residuals_.fill(0);
    for (Index first = 0; first < size; first += rows) add(-1, before + first, rows, residuals);
    coefficients.fill(0);
    joint_.take_out(residuals, coefficients.data());
    for (Index j = 0; j < std::ssize(terms_); ++j) {
      add(1, before + j * rows, rows, residuals);
      std::copy_n(residuals, rows, terms_[j].partial_residuals);
      smooth(j, after + j * rows);
      add(-1, after + j * rows, rows, residuals);
    }
    ++sweeps;
  }

  const Index rows, size;
  // Those of `joint` in the last sweep.
  Buffer<double> coefficients;
  int sweeps = 0;

 private:
  void smooth(Index j, double* curve) {
    const SmoothTerm& term = terms_[j];
    const Pooled pooled(*term.locations, weights_, term.partial_residuals, 1);
    fit_polynomials(Sample(*term.space, true, pooled.weights, pooled.y, 1), designs_[j],
                    term.windows, {0, curve, degrees_.data()}, run_,
                    {norm(term.partial_residuals, rows)});
    term.locations->spread(curve, 1);
    std::fill_n(term.coefficients, term.own->bases.width, 0.0);
    term.own->take_out(curve, term.coefficients);
  }

  const LeastSquares& joint_;
  const std::vector<SmoothTerm>& terms_;
  const double* const weights_;
  const Run& run_;
  std::deque<Design> designs_;
  Buffer<double> residuals_;
  Buffer<std::int8_t> degrees_;
  double total_weight_ = 0;
};

// One cycle of GMRES, which moves `curves` towards the sweep's fixed point. `step` is how a sweep
// moves them now, and has this `length`.
void accelerate(Sweeper& sweeper, double* curves, const double* step, double length, double goal) {
  const Index size = sweeper.size,
              most = std::clamp(kKrylovValues / size, kFewestSteps, kMostSteps);
  const auto add = PYSMOOTH_DISPATCH(add_multiple);
  std::vector<Buffer<double>> directions;
  // The columns of a triangular matrix, the rotations that made it so, and its right-hand side.
  std::vector<std::vector<double>> columns;
  std::vector<double> cosines, sines, right{length};
  Buffer<double> next(size);
  std::copy_n(step, size, next.data());
  for (Index k = 0; k < most && std::abs(right[k]) > goal && sweeper.sweeps < kMostSweeps; ++k) {
    double* const direction = directions.emplace_back(size, 0).data();
    add(1 / length, next.data(), size, direction);
    sweeper.sweep(nullptr, direction, next.data());
    for (Index i = 0; i < size; ++i) next[i] = direction[i] - next[i];
    std::vector<double> column(k + 1);
    for (Index s = 0; s <= k; ++s) {
      column[s] = sweeper.inner(next.data(), directions[s].data(), size);
      add(-column[s], directions[s].data(), size, next.data());
    }
    length = sweeper.norm(next.data(), size);
    for (Index s = 0; s < k; ++s) {
      const double upper = cosines[s] * column[s] + sines[s] * column[s + 1];
      column[s + 1] = cosines[s] * column[s + 1] - sines[s] * column[s], column[s] = upper;
    }
    const double diagonal = std::hypot(column[k], length);
    // A sweep leaves this direction as it is, so the equations do not determine it.
    if (!(diagonal > 1e-12)) break;
    cosines.push_back(column[k] / diagonal), sines.push_back(length / diagonal);
    right.push_back(-sines[k] * right[k]), right[k] *= cosines[k];
    column[k] = diagonal, columns.push_back(column);
  }
  for (Index k = std::ssize(columns) - 1; k >= 0; --k) {
    right[k] /= columns[k][k];
    for (Index s = 0; s < k; ++s) right[s] -= columns[k][s] * right[k];
    add(right[k], directions[k].data(), size, curves);
  }
}

}  // namespace

bool backfit(const LeastSquares& joint, const std::vector<SmoothTerm>& terms, const double* weights,
             const double* y, double tolerance, double* coefficients, double* fitted,
             const Run& run) {
  Sweeper sweeper(joint, terms, weights, run);
  const Index rows = sweeper.rows, size = sweeper.size, width = joint.bases.width;
  const auto add = PYSMOOTH_DISPATCH(add_multiple);
  Buffer<double> rest(rows), curves(size), after(size), step(size);
  std::copy_n(y, rows, rest.data());
  std::fill_n(coefficients, width, 0.0);
  // The second pass mends what nearly dependent columns cost the first.
  for (int pass = 0; pass < 2; ++pass) joint.take_out(rest.data(), coefficients);
  const double goal = tolerance * sweeper.norm(rest.data(), rows);
  for (Index j = 0; j < std::ssize(terms); ++j)
    std::copy_n(terms[j].curve, rows, &curves[j * rows]);
  if (goal == 0) curves.fill(0);

  double length = kInfinity;
  for (bool slow = false;;) {
    sweeper.sweep(rest.data(), curves.data(), after.data());
    for (Index i = 0; i < size; ++i) step[i] = after[i] - curves[i];
    const double last = length;
    length = sweeper.norm(step.data(), size);
    if (!(length > goal) || sweeper.sweeps >= kMostSweeps || (slow && length > 0.9 * last)) break;
    slow |= length > kFast * last;
    slow ? accelerate(sweeper, curves.data(), step.data(), length, goal / 2) : curves.swap(after);
  }

  add(1, sweeper.coefficients.data(), width, coefficients);
  std::fill_n(fitted, rows, 0.0);
  joint.bases.combine(coefficients, 1, fitted);
  for (Index j = 0; j < std::ssize(terms); ++j) {
    std::copy_n(&after[j * rows], rows, terms[j].curve);
    add(1, terms[j].curve, rows, fitted);
  }
  return length <= goal;
}

}  // namespace pysmooth
