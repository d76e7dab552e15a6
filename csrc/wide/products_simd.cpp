#include "wide/products.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

constexpr int kFloatLanes = 2 * kLanes;
using Floats = float __attribute__((vector_size(sizeof(Vec))));
using HalfFloats = float __attribute__((vector_size(sizeof(Vec) / 2)));

// Two vectors of queries by this many rows fill the registers.
constexpr int kRegisterRows = kLanes == 8 ? kStrip : kStrip / 2;

template <class Vector>
PYSMOOTH_INLINE Vector load_floats(const float* p) {
  Vector v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}
template <class Vector>
PYSMOOTH_INLINE void store_floats(float* p, Vector v) {
  __builtin_memcpy(p, &v, sizeof v);
}

PYSMOOTH_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

PYSMOOTH_INLINE PanelBits bits_below(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((Floats)(a < b));
#elif defined(__x86_64__)
  return _mm_movemask_ps((Floats)(a < b));
#else
  const auto less = a < b;
  return (less[0] & 1) | (less[1] & 2) | (less[2] & 4) | (less[3] & 8);
#endif
}

PYSMOOTH_INLINE Index strip_size(Index dim) { return ceil_div(dim, kChunk) * kChunk * kStrip; }
PYSMOOTH_INLINE Index place_in_strip(std::size_t column) {
  return column / kChunk * kChunk * kStrip + column % kChunk;
}

// Returns the squared norm, and meanwhile fetches the stored row `next`.
PYSMOOTH_INLINE double pack_row(const ScreenFrame frame, const double* row, const char* next,
                                Index entry_size, Index dim, float* packed) {
  Vec squares = {};
  Index j = 0;
  for (; j + kLanes <= dim; j += kLanes) {
    __builtin_prefetch(next + j * entry_size, 0, 2);
    const Vec v = (load(row + j) - load(frame.centre + j)) * frame.scale;
    squares = fma(v, v, squares);
    store_floats(packed + place_in_strip(j), __builtin_convertvector(v, HalfFloats));
  }
  double norm = sum_lanes(squares);
  for (; j < dim; ++j) {
    const double v = (row[j] - frame.centre[j]) * frame.scale;
    norm += v * v;
    packed[place_in_strip(j)] = v;
  }
  return norm;
}

PYSMOOTH_INLINE void score_registers(const float* queries, const float* rows, const float* norms,
                                     Index dim, float* scores) {
  Floats left[kRegisterRows], right[kRegisterRows];
#pragma GCC unroll 12
  for (int r = 0; r < kRegisterRows; ++r) left[r] = right[r] = norms[r] - Floats{};
  for (Index done = 0; done < dim; done += kChunk, rows += kChunk * kStrip) {
    const float* end = rows + lesser<Index>(kChunk, dim - done);
#pragma GCC unroll 1
    for (const float* column = rows; column < end; ++column, queries += kPanel) {
      const Floats a = load_floats<Floats>(queries), b = load_floats<Floats>(queries + kFloatLanes);
#pragma GCC unroll 12
      for (int r = 0; r < kRegisterRows; ++r) {
        const Floats value = column[r * kChunk] - Floats{};
        left[r] = multiply_add(value, a, left[r]);
        right[r] = multiply_add(value, b, right[r]);
      }
    }
  }
#pragma GCC unroll 12
  for (int r = 0; r < kRegisterRows; ++r) {
    store_floats(scores + r * kPanel, left[r]);
    store_floats(scores + r * kPanel + kFloatLanes, right[r]);
  }
}

}  // namespace

void pack_tile(const ScreenFrame& frame, const WideRows& x, const Index* rows, int count,
               float* tile, float* norms) {
  const Index dim = x.dim;
  const Buffer<double> room = x.plain() ? Buffer<double>() : Buffer<double>(dim);
  for (int r = 0; r < ceil_div(count, kStrip) * kStrip; ++r) {
    float* packed = tile + r / kStrip * strip_size(dim) + r % kStrip * kChunk;
    norms[r] = kInfinity;
    if (r < count) {
      const double* point = read_row(x, rows[r], room.data());
      const char* next = x.stored(rows[lesser(r + 4, count - 1)]);
      const double norm = pack_row(frame, point, next, x.entry_size(), dim, packed);
      norms[r] = norm <= kFarNorm ? norm * (1 - frame.error) : kFarScore;
      if (norm <= kFarNorm) continue;
    }
    for (Index j = 0; j < dim; ++j) packed[place_in_strip(j)] = 0;
  }
}

void score_tile(const float* panel, const float* tile, const float* norms, int count, Index dim,
                float* scores) {
  for (int r = 0; r < ceil_div(count, kStrip) * kStrip; r += kRegisterRows) {
    const float* rows = tile + r / kStrip * strip_size(dim) + r % kStrip * kChunk;
    for (int query = 0; query < kPanel; query += 2 * kFloatLanes) {
      score_registers(panel + query, rows, norms + r, dim, scores + r * kPanel + query);
    }
  }
}

int find_low_scores(const float* scores, int count, const float* limits, std::uint16_t* places) {
  // First list the pairs of rows that have any low score, without branching. Most have none.
  std::uint64_t bits[kTile / 2];
  int starts[kTile / 2], pairs = 0, found = 0;
  for (int start = 0; start < count * kPanel; start += 2 * kPanel) {
    std::uint64_t low = 0;
#pragma GCC unroll 16
    for (int i = 0; i < 2 * kPanel; i += kFloatLanes) {
      low |= std::uint64_t{bits_below(load_floats<Floats>(scores + start + i),
                                      load_floats<Floats>(limits + i % kPanel))}
             << i;
    }
    bits[pairs] = low, starts[pairs] = start;
    pairs += low != 0;
  }
  // Then one bit from each pair in turn, again without a branch that depends on the data.
  while (pairs) {
    int left = 0;
    for (int i = 0; i < pairs; ++i) {
      const std::uint64_t rest = bits[i] & (bits[i] - 1);
      places[found++] = starts[i] + __builtin_ctzll(bits[i]);
      bits[left] = rest, starts[left] = starts[i];
      left += rest != 0;
    }
    pairs = left;
  }
  return found;
}

float bound_kth_score(const float* scores, Index count, Index k) {
  // Bisection on the bit patterns, mapped so that they sort as the floats do.
  const auto ordered = [](std::int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); };
  const auto key = [&](Index i) { return ordered(__builtin_bit_cast(std::int32_t, scores[i])); };
  std::int32_t low = INT32_MAX, high = INT32_MIN;
  for (Index i = 0; i < count; ++i) low = lesser(low, key(i)), high = greater(high, key(i));
  while (low < high) {
    const std::int32_t middle = (std::int64_t{low} + high) >> 1;
    // If this count overflowed, the bound would only be looser.
    std::uint32_t within = 0;
    for (Index i = 0; i < count; ++i) within += key(i) <= middle;
    if (within < k) {
      low = middle + 1;
    } else {
      high = middle;
      if (within <= k + k / 32) break;
    }
  }
  return __builtin_bit_cast(float, ordered(high));
}

void find_extreme_ratios(const float* x_scores, const PanelBounds& x_bounds, const float* z_scores,
                         const PanelBounds& z_bounds, int count, double low, double high,
                         PanelBits* doubtful) {
  for (int r = 0; r < count; ++r) {
    PanelBits inside = 0;
    for (int q = 0; q < kPanel; q += kLanes) {
      const Vec x =
          __builtin_convertvector(load_floats<HalfFloats>(x_scores + r * kPanel + q), Vec);
      const Vec z =
          __builtin_convertvector(load_floats<HalfFloats>(z_scores + r * kPanel + q), Vec);
      const Vec x_most = fma(x, splat(x_bounds.slope), load(x_bounds.upper + q));
      const Vec z_most = fma(z, splat(z_bounds.slope), load(z_bounds.upper + q));
      inside |= (below(x_most * low, z + load(z_bounds.lower + q)) &
                 below(z_most, (x + load(x_bounds.lower + q)) * high) &
                 below(max(x, z), splat(kFarScore)))
                << q;
    }
    doubtful[r] = ~inside;
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
