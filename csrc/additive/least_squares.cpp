#include "additive/least_squares.hpp"

#include <cmath>

#include "additive/vectors.hpp"
#include "finish/design.hpp"

namespace pysmooth {

LeastSquares::LeastSquares(const Bases& bases, const double* weights, const std::uint8_t* wanted,
                           const Run& run)
    : bases(bases), kept(bases.width), weights_(weights), lower_(bases.width * bases.width) {
  const Index size = bases.width;
  const auto inner = PYSMOOTH_DISPATCH(dot);
  bases.cross(weights, lower_.data(), run);
  parallel_for(run.serial(), size, [&](Index s) {
    double* const row = &lower_[s * size];
    for (Index t = 0; t < s; ++t)
      row[t] = (row[t] - inner(row, &lower_[t * size], nullptr, t)) * lower_[t * size + t];
    const double pivot = row[s] - inner(row, row, nullptr, s);
    const double least = (wanted ? 64 * kEpsilon : kNegligibleResidual) * row[s];
    kept[s] = (!wanted || wanted[s]) && pivot > greater(least, 1e-300);
    row[s] = kept[s] ? 1 / std::sqrt(pivot) : 0;
  });
}

void LeastSquares::take_out(double* y, double* coefficients) const {
  const Index size = bases.width;
  const Buffer<double> x(size, 0);
  bases.project(y, weights_, x.data());
  for (Index s = 0; s < size; ++s) {
    const double* const row = &lower_[s * size];
    x[s] = (x[s] - PYSMOOTH_DISPATCH(dot)(row, x.data(), nullptr, s)) * row[s];
  }
  for (Index s = size - 1; s >= 0; --s) {
    const double* const row = &lower_[s * size];
    coefficients[s] += x[s] *= row[s];
    PYSMOOTH_DISPATCH(add_multiple)(-x[s], row, s, x.data());
  }
  bases.combine(x.data(), -1, y);
}

}  // namespace pysmooth
