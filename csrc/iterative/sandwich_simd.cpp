// The sandwich of a local likelihood's link, from the polynomials of its fit.
#include "collect/sandwich_loop.hpp"
#include "iterative/families.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A row's score and information are linear in its a and b.
class LinkInfluences {
 public:
  static constexpr bool kBalanced = true;

  explicit LinkInfluences(const LinkSandwich& pass) : pass_(pass) {}

  void start(const Vec* polynomials) { polynomials_ = polynomials + kBeforePolynomials; }

  PYSMOOTH_INLINE void prepare(int, const BlockTerms& terms, const Vec* kernels) {
    Vec links[kFan], exponentials[kFan], equivalents[kFan];
    terms.evaluate(polynomials_, 1, links);
    terms.evaluate(polynomials_ + pass_.design.size, 1, equivalents);
    with_family(pass_.family, [&]<class F>(F) PYSMOOTH_INLINED {
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) exponentials[i] = F::exponent(links[i]);
      exp_each<kFan>(exponentials);
#pragma GCC unroll 4
      for (int i = 0; i < kFan; ++i) {
        const Vec weight = kernels[i] * equivalents[i];
        const auto of = [&](Vec a, Vec b) PYSMOOTH_INLINED -> Influence {
          return {F::derivatives(links[i], exponentials[i], a, b).score,
                  F::information(links[i], exponentials[i], F::size(a, b))};
        };
        of_a_[i] = of(weight, Vec{}), of_b_[i] = of(Vec{}, weight);
      }
    });
  }

  PYSMOOTH_INLINE Influence influence(int point, const double* values) const {
    const Vec a = splat(values[0]), b = splat(values[1]);
    return {fma(a, of_a_[point].score, b * of_b_[point].score),
            fma(a, of_a_[point].share, b * of_b_[point].share)};
  }

  Vec total_share(int) const { return splat(1); }

 private:
  const LinkSandwich& pass_;
  const Vec* polynomials_ = nullptr;
  Influence of_a_[kFan], of_b_[kFan];
};

}  // namespace

void sum_link_sandwiches(const Pass& pass, const Parts& parts, const Tree& order, Index begin,
                         Index end) {
  const auto& own = static_cast<const LinkSandwich&>(pass);
  LinkInfluences model(own);
  SandwichLoop(own, parts, model).serve(order, begin, end);
}

}  // namespace pysmooth::PYSMOOTH_ISA
