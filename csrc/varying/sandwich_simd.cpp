// The sandwiches of varying coefficients, from their equivalent kernels.
#include "collect/sandwich_loop.hpp"
#include "varying/question.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A row's weight in a coefficient is its kernel weight, times its own weight, times a polynomial
// for each regressor. Its share is that weight times the polynomials once more.
template <int kRegressors>
class CoefficientInfluences {
 public:
  static constexpr bool kBalanced = false;

  explicit CoefficientInfluences(const CoefficientSandwiches& pass)
      : pass_(pass), by_regressor_(regressors() * kFan) {}

  void start(const Vec* polynomials) { polynomials_ = polynomials; }

  PYSMOOTH_INLINE void prepare(int k, const BlockTerms& terms, const Vec* kernels) {
    for (int l = 0; l < regressors(); ++l)
      terms.evaluate(equivalent(k) + l, regressors(), &by_regressor_[l * kFan]);
    kernels_ = kernels;
  }

  PYSMOOTH_INLINE Influence influence(int point, const double* values) const {
    Vec sum = values[1] * by_regressor_[point];
    for (int l = 1; l < regressors(); ++l)
      sum = fma(splat(values[1 + l]), by_regressor_[l * kFan + point], sum);
    const Vec weight = kernels_[point] * values[0] * sum;
    return {weight * values[1 + regressors()], weight * sum};
  }

  // The coefficient that a fit to the equivalent kernel's own polynomials would have.
  Vec total_share(int k) const {
    Vec total = equivalent(k)[k];
    for (int l = 1; k == 0 && pass_.centres && l < regressors(); ++l)
      total -= pass_.centres[l] * equivalent(k)[l];
    return total;
  }

 private:
  PYSMOOTH_INLINE int regressors() const { return kRegressors ? kRegressors : pass_.sandwiches; }
  PYSMOOTH_INLINE const Vec* equivalent(int k) const {
    return polynomials_ + k * regressors() * pass_.design.size;
  }

  const CoefficientSandwiches& pass_;
  const Vec* polynomials_ = nullptr;
  // [regressor][point].
  Buffer<Vec> by_regressor_;
  const Vec* kernels_ = nullptr;
};

}  // namespace

void sum_coefficient_sandwiches(const Pass& pass, const Parts& parts, const Tree& order,
                                Index begin, Index end) {
  const auto& own = static_cast<const CoefficientSandwiches&>(pass);
  const auto serve = [&](auto model) { SandwichLoop(own, parts, model).serve(order, begin, end); };
  own.sandwiches == 2 ? serve(CoefficientInfluences<2>(own)) : serve(CoefficientInfluences<0>(own));
}

}  // namespace pysmooth::PYSMOOTH_ISA
