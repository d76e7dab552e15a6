#include "sums/series/spread_cells.hpp"

namespace pysmooth::PYSMOOTH_ISA {

CellSeries::CellSeries(const Bricks& bricks, const SpreadValues& spread, int columns)
    : bricks_(bricks),
      spread_(spread),
      columns_(columns),
      lines_(kStencilSide * kMostCellOrder * kWide),
      planes_(kBlocks * kPlanes * kWide),
      terms_(kBlocks * kMostCellOrder * kWide) {}

void CellSeries::start(int column, int order) { column_ = column, order_ = order, planes_end_ = 0; }

// From the kWide values at line(node), for each node of the stencil on an axis, to at least `count`
// coefficients, [degree][kWide]. Two opposite nodes differ only in the sign of the odd degrees, so
// they are taken together.
template <class Line>
PYSMOOTH_INLINE void CellSeries::contract(int axis, int count, const Line& line,
                                          double* out) const {
  constexpr int kHalf = kStencilSide / 2, kVectors = kWide / kLanes;
  Vec folded[kHalf][2][kVectors];
  for (int node = 0; node < kHalf; ++node) {
    const double *const low = line(node), *const high = line(kStencilSide - 1 - node);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      folded[node][0][v] = load(low + v * kLanes) + load(high + v * kLanes);
      folded[node][1][v] = load(low + v * kLanes) - load(high + v * kLanes);
    }
  }
  for (int first = 0; first < count; first += kLanes) {
    Vec sums[kLanes * kVectors] = {};
    const double* series = &spread_.node_series[axis * kHalf * kMostCellOrder + first];
    for (int node = 0; node < kHalf; ++node, series += kMostCellOrder) {
#pragma GCC unroll 8
      for (int n = 0; n < kLanes * kVectors; ++n) {
        const int degree = n / kVectors;
        sums[n] = fma(splat(series[degree]), folded[node][degree % 2][n % kVectors], sums[n]);
      }
    }
#pragma GCC unroll 8
    for (int n = 0; n < kLanes * kVectors; ++n) store(out + first * kWide + n * kLanes, sums[n]);
  }
}

// Sums kWide planes over the first two axes.
void CellSeries::reduce_planes(CellKey cell, Index first_plane) {
  const Lattice& lattice = bricks_.lattice;
  const Index top = lattice.position(cell, 0) * kNodesAcrossCell - kNodesBeyondCell;
  const Index left = lattice.position(cell, 1) * kNodesAcrossCell - kNodesBeyondCell;
  const int widest = ceil_div(order_, kWide) * kWide;
  // Each line's start in the first plane of its brick on axis 0.
  const double* starts[kStencilSide];
  for (int i = 0; i < kStencilSide; ++i) {
    const Index within = (top + i) % kBrickSide;
    for (int j = 0; (i == 0 || within == 0) && j < kStencilSide; ++j) {
      if (j > 0 && (left + j) % kBrickSide) {
        starts[j] = starts[j - 1] + kBrickSide;
        continue;
      }
      const auto corner = [](Index node) { return node / kBrickSide * kCellsAcrossBrick; };
      const Index brick = bricks_.numbers.find(
          bricks_.moved(0, corner(top + i), corner(left + j), corner(first_plane)));
      starts[j] = &spread_.nodes[(brick * columns_ + column_) * kBrickNodes +
                                 (left + j) % kBrickSide * kBrickSide + first_plane % kBrickSide];
    }
    const auto line = [&](int j) { return starts[j] + within * kBrickSide * kBrickSide; };
    contract(1, widest, line, &lines_[i * kMostCellOrder * kWide]);
  }
  for (int b = 0; b < widest; ++b) {
    const int count = order_ - b / kWide * kWide;
    double sums[kMostCellOrder * kWide];
    contract(0, count, [&](int i) { return &lines_[(i * kMostCellOrder + b) * kWide]; }, sums);
    for (int a = 0; a < count; ++a) {
      double* const out = &planes_[(block(a, b) * kPlanes + first_plane % kPlanes) * kWide];
#pragma GCC unroll 8
      for (int k = 0; k < kWide; ++k) out[k * kWide + b % kWide] = sums[a * kWide + k];
    }
  }
}

void CellSeries::expand(CellKey cell) {
  if (planes_end_ > 0 && cell == cell_) return;
  const Lattice& lattice = bricks_.lattice;
  const bool follows = cell > cell_ && cell / lattice.stride(1) == cell_ / lattice.stride(1);
  const Index first = lattice.position(cell, 2) * kNodesAcrossCell - kNodesBeyondCell;
  cell_ = cell, planes_end_ = greater(follows ? planes_end_ : 0, first / kWide * kWide);
  for (; planes_end_ < first + kStencilSide; planes_end_ += kWide) reduce_planes(cell, planes_end_);

  int places[kStencilSide];
  for (int k = 0; k < kStencilSide; ++k) places[k] = (first + k) % kPlanes * kWide;
  for (int a = 0; a < order_; ++a) {
    for (int b = 0; a + b < order_; b += kWide) {
      const double* const planes = &planes_[block(a, b) * kPlanes * kWide];
      double* const out = &terms_[block(a, b) * kMostCellOrder * kWide];
      contract(2, order_ - a - b, [&](int k) { return planes + places[k]; }, out);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
