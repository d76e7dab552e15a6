// Order statistics of weighted values. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Writes the given lanes of `values` one after another. It may overwrite kLanes entries.
PYSMOOTH_INLINE void store_packed(double* out, Vec values, Lanes lanes) {
#if defined(__AVX512F__)
  store(out, _mm512_maskz_compress_pd(lanes, values));
#else
  for (int lane = 0; lane < kLanes; ++lane) *out = values[lane], out += lanes >> lane & 1;
#endif
}

class Selection {
 public:
  // Empties it, and makes room for `size` values.
  PYSMOOTH_INLINE void start(Index size) {
    values_.grow(size + kLanes), weights_.grow(size + kLanes);
    size_ = 0;
  }
  PYSMOOTH_INLINE void add(Vec values, Vec weights, Lanes lanes) {
    store_packed(&values_[size_], values, lanes), store_packed(&weights_[size_], weights, lanes);
    size_ += count_lanes(lanes);
  }

  // A weighted quickselect. Returns the smallest value at which the cumulative weight reaches
  // `rank`, which must be positive, or NaN if it never does. It destroys the values.
  double take(double rank) {
    while (size_ > 0) {
      const Index size = size_;
      store(&values_[size], splat(kNaN));
      const Vec pivot = splat(guess());
      Vec under{}, through{};
      for (Index i = 0; i < size; i += kLanes) {
        const Vec values = load(&values_[i]), weights = load(&weights_[i]);
        under += values < pivot ? weights : Vec{};
        through += values <= pivot ? weights : Vec{};
      }
      const bool lower = sum_lanes(under) >= rank;
      if (!lower && (rank -= sum_lanes(through)) <= 0) return pivot[0];
      size_ = 0;
      for (Index i = 0; i < size; i += kLanes) {
        const Vec values = load(&values_[i]);
        add(values, load(&weights_[i]), lower ? below(values, pivot) : below(pivot, values));
      }
    }
    return kNaN;
  }

 private:
  // The pivot: the median of three values from pseudo-random places, so that no input order is
  // slow.
  PYSMOOTH_INLINE double guess() {
    double sample[3];
    for (double& value : sample) {
      seed_ = seed_ * 1664525 + 1013904223;
      value = values_[seed_ * size_ >> 32];
    }
    return greater(lesser(sample[0], sample[1]), lesser(greater(sample[0], sample[1]), sample[2]));
  }

  Buffer<double> values_, weights_;
  Index size_ = 0;
  std::uint32_t seed_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
