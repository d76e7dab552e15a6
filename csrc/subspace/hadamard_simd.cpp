#include "subspace/hadamard.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

constexpr int kRadix = 8;
// The largest transform that stays in registers.
constexpr Index kLeaf = kRadix * kLanes;

template <int kStep = 1>
PYSMOOTH_INLINE Vec butterflies_within(Vec v) {
  if constexpr (kStep == kLanes) {
    return v;
  } else {
    const Vec partner = from_lanes([&](int lane) { return v[lane ^ kStep]; });
    const Vec sign = from_lanes([](int lane) { return lane & kStep ? -1.0 : 1.0; });
    return butterflies_within<2 * kStep>(fma(v, sign, partner));
  }
}

template <int kCount>
PYSMOOTH_INLINE void butterflies_across(Vec* v) {
#pragma GCC unroll 4
  for (int step = 1; step < kCount; step *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      if (i & step) continue;
      const Vec a = v[i], b = v[i + step];
      v[i] = a + b, v[i + step] = a - b;
    }
  }
}

// Joins kCount adjacent transforms of `part` entries each into one.
template <int kCount>
void join(double* values, Index part) {
  for (double* at = values; at < values + part; at += kLanes) {
    Vec v[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) v[i] = load(at + i * part);
    butterflies_across<kCount>(v);
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) store(at + i * part, v[i]);
  }
}

// Fetches the next row from memory a little at a time, while this one is computed in the cache.
struct Lookahead {
  const char* next = nullptr;
  const char* end = nullptr;

  PYSMOOTH_INLINE void advance(Index bytes) {
    if (next >= end) return;
    for (Index i = 0; i < bytes; i += 64) __builtin_prefetch(next + i, 0, 2);
    next += bytes;
  }
};

// values = H (signs * values), depth first so that most stages run in the nearest cache.
void transform(double* values, const double* signs, Index size, Lookahead& lookahead) {
  if (size < kLeaf) {
    for (Index i = 0; i < size; ++i) values[i] *= signs[i];
    for (Index step = 1; step < size; step *= 2) {
      for (Index i = 0; i < size; ++i) {
        if (i & step) continue;
        const double a = values[i], b = values[i + step];
        values[i] = a + b, values[i + step] = a - b;
      }
    }
    return;
  }
  Index part = kLeaf;
  while (part * kRadix < size) part *= kRadix;
  for (Index start = 0; start < size; start += part) {
    if (part > kLeaf) {
      transform(values + start, signs + start, part, lookahead);
      continue;
    }
    Vec v[kRadix];
#pragma GCC unroll 8
    for (int i = 0; i < kRadix; ++i) {
      v[i] =
          butterflies_within(load(values + start + i * kLanes) * load(signs + start + i * kLanes));
    }
    butterflies_across<kRadix>(v);
#pragma GCC unroll 8
    for (int i = 0; i < kRadix; ++i) store(values + start + i * kLanes, v[i]);
    // Every entry passes through at least two leaves.
    lookahead.advance(kLeaf * sizeof(double) / 2);
  }
  if (size == 8 * part) join<8>(values, part);
  if (size == 4 * part) join<4>(values, part);
  if (size == 2 * part) join<2>(values, part);
}

// One row at a time, in scratch space of its own.
class Rotator {
 public:
  explicit Rotator(const Hadamard& map)
      : map_(map), overlaps_(map.block < map.dim), work_(map.dim), spare_(map.dim) {}

  template <class Real>
  void forward(const Real* row, bool more_follow, Real* result) {
    const Index dim = map_.dim;
    for (Index j = 0; j < dim; ++j) work_[j] = row[j];
    Lookahead lookahead;
    if (more_follow) {
      lookahead = {reinterpret_cast<const char*>(row + dim),
                   reinterpret_cast<const char*>(row + 2 * dim)};
    }
    for (int stage = 0; stage < stages(); ++stage) {
      if (stage == stages() / 2) {
        for (Index j = 0; j < dim; ++j) spare_[j] = work_[map_.shuffle[j]];
        work_.swap(spare_);
      }
      transform(block_of(stage), signs_of(stage), map_.block, lookahead);
    }
    for (Index j = 0; j < map_.k; ++j) result[j] = work_[map_.kept[j]] * map_.scale;
  }

  // `ones` stands in for the signs, which here follow each transform.
  template <class Real>
  void backward(const Real* row, const double* ones, Real* result) {
    const Index dim = map_.dim;
    work_.fill(0);
    for (Index j = 0; j < map_.k; ++j) work_[map_.kept[j]] = row[j] * map_.scale;
    Lookahead none;
    for (int stage = stages() - 1; stage >= 0; --stage) {
      double* block = block_of(stage);
      const double* signs = signs_of(stage);
      transform(block, ones, map_.block, none);
      for (Index j = 0; j < map_.block; ++j) block[j] *= signs[j];
      if (stage == stages() / 2) {
        for (Index j = 0; j < dim; ++j) spare_[map_.shuffle[j]] = work_[j];
        work_.swap(spare_);
      }
    }
    for (Index j = 0; j < dim; ++j) result[j] = work_[j];
  }

 private:
  int stages() const { return overlaps_ ? 4 : 2; }
  double* block_of(int stage) const { return work_.data() + stage % 2 * (map_.dim - map_.block); }
  const double* signs_of(int stage) const { return map_.signs + stage * map_.block; }

  const Hadamard map_;
  const bool overlaps_;
  Buffer<double> work_, spare_;
};

template <class Real>
void map_rows(const Run& run, const Hadamard& map, bool transposed, const Real* rows, Index n,
              Real* result) {
  const Buffer<double> ones(transposed ? map.block : 0, 1);
  parallel_ranges(run, n, ceil_div(1 << 19, map.dim), [&](Index begin, Index end) {
    Rotator rotator(map);
    for (Index i = begin; i < end; ++i) {
      if (transposed) {
        rotator.backward(rows + i * map.k, ones.data(), result + i * map.dim);
      } else {
        rotator.forward(rows + i * map.dim, i + 1 < end, result + i * map.k);
      }
    }
  });
}

}  // namespace

void hadamard_rows(const Run& run, const Hadamard& map, bool transposed, const double* rows,
                   Index n, double* result) {
  map_rows(run, map, transposed, rows, n, result);
}

void hadamard_float_rows(const Run& run, const Hadamard& map, bool transposed, const float* rows,
                         Index n, float* result) {
  map_rows(run, map, transposed, rows, n, result);
}

}  // namespace pysmooth::PYSMOOTH_ISA
