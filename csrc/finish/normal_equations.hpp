// The one solver: an LDL' factorisation of each lane's normal equations. For *_simd.cpp only.
#pragma once

#include "finish/design.hpp"
#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// kSize is the number of terms, or 0 if that is known only at run time.
template <int kSize>
class NormalEquations {
 public:
  PYSMOOTH_INLINE static constexpr Index space(int size) { return size * (size + 2); }

  // `keep(term, pivot, squares)` gives the lanes that keep a term. `pivot` is the weighted sum of
  // squares of its residual on the earlier terms, and `squares` that of the term itself.
  // `design` needs only the `size` and `product` of a Design.
  template <class Terms, class Keep>
  PYSMOOTH_INLINE NormalEquations(const Terms& design, const Vec* moments, Vec* scratch,
                                  const Keep& keep)
      : size_(design.size), inverses_(scratch), lower_(scratch + 2 * size()) {
    const int n = size();
    Vec* const row = scratch + n;
    for (int s = 0; s < n; ++s) {
      const Vec squares = moments[design.product[s * n + s]];
      Vec pivot = squares;
      for (int t = 0; t < s; ++t) {
        Vec entry = moments[design.product[s * n + t]];
        for (int k = 0; k < t; ++k) entry = fma(-row[k], lower_[t * n + k], entry);
        row[t] = entry;
        lower_[s * n + t] = entry * inverses_[t];
        pivot = fma(-entry, lower_[s * n + t], pivot);
      }
      inverses_[s] = select(keep(s, pivot, squares), 1 / pivot, Vec{});
    }
  }

  PYSMOOTH_INLINE int size() const { return kSize ? kSize : size_; }
  PYSMOOTH_INLINE Vec inverse_weight() const { return inverses_[0]; }

  // In place. A dropped term's coefficient is 0.
  PYSMOOTH_INLINE void solve(Vec* x) const {
    const int n = size();
    for (int s = 1; s < n; ++s) {
      for (int t = 0; t < s; ++t) x[s] = fma(-lower_[s * n + t], x[t], x[s]);
    }
    for (int s = 0; s < n; ++s) x[s] *= inverses_[s];
    for (int s = n - 1; s > 0; --s) {
      for (int t = 0; t < s; ++t) x[t] = fma(-lower_[s * n + t], x[s], x[t]);
    }
  }

 private:
  const int size_;
  Vec *const inverses_, *const lower_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
