// The vector type of the instruction set being compiled. For *_simd.cpp files only.
//
// Those files keep everything in namespace pysmooth::PYSMOOTH_ISA and use no standard containers
// or algorithms: the linker could otherwise hand their wide instructions to an old processor.
#pragma once

#if defined(__x86_64__)
// GCC 12 warns about the deliberately undefined operands inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "runtime/memory.hpp"

namespace pysmooth::PYSMOOTH_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 8;
#elif defined(__AVX2__)
constexpr int kLanes = 4;
#else
constexpr int kLanes = 2;
#endif

using Vec = double __attribute__((vector_size(8 * kLanes)));
using Mask = decltype(Vec{} < Vec{});
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vec))));
// One bit per lane.
using Lanes = unsigned;
constexpr Lanes kAllLanes = (1u << kLanes) - 1;

PYSMOOTH_INLINE Vec splat(double x) { return x - Vec{}; }

PYSMOOTH_INLINE Vec load(const double* p) {
  Vec v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}
PYSMOOTH_INLINE void store(double* p, Vec v) { __builtin_memcpy(p, &v, sizeof v); }

template <class Lane>
PYSMOOTH_INLINE Vec from_lanes(const Lane& lane) {
#if defined(__AVX512F__)
  return Vec{lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)};
#elif defined(__AVX2__)
  return Vec{lane(0), lane(1), lane(2), lane(3)};
#else
  return Vec{lane(0), lane(1)};
#endif
}
PYSMOOTH_INLINE Vec lane_numbers() {
  return from_lanes([](int lane) { return static_cast<double>(lane); });
}

// a * b + c, fused where the processor can.
PYSMOOTH_INLINE Vec fma(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

// Both give b if either is NaN.
PYSMOOTH_INLINE Vec min(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_min_pd(a, b);
#elif defined(__AVX2__)
  return _mm256_min_pd(a, b);
#elif defined(__x86_64__)
  return _mm_min_pd(a, b);
#else
  return a < b ? a : b;
#endif
}
PYSMOOTH_INLINE Vec max(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_max_pd(a, b);
#elif defined(__AVX2__)
  return _mm256_max_pd(a, b);
#elif defined(__x86_64__)
  return _mm_max_pd(a, b);
#else
  return a > b ? a : b;
#endif
}

PYSMOOTH_INLINE Vec abs(Vec a) { return (Vec)((Mask)a & INT64_MAX); }

PYSMOOTH_INLINE Vec sqrt(Vec a) {
#if defined(__AVX512F__)
  return _mm512_sqrt_pd(a);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(a);
#else
  return from_lanes([&](int lane) { return __builtin_sqrt(a[lane]); });
#endif
}

// The lanes where a <= b, and where a < b.
#if defined(__AVX512F__)
PYSMOOTH_INLINE Lanes at_most(Vec a, Vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
PYSMOOTH_INLINE Lanes below(Vec a, Vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
PYSMOOTH_INLINE Lanes lanes_of(Mask mask) { return _mm512_movepi64_mask((__m512i)mask); }
#else
PYSMOOTH_INLINE Lanes lanes_of(Mask mask) {
#if defined(__AVX2__)
  return _mm256_movemask_pd((Vec)mask);
#elif defined(__x86_64__)
  return _mm_movemask_pd((Vec)mask);
#else
  return (mask[0] & 1) | (mask[1] & 2);
#endif
}
PYSMOOTH_INLINE Lanes at_most(Vec a, Vec b) { return lanes_of(a <= b); }
PYSMOOTH_INLINE Lanes below(Vec a, Vec b) { return lanes_of(a < b); }
#endif

// a in the given lanes and b in the others.
PYSMOOTH_INLINE Vec select(Lanes lanes, Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_mask_blend_pd(lanes, b, a);
#elif defined(__AVX2__)
  return _mm256_blendv_pd(b, a, (Vec)((Mask{} + lanes) << Mask{63, 62, 61, 60}));
#else
  const Mask chosen = {-static_cast<Index>(lanes & 1), -static_cast<Index>(lanes >> 1 & 1)};
  return (Vec)(((Mask)a & chosen) | ((Mask)b & ~chosen));
#endif
}

PYSMOOTH_INLINE Lanes first_lanes(Index count) {
  return count >= kLanes ? kAllLanes : (1u << count) - 1;
}
template <class Body>
PYSMOOTH_INLINE void for_each_lane(Lanes lanes, const Body& body) {
  for (; lanes; lanes &= lanes - 1) body(__builtin_ctz(lanes));
}

PYSMOOTH_INLINE double sum_lanes(Vec a) {
#if defined(__AVX512F__)
  return _mm512_reduce_add_pd(a);
#elif defined(__AVX2__)
  return (a[0] + a[2]) + (a[1] + a[3]);
#else
  return a[0] + a[1];
#endif
}

PYSMOOTH_INLINE double min_lanes(Vec a) {
#if defined(__AVX512F__)
  return _mm512_reduce_min_pd(a);
#elif defined(__AVX2__)
  return lesser(lesser(a[0], a[2]), lesser(a[1], a[3]));
#else
  return lesser(a[0], a[1]);
#endif
}
PYSMOOTH_INLINE double max_lanes(Vec a) { return -min_lanes(-a); }

PYSMOOTH_INLINE int count_lanes(Lanes lanes) {
  return kLanes == 2 ? (lanes + 1) / 2 : __builtin_popcount(lanes);
}

// Writes first + lane for the given lanes, without branching, and returns the new end. It may
// overwrite kLanes entries.
PYSMOOTH_INLINE Row* append_lanes(Row* out, Index first, Lanes lanes) {
#if defined(__AVX512F__)
  const __m256i numbers =
      _mm256_add_epi32(_mm256_set1_epi32(first), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_maskz_compress_epi32(lanes, numbers));
  return out + count_lanes(lanes);
#elif defined(__AVX2__)
  // For each set of lanes, their numbers packed into consecutive bytes.
  static constexpr std::uint32_t kNumbers[16] = {0,     0,       0x1,     0x100,    0x2,   0x200,
                                                 0x201, 0x20100, 0x3,     0x300,    0x301, 0x30100,
                                                 0x302, 0x30200, 0x30201, 0x3020100};
  const __m128i numbers = _mm_cvtepu8_epi32(_mm_cvtsi32_si128(kNumbers[lanes]));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_add_epi32(numbers, _mm_set1_epi32(first)));
  return out + count_lanes(lanes);
#else
  for (int lane = 0; lane < kLanes; ++lane) *out = first + lane, out += lanes >> lane & 1;
  return out;
#endif
}

// Transposes the kLanes vectors at `rows` in place.
PYSMOOTH_INLINE void transpose(Vec* rows) {
// GCC has Clang's way to shuffle only from version 12 on, and Clang lacks GCC's.
#if defined(__clang__)
#define PYSMOOTH_SHUFFLE(...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PYSMOOTH_SHUFFLE(...) __builtin_shuffle(a, b, Mask{__VA_ARGS__})
#endif
#define PYSMOOTH_EXCHANGE(step, low, high)                   \
  _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) { \
    if (i & step) continue;                                  \
    const Vec a = rows[i], b = rows[i + step];               \
    rows[i] = PYSMOOTH_SHUFFLE low;                          \
    rows[i + step] = PYSMOOTH_SHUFFLE high;                  \
  }
#if defined(__AVX512F__)
  PYSMOOTH_EXCHANGE(1, (0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15))
  PYSMOOTH_EXCHANGE(2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15))
  PYSMOOTH_EXCHANGE(4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15))
#elif defined(__AVX2__)
  PYSMOOTH_EXCHANGE(1, (0, 4, 2, 6), (1, 5, 3, 7))
  PYSMOOTH_EXCHANGE(2, (0, 1, 4, 5), (2, 3, 6, 7))
#else
  PYSMOOTH_EXCHANGE(1, (0, 2), (1, 3))
#endif
#undef PYSMOOTH_EXCHANGE
#undef PYSMOOTH_SHUFFLE
}

// Adding and subtracting this rounds a number below 2^51 to an integer.
constexpr double kRounder = 0x1.8p52;

// Replaces each x <= 1000 by 2^x, to about an ulp. Below -960 the result is 0, which keeps slow
// subnormal numbers out of the sums. The vectors are interleaved, so that their latencies overlap.
template <int kCount>
PYSMOOTH_INLINE void exp2_each(Vec* x) {
  const Vec lowest = splat(-960);
#if defined(__AVX512F__)
  // 2^x = 2^floor(x) * 2^(j/16) * 2^r with |r| <= 1/32; j is in the low bits of `rounded`.
  const Vec low_table = {1.0,
                         1.0442737824274138,
                         1.0905077326652577,
                         1.1387886347566916,
                         1.189207115002721,
                         1.241857812073484,
                         1.2968395546510096,
                         1.3542555469368927};
  const Vec high_table = {1.4142135623730951, 1.4768261459394993, 1.5422108254079407,
                          1.6104903319492543, 1.681792830507429,  1.7562521603732995,
                          1.8340080864093424, 1.9152065613971474};
  constexpr double kShift = kRounder / 16;
  constexpr double kTerms[] = {0.00015403723980749256,
                               0.0013333781576784268,
                               0.009618129106919537,
                               0.0555041086566393,
                               0.24022650695910075,
                               0.6931471805599457,
                               1};
#else
  constexpr double kShift = kRounder;
  constexpr double kTerms[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
      0.0555041086648216,     0.24022650695910097,   0.6931471805599453,     1};
#endif
  // The terms are 1 + r times a Chebyshev interpolant of (2^r - 1) / r, highest power first.
  Vec r[kCount], p[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) r[i] = x[i] - (x[i] + kShift - kShift), p[i] = splat(kTerms[0]);
#pragma GCC unroll 16
  for (unsigned k = 1; k < sizeof kTerms / sizeof(double); ++k) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) p[i] = fma(p[i], r[i], splat(kTerms[k]));
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    const Vec rounded = x[i] + kShift;
#if defined(__AVX512F__)
    const Vec entry = _mm512_permutex2var_pd(low_table, (__m512i)rounded, high_table);
    x[i] = _mm512_maskz_scalef_pd(at_most(lowest, x[i]), p[i] * entry, rounded - kShift);
#else
    x[i] = (Vec)(((Bits)p[i] + ((Bits)rounded << 52)) & (Bits)(x[i] >= lowest));
#endif
  }
}

PYSMOOTH_INLINE Vec exp2(Vec x) {
  exp2_each<1>(&x);
  return x;
}

// exp(-s / 2) = exp2(kHalfLog2E * s).
constexpr double kHalfLog2E = -0.72134752044448170368;

}  // namespace pysmooth::PYSMOOTH_ISA
