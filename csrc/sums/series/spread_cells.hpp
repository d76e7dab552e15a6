// Turns the spread route's grid into a Chebyshev series on one cell. For *_simd.cpp files only.
//
// The sum over the nodes is taken along one axis at a time. Cells that follow each other on the
// last axis share most of their planes of nodes, so each plane is reduced only once for them all.
#pragma once

#include "runtime/simd.hpp"
#include "sums/series/spread.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class CellSeries {
 public:
  // This many sums are taken side by side.
  static constexpr int kWide = 8;

  CellSeries(const Bricks& bricks, const SpreadValues& spread, int columns);

  // The series will be those of this column, with the terms whose total degree is below `order`.
  void start(int column, int order);
  void expand(CellKey cell);
  // The coefficient of the degrees a, b and c is at terms(a, b)[c * kWide]. Those of the next b
  // follow it, up to a multiple of kWide.
  PYSMOOTH_INLINE const double* terms(int a, int b) const {
    return &terms_[block(a, b) * kMostCellOrder * kWide + b % kWide];
  }

 private:
  // The planes that a stencil touches, in whole groups of kWide.
  static constexpr int kPlanes = kStencilSide + kWide;
  static constexpr int kBlocks = kMostCellOrder * kMostCellOrder / kWide;

  PYSMOOTH_INLINE static int block(int a, int b) { return (a * kMostCellOrder + b) / kWide; }
  template <class Line>
  void contract(int axis, int count, const Line& line, double* out) const;
  void reduce_planes(CellKey cell, Index first_plane);

  const Bricks& bricks_;
  const SpreadValues& spread_;
  const int columns_;
  int column_ = 0, order_ = 0;
  // The last cell, and the end of the planes that were reduced for it. That is 0 if there is none.
  CellKey cell_ = 0;
  Index planes_end_ = 0;
  // [node on axis 0][b][plane], then [block][plane modulo kPlanes][b], then [block][c][b].
  Buffer<double> lines_, planes_, terms_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
