#include "tree/matrix.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

bool copy_finite(const double* values, Index count, double* copy) {
  // Only an exponent of all ones carries into the sign bit.
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52, kOne = std::uint64_t{1} << 52;
  std::uint64_t carries = 0;
  for (Index i = 0; i < count; ++i) {
    carries |= (__builtin_bit_cast(std::uint64_t, values[i]) & kExponent) + kOne;
    if (copy) copy[i] = values[i];
  }
  return carries >> 63 == 0;
}

void bound_strips(const double* values, Index count, Index width, double* __restrict lows,
                  double* __restrict highs) {
  for (Index start = 0; start < count; start += width) {
    for (Index i = 0, end = lesser(width, count - start); i < end; ++i) {
      lows[i] = lesser(lows[i], values[start + i]), highs[i] = greater(highs[i], values[start + i]);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
