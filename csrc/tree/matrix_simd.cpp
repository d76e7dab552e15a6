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
  // Several strips at a time, so that the bounds are stored less often than values are loaded.
  constexpr int kStrips = 8;
  Index start = 0;
  for (; start + kStrips * width <= count; start += kStrips * width) {
    for (Index i = 0; i < width; ++i) {
      double low = lows[i], high = highs[i];
#pragma GCC unroll 8
      for (int strip = 0; strip < kStrips; ++strip) {
        const double value = values[start + strip * width + i];
        low = lesser(low, value), high = greater(high, value);
      }
      lows[i] = low, highs[i] = high;
    }
  }
  for (; start < count; start += width) {
    for (Index i = 0, end = lesser(width, count - start); i < end; ++i) {
      lows[i] = lesser(lows[i], values[start + i]), highs[i] = greater(highs[i], values[start + i]);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
