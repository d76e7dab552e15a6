#include "sums/series/subcells.hpp"

#include "sums/series/chebyshev.hpp"
#include "sums/series/offset_reader.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

constexpr int kSide = 3, kSubcells = kSide * kSide;
// A subcell's polynomials have degrees below this on each axis.
constexpr int kDegrees = 11;
// This many points are sorted into subcells at a time.
constexpr Index kChunk = 1024;
// The polynomials of this many points must fit the first-level cache.
constexpr Index kBatch = 128, kBatchVectors = kBatch / kLanes;

// The products that a subcell keeps, in blocks of twelve, whose sums fit the registers. A row is a
// degree on the first axis, and a column one on the second. Together the blocks hold every product
// of degrees below kDegrees whose total is below 12.
struct Block {
  int first_row, rows, first_column, columns;
};
constexpr Block kBlocks[] = {{0, 2, 0, 6}, {2, 2, 0, 6}, {4, 2, 0, 6}, {6, 2, 0, 6},
                             {0, 6, 6, 2}, {8, 3, 0, 4}, {0, 4, 8, 3}};
constexpr int kBlockSize = 12, kBlockCount = sizeof kBlocks / sizeof(Block);
constexpr int kProducts = kBlockCount * kBlockSize;

// The number of degrees on the second axis that are kept beside this degree on the first.
constexpr int kept_beside(int row) {
  int count = 0;
  for (const Block block : kBlocks)
    count += block.first_row <= row && row < block.first_row + block.rows ? block.columns : 0;
  return count;
}

// Each of the cell's Chebyshev polynomials as a combination of a subcell's, along one axis.
struct Restrictions {
  constexpr Restrictions() {
    for (int part = 0; part < kSide; ++part) {
      // The cell's coordinate is (t + centre) / kSide, where t is the subcell's.
      const double centre = 2 * part + 1 - kSide;
      double terms[kOrder][kOrder] = {{1}, {centre / kSide, 1.0 / kSide}};
      for (int k = 2; k < kOrder; ++k) {
        for (int a = 0; a < k; ++a) {
          const double term = terms[k - 1][a] / kSide;
          terms[k][a] += 2 * centre * term - terms[k - 2][a];
          terms[k][a + 1] += term, terms[k][a ? a - 1 : 1] += term;
        }
      }
      for (int a = 0; a < kDegrees; ++a) {
        for (int k = 0; k < kOrder; ++k) factors[(a * kSide + part) * kOrder + k] = terms[k][a];
      }
    }
  }

  // [the subcell's degree][subcell][the cell's degree].
  double factors[kDegrees * kSide * kOrder] = {};
};
constexpr Restrictions kRestrictions;

using Polynomials = Vec[kBatchVectors][kDegrees];

// The Chebyshev polynomials at t, times a factor.
PYSMOOTH_INLINE void scaled_chebyshev(Vec t, Vec factor, Vec* out) {
  const Vec second = fma(t + t, t, splat(-1)), step = second + second;
  Vec values[kDegrees] = {factor, factor * t, factor * second};
  values[3] = fma(step, values[1], -values[1]);
#pragma GCC unroll 16
  for (int k = 4; k < kDegrees; ++k) values[k] = fma(step, values[k - 2], -values[k - 4]);
#pragma GCC unroll 16
  for (int k = 0; k < kDegrees; ++k) out[k] = values[k];
}

// Adds one block's products to `totals`, [block][product], and then those of the later blocks.
// Each block calls meanwhile(its number, vector) for each vector.
template <int kNumber = 0, class Meanwhile>
PYSMOOTH_INLINE void add_products(const Polynomials& first, const Polynomials& second,
                                  Index vectors, Vec* totals, const Meanwhile& meanwhile) {
  constexpr Block kBlock = kBlocks[kNumber];
  // The block's shorter side stays in registers while the longer one passes.
  constexpr bool kWide = kBlock.rows < kBlock.columns;
  constexpr int kHeld = kWide ? kBlock.rows : kBlock.columns;
  Vec sums[kBlockSize] = {};
  for (Index v = 0; v < vectors; ++v) {
    const auto row = reinterpret_cast<const double*>(first[v] + kBlock.first_row);
    const auto column = reinterpret_cast<const double*>(second[v] + kBlock.first_column);
    meanwhile(kNumber, v);
    Vec held[kHeld];
#pragma GCC unroll 8
    for (int i = 0; i < kHeld; ++i) held[i] = load_once((kWide ? row : column) + i * kLanes);
#pragma GCC unroll 8
    for (int j = 0; j < kBlockSize / kHeld; ++j) {
      const Vec passing = load_once((kWide ? column : row) + j * kLanes);
#pragma GCC unroll 8
      for (int i = 0; i < kHeld; ++i) {
        Vec& sum = sums[kWide ? i * kBlock.columns + j : j * kBlock.columns + i];
        sum = fma(held[i], passing, sum);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kBlockSize; ++i) totals[kNumber * kBlockSize + i] += sums[i];
  if constexpr (kNumber + 1 < kBlockCount)
    add_products<kNumber + 1>(first, second, vectors, totals, meanwhile);
}

// From one column's totals, [subcell][product], to the cell's coefficients.
void merge(const Vec* totals, double* tensor) {
  // Rows and columns are [degree][subcell] along their axes. Rows are taken in pairs.
  constexpr int kWidth = kDegrees * kSide, kHeight = kWidth + kWidth % 2;
  double sums[kHeight * kWidth] = {};
  for (int subcell = 0; subcell < kSubcells; ++subcell) {
    double* const corner = sums + subcell / kSide * kWidth + subcell % kSide;
#pragma GCC unroll 8
    for (const Block block : kBlocks) {
#pragma GCC unroll 16
      for (int i = 0; i < kBlockSize; ++i) {
        const int row = block.first_row + i / block.columns;
        const int column = block.first_column + i % block.columns;
        corner[(row * kWidth + column) * kSide] = sum_lanes(*totals++);
      }
    }
  }
  const double* const factors = kRestrictions.factors;
  double halfway[kHeight * kOrder] = {};
  for (int row = 0; row < kHeight; row += 2) {
    multiply_add<2>(sums + row * kWidth, kWidth, 1, factors, kept_beside(row / kSide) * kSide,
                    halfway + row * kOrder);
  }
  for (int i = 0; i < kOrder * kOrder; ++i) tensor[i] = 0;
  for (int row = 0; row < kOrder; row += 2) {
    multiply_add<2>(factors + row, 1, kOrder, halfway, lesser(row + 2, kDegrees) * kSide,
                    tensor + row * kOrder);
  }
}

// Up to kChunk consecutive points of a cell, listed by subcell.
class Chunk {
 public:
  // In the half-widths of each point's subcell, [axis][point].
  double offsets[2][kChunk];
  // Each list has room to be padded to whole vectors.
  std::uint16_t lists[kSubcells][kChunk + kFan];
  Index sizes[kSubcells];

  PYSMOOTH_INLINE void read(OffsetReader<2>& reader, Index first, Index count) {
    std::uint16_t* ends[kSubcells];
    for (int subcell = 0; subcell < kSubcells; ++subcell) ends[subcell] = lists[subcell];
    for (Index start = 0; start < count; start += kBinnedAtOnce) {
      const Index some = lesser(kBinnedAtOnce, count - start);
      const double* in_cell[2];
      reader.find(first + start, some, in_cell);
      alignas(Vec) Index subcells[kBinnedAtOnce];
      for (Index i = 0; i < some; i += kLanes) {
        Vec steps[2];
        for (int j = 0; j < 2; ++j) {
          const Vec place = load(in_cell[j] + i) * (kSide / 2.0);
          steps[j] = min(max(place + kRounder - kRounder, splat(-1)), splat(1));
          store(offsets[j] + start + i, 2 * (place - steps[j]));
        }
        const Vec number = fma(steps[0], splat(kSide), steps[1] + (kRounder + kSubcells / 2));
        const Mask numbers = (Mask)number - (Mask)splat(kRounder);
        __builtin_memcpy(subcells + i, &numbers, sizeof numbers);
      }
      for (Index i = 0; i < some; i += kListedAtOnce)
        append(subcells + i, start + i, lesser(kListedAtOnce, some - i), ends);
    }
    for (int subcell = 0; subcell < kSubcells; ++subcell) {
      sizes[subcell] = ends[subcell] - lists[subcell];
      for (int i = 0; i < kLanes; ++i) ends[subcell][i] = 0;
    }
  }

 private:
  static constexpr int kCountBits = 7;
  static constexpr Index kListedAtOnce = 64, kCountMask = (1 << kCountBits) - 1;

  // All the subcells' counts share one register. In memory, each would wait for the last store.
  static PYSMOOTH_INLINE void append(const Index* subcells, Index first, Index count,
                                     std::uint16_t** ends) {
    std::uint64_t counts = 0;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) {
      const Index shift = subcells[i] * kCountBits;
      ends[subcells[i]][counts >> shift & kCountMask] = first + i;
      counts += std::uint64_t{1} << shift;
    }
    for (int subcell = 0; subcell < kSubcells; ++subcell)
      ends[subcell] += counts >> subcell * kCountBits & kCountMask;
  }
};

}  // namespace

void expand_by_subcells(const Sample& sample, const Expansion& expansion, Index cell,
                        double* magnitudes, double* tensors) {
  const Cells& cells = expansion.cells;
  const Index begin = cells.starts[cell], end = cells.starts[cell + 1];
  // [column][subcell][product].
  const Buffer<Vec> totals(Index{sample.columns} * kSubcells * kProducts, Vec{});
  OffsetReader<2> reader(sample, expansion);
  Chunk chunk;
  Polynomials first_axis, second_axis;
  for (int c = 0; c < sample.columns; ++c) magnitudes[c] = 0;
  for (Index first = begin; first < end; first += kChunk) {
    if ((first - begin) % (32 * kChunk) == 31 * kChunk) checkpoint();
    const Index count = lesser(kChunk, end - first);
    chunk.read(reader, first, count);
    Index done = first;
    for (int subcell = 0; subcell < kSubcells; ++subcell) {
      for (Index start = 0; start < chunk.sizes[subcell]; start += kBatch) {
        const Index size = lesser(kBatch, chunk.sizes[subcell] - start);
        const Index vectors = ceil_div(size, kLanes);
        const std::uint16_t* const list = chunk.lists[subcell] + start;
        const auto listed = [&](const double* numbers, Index v) PYSMOOTH_INLINED {
          return from_lanes([&](int lane) { return numbers[list[v * kLanes + lane]]; });
        };
        // Later rows are requested at four evenly spaced moments of the work on each vector.
        const auto request = [&](int quarter, Index v) PYSMOOTH_INLINED {
          const int from = quarter * kLanes / 4, to = (quarter + 1) * kLanes / 4;
          reader.prefetch_after(done + v * kLanes + from, to - from);
        };
        for (Index v = 0; v < vectors; ++v) {
          request(0, v);
          scaled_chebyshev(listed(chunk.offsets[1], v), splat(1), second_axis[v]);
        }
        for (int c = 0; c < sample.columns; ++c) {
          const Index column = c - cells.first_column;
          const double* const values =
              column < 0 ? nullptr : &cells.values[column * cells.points() + first];
          Vec magnitude{};
          for (Index v = 0; v < vectors; ++v) {
            Vec value = values ? listed(values, v) : splat(1);
            if (v == vectors - 1) value = select(first_lanes(size - v * kLanes), value, Vec{});
            magnitude += abs(value);
            if (c == 0) request(1, v);
            scaled_chebyshev(listed(chunk.offsets[0], v), value, first_axis[v]);
          }
          magnitudes[c] += sum_lanes(magnitude);
          add_products(first_axis, second_axis, vectors,
                       &totals[(Index{c} * kSubcells + subcell) * kProducts],
                       [&](int block, Index v) PYSMOOTH_INLINED {
                         if (c == 0 && (block == 2 || block == 5)) request(2 + (block == 5), v);
                       });
        }
        done += size;
      }
    }
  }
  for (Index c = 0; c < sample.columns; ++c)
    merge(&totals[c * kSubcells * kProducts], tensors + c * kOrder * kOrder);
}

double subcell_error(const Lattice& lattice, int top_degree) {
  // Terms beyond this degree add nothing to the bound.
  constexpr int kCounted = 20;
  // By Cramér's inequality, the a-th derivative of K(u) is at most 1.09 sqrt(a! K(u)). Those of
  // u^p K(u) follow from u^p K = (p - 1) u^(p - 2) K - (u^(p - 1) K)'.
  double derivatives[kMostDegree + 1][kCounted + kMostDegree] = {{1.09}};
  for (int a = 1; a < kCounted + top_degree; ++a)
    derivatives[0][a] = derivatives[0][a - 1] * __builtin_sqrt(a);
  for (int p = 1; p <= top_degree; ++p) {
    for (int a = 0; a < kCounted + top_degree - p; ++a) {
      const double lower = p > 1 ? (p - 1) * derivatives[p - 2][a] / kSeriesGrowth : 0;
      derivatives[p][a] = (derivatives[p - 1][a + 1] + lower) / kSeriesGrowth;
    }
  }
  // Across a half-width w, a Chebyshev coefficient is at most 2 (w / 2)^a / a! times the
  // derivative.
  const double half_width = greater(lattice.half_width[0], lattice.half_width[1]) / kSide;
  double coefficients[kCounted] = {}, factor = 1;
  for (int a = 0; a < kCounted; factor *= half_width / 2 / ++a) {
    for (int p = 0; p <= top_degree; ++p)
      coefficients[a] = greater(coefficients[a], (a ? 2 : 1) * factor * derivatives[p][a]);
  }
  double error = 0;
  for (int a = 0; a < kCounted; ++a) {
    for (int b = kept_beside(a); b < kCounted; ++b) error += coefficients[a] * coefficients[b];
  }
  return error;
}

}  // namespace pysmooth::PYSMOOTH_ISA
