// Spreads expansions over a transfer grid, and gathers polynomials from it.
//
// Each step works along one axis, on rows of kOrder numbers that belong to the other. The nodes at
// equal distances above and below a cell's centre share their multiplications.
#include "sums/series/chebyshev.hpp"
#include "sums/series/transfer_reader.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

using Range = TransferGrid::Range;

constexpr Index kSquare = kOrder * kOrder;

PYSMOOTH_INLINE void clear(double* numbers, Index count) {
  __builtin_memset(numbers, 0, count * sizeof(double));
}

// Spreads the second index of a square, [row][degree], over the nodes around `middle`, which are
// [node][row].
void spread(const double* square, const double* matrix, int side, double* middle) {
  alignas(Vec) double by_degree[kSquare];
  for (int row = 0; row < kOrder; row += kLanes) {
    for (int k = 0; k < kOrder; k += kLanes) {
      Vec part[kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) part[i] = load(square + (row + i) * kOrder + k);
      transpose(part);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) store(by_degree + (k + i) * kOrder + row, part[i]);
    }
  }
  constexpr int kWide = kOrder / kLanes, kTall = kLanes > 2 ? 2 : 1;
  for (int node = 0; node < side; node += kTall) {
    // The parts of the even and of the odd degrees.
    Vec sums[2][kTall][kWide] = {};
#pragma GCC unroll 16
    for (int step = 0; step < kOrder; ++step) {
      const int odd = step / (kOrder / 2), k = step % (kOrder / 2) * 2 + odd;
      Vec factors[kTall];
#pragma GCC unroll 2
      for (int r = 0; r < kTall; ++r) factors[r] = splat(matrix[(node + r) * kOrder + k]);
#pragma GCC unroll 8
      for (int w = 0; w < kWide; ++w) {
        const Vec term = load_once(by_degree + k * kOrder + w * kLanes);
#pragma GCC unroll 2
        for (int r = 0; r < kTall; ++r) sums[odd][r][w] = fma(factors[r], term, sums[odd][r][w]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTall * kWide; ++i) {
      const int r = i / kWide, w = i % kWide;
      double* const above = middle + (node + r) * kOrder + w * kLanes;
      double* const below = middle - (node + r + 1) * kOrder + w * kLanes;
      store(above, load(above) + (sums[0][r][w] + sums[1][r][w]));
      store(below, load(below) + (sums[0][r][w] - sums[1][r][w]));
    }
  }
}

// Gathers the nodes around `middle`, which are [node][row], into a square, [row][degree]. The
// nodes' numbers wrap around by `mask`.
void gather(const double* nodes, Index middle, Index mask, const double* matrix, int power,
            int side, double* square) {
  alignas(Vec) double combined[2][kWidestSide * kOrder];
  for (int node = 0; node < side; ++node) {
    const double* const above = nodes + ((middle + node) & mask) * kOrder;
    const double* const below = nodes + ((middle - node - 1) & mask) * kOrder;
#pragma GCC unroll 8
    for (int i = 0; i < kOrder; i += kLanes) {
      const Vec a = load(above + i), b = load(below + i);
      store(&combined[power % 2][node * kOrder + i], a + b);
      store(&combined[1 - power % 2][node * kOrder + i], a - b);
    }
  }
  clear(square, kSquare);
  constexpr int kHalf = kOrder / 2;
  for (int odd = 0; odd < 2; ++odd) {
    multiply_add<kOrder, kHalf>(combined[odd], 1, kOrder, matrix + odd * kHalf, side,
                                square + odd * kHalf);
  }
}

// Where a layer holds the first of its rows in this column and strip.
PYSMOOTH_INLINE double* nodes_of(const TransferGrid& grid, const TransferGrid::Layer& layer,
                                 Index column, Index strip) {
  const Index before = column * layer.strips.size() + strip - layer.strips.begin;
  return &grid.values[layer.start + before * layer.rows.size() * kStripWidth];
}

}  // namespace

void spread_block(const Sample& sample, const Expansion& expansion, const TransferGrid& grid,
                  const TransferGrid::Layer& layer) {
  const Index columns = sample.columns, line_size = layer.strips.size() * kSquare;
  if (layer.sources.size() == 0) return;
  clear(&grid.values[layer.start], columns * layer.strips.size() * layer.rows.size() * kStripWidth);
  // One row of cells, spread along the second axis: [column][node][degree on the first axis].
  const Buffer<double> lines(columns * line_size);
  const Buffer<double> magnitudes(columns), unstored(columns * kSquare);
  const TransferGrid::Source* const end = grid.sources.data() + layer.sources.end;
  for (const TransferGrid::Source* source = &grid.sources[layer.sources.begin]; source < end;) {
    const Index position = source->position[0];
    const TransferGrid::Source* last = source;
    while (last + 1 < end && last[1].position[0] == position) ++last;
    const Range strips = grid.strips_around(source->position[1], last->position[1]);
    for (Index c = 0; c < columns; ++c) clear(&lines[c * line_size], strips.size() * kSquare);

    for (; source <= last; ++source) {
      const Index stored = expansion.stored[source->cell];
      if (stored < 0)
        expand_cell(sample, expansion, source->cell, magnitudes.data(), unstored.data());
      const double* const tensors = stored < 0 ? unstored.data() : &expansion.tensors[stored];
      // A cell's tensors are too short for the processor to fetch ahead by itself.
      const Index next = source + 1 < end ? expansion.stored[source[1].cell] : -1;
      const Index middle = middle_node(source->position[1]) - strips.begin * kStripWidth;
      for (Index c = 0; c < columns; ++c) {
        for (Index i = 0; next >= 0 && i < kSquare; i += 8)
          __builtin_prefetch(&expansion.tensors[next + c * kSquare + i], 0, 2);
        spread(tensors + c * kSquare, grid.spreading(1), grid.side,
               &lines[c * line_size + middle * kOrder]);
      }
    }
    const Index middle = middle_node(position) - layer.rows.begin;
    for (Index c = 0; c < columns; ++c) {
      for (Index strip = strips.begin; strip < strips.end; ++strip) {
        spread(&lines[c * line_size + (strip - strips.begin) * kSquare], grid.spreading(0),
               grid.side, nodes_of(grid, layer, c, strip) + middle * kStripWidth);
      }
    }
    checkpoint();
  }
}

TransferReader::TransferReader(const Job& job, const Lattice& lattice, const TransferGrid* grid)
    : job_(job), lattice_(lattice), grid_(grid) {
  if (!grid) return;
  powers_ = Buffer<Powers>(job.monomials.up_to(job.top_degree));
  for (Index m = 0; m < powers_.size(); ++m)
    powers_[m] = {job.monomials.exponent(m, 0), job.monomials.exponent(m, 1)};
  Index count = 0;
  for (int c = 0; c < job.columns; ++c) count += job.degree(c) + 1;
  gathered_ = Buffer<double>(count * kKeptNodes * kOrder);
  polynomials_ = Buffer<double>(job.moment_count * kSquare);
  for (Index i = 0; i < kKept; ++i) positions_[i] = strips_[i] = -1;
}

void TransferReader::gather_strip(Index position, Index strip) {
  const TransferGrid& grid = *grid_;
  const Range rows = grid.nodes_around(position, position);
  const Range first = grid.blocks_around(0, rows);
  const Range second = grid.blocks_around(1, {strip * kStripWidth, (strip + 1) * kStripWidth});
  double* out = &gathered_[strip % kKept * kSquare];
  for (int c = 0; c < job_.columns; ++c) {
    alignas(Vec) double nodes[2 * kWidestSide * kStripWidth];
    clear(nodes, rows.size() * kStripWidth);
    for (Index i = first.begin; i < first.end; ++i) {
      for (Index j = second.begin; j < second.end; ++j) {
        const Index number = grid.blocks.find(TransferGrid::block_key(i, j));
        if (number < 0) continue;
        const TransferGrid::Layer& layer = grid.layers[number];
        const Range shared{greater(rows.begin, layer.rows.begin), lesser(rows.end, layer.rows.end)};
        if (strip < layer.strips.begin || strip >= layer.strips.end || shared.size() <= 0) continue;
        const double* const from =
            nodes_of(grid, layer, c, strip) + (shared.begin - layer.rows.begin) * kStripWidth;
        double* const to = nodes + (shared.begin - rows.begin) * kStripWidth;
        for (Index k = 0; k < shared.size() * kStripWidth; k += kLanes)
          store(to + k, load(to + k) + load(from + k));
      }
    }
    for (int power = 0; power <= job_.degree(c); ++power, out += kKeptNodes * kOrder)
      gather(nodes, grid.side, ~Index{0}, grid.gathering(0, power), power, grid.side, out);
  }
}

const double* TransferReader::polynomials(CellKey key) {
  const TransferGrid& grid = *grid_;
  const Index first = lattice_.position(key, 0), second = lattice_.position(key, 1);
  const Range strips = grid.strips_around(second, second);
  for (Index strip = strips.begin; strip < strips.end; ++strip) {
    const Index slot = strip % kKept;
    if (positions_[slot] != first || strips_[slot] != strip) gather_strip(first, strip);
    positions_[slot] = first, strips_[slot] = strip;
  }
  const double* column = gathered_.data();
  double* out = polynomials_.data();
  for (int c = 0; c < job_.columns; column += (job_.degree(c++) + 1) * kKeptNodes * kOrder) {
    for (Index m = 0; m < job_.monomials.up_to(job_.degree(c)); ++m, out += kSquare) {
      const Powers powers = powers_[m];
      gather(column + powers.first * kKeptNodes * kOrder, middle_node(second), kKeptNodes - 1,
             grid.gathering(1, powers.second), powers.second, grid.side, out);
    }
  }
  return polynomials_.data();
}

}  // namespace pysmooth::PYSMOOTH_ISA
