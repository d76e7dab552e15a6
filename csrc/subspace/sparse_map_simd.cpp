#include "subspace/sparse_map.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The entries of one column at a time.
class Column {
 public:
  explicit Column(const SparseMap& map)
      : places(map.blocks), signs(map.blocks), map_(map), starts_(map.blocks + 1) {
    for (Index b = 0; b <= map.blocks; ++b) starts_[b] = b * map.k / map.blocks;
  }

  // Uses SplitMix64 (Steele, Lea and Flood, 2014), which can jump straight to any column's outputs.
  PYSMOOTH_INLINE void draw(Index column) {
    constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;
    const Index blocks = map_.blocks;
    const std::uint64_t* __restrict starts = starts_.data();
    Index* __restrict place = places.data();
    double* __restrict sign = signs.data();
    std::uint64_t state = map_.seed + kStep * column * blocks;
    for (Index b = 0; b < blocks; ++b) {
      std::uint64_t bits = state += kStep;
      bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
      bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
      bits ^= bits >> 31;
      place[b] = starts[b] + ((bits >> 32) * (starts[b + 1] - starts[b]) >> 32);
      sign[b] = __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, 1.0) | bits << 63);
    }
  }

  const Buffer<Index> places;
  const Buffer<double> signs;

 private:
  const SparseMap map_;
  const Buffer<std::uint64_t> starts_;
};

PYSMOOTH_INLINE double entry_size(const SparseMap& map) { return 1 / __builtin_sqrt(map.blocks); }

template <class Real>
void map_sparse_rows(const Run& run, const SparseMap& map, const MappedRows& rows,
                     const Real* values, Real* result) {
  const double size = entry_size(map);
  parallel_ranges(run, rows.count, 32, [&](Index begin, Index end) {
    Column column(map);
    Buffer<double> sums(map.k);
    for (Index row = begin; row < end; ++row) {
      sums.fill(0);
      for (Index i = rows.starts[row]; i < rows.starts[row + 1]; ++i) {
        if (i % 4096 == 4095) checkpoint();
        column.draw(rows.columns[i]);
        const double value = values[i];
        for (Index b = 0; b < map.blocks; ++b) sums[column.places[b]] += column.signs[b] * value;
      }
      for (Index c = 0; c < map.k; ++c) result[row * map.k + c] = sums[c] * size;
    }
  });
}

// A tile of rows, one in each lane of a few vectors, shares the drawing of each column.
template <class Real>
void map_dense_rows(const Run& run, const SparseMap& map, const MappedRows& rows,
                    const Real* values, Real* result) {
  constexpr int kRows = 16, kVectors = kRows / kLanes;
  const double size = entry_size(map);
  parallel_ranges(run, rows.count, kRows, [&](Index begin, Index end) {
    Column column(map);
    const Buffer<Vec> sums(map.k * kVectors, Vec{});
    const Real* row[kRows];
    for (int r = 0; r < kRows; ++r) row[r] = values + lesser(begin + r, end - 1) * rows.dim;
    for (Index j = 0; j < rows.dim; ++j) {
      if (j % 4096 == 4095) checkpoint();
      column.draw(j);
      Vec entries[kVectors];
      for (int v = 0; v < kVectors; ++v)
        entries[v] = from_lanes([&](int lane) -> double { return row[v * kLanes + lane][j]; });
      for (Index b = 0, blocks = map.blocks; b < blocks; ++b) {
        Vec* const sum = &sums[column.places[b] * kVectors];
        const Vec sign = splat(column.signs[b]);
        // The product is exact, so fusing changes no bit.
        for (int v = 0; v < kVectors; ++v) sum[v] = fma(sign, entries[v], sum[v]);
      }
    }
    for (Index r = 0; r < end - begin; ++r) {
      Real* const out = result + (begin + r) * map.k;
      for (Index c = 0; c < map.k; ++c) out[c] = sums[c * kVectors + r / kLanes][r % kLanes] * size;
    }
  });
}

template <class Real>
void map_rows(const Run& run, const SparseMap& map, const MappedRows& rows, const Real* values,
              void* result) {
  const auto apply = rows.starts ? map_sparse_rows<Real> : map_dense_rows<Real>;
  apply(run, map, rows, values, static_cast<Real*>(result));
}

}  // namespace

void map_sparsely(const Run& run, const SparseMap& map, const MappedRows& rows, void* result) {
  rows.singles ? map_rows(run, map, rows, rows.singles, result)
               : map_rows(run, map, rows, rows.values, result);
}

void list_entries(const SparseMap& map, Index first, Index count, Index* places, double* values) {
  Column column(map);
  const double size = entry_size(map);
  for (Index j = first; j < first + count; ++j) {
    column.draw(j);
    for (Index b = 0; b < map.blocks; ++b)
      *places++ = column.places[b], *values++ = column.signs[b] * size;
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
