// Carries the expansions on two axes to the query cells through an even grid.
//
// A Gaussian is the convolution of two narrower ones, and on nodes a third of a bandwidth apart the
// trapezoidal rule gives that convolution to within rounding. So a translation is the product of
// two thin matrices. One spreads a cell's expansion over the nodes around it, and the other gathers
// nodes into a query cell's polynomials. A cell has 256 coefficients but only 16 nodes, and all the
// moments of a column share one spreading.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

// A cell's nodes along each axis. The cell at position p has the nodes from kTransferNodes p on.
constexpr Index kTransferNodes = 4;
// Nodes are held in strips that are this wide on the second axis.
constexpr Index kStripWidth = kGaussianOrder;
// A cell reaches at most this many nodes to each side of its centre.
constexpr int kWidestSide = 56;

// The first node above the centre of the cell at this position.
PYSMOOTH_INLINE Index middle_node(Index position) {
  return position * kTransferNodes + kTransferNodes / 2;
}

// The grid is the sum of overlapping layers. Each holds what one block of cells has spread.
struct TransferGrid {
  // A block's cells along each axis.
  static constexpr Index kBlock[2] = {16, 32};

  // A range of nodes, strips or blocks along one axis.
  struct Range {
    PYSMOOTH_INLINE Index size() const { return end - begin; }
    Index begin, end;
  };
  struct Layer {
    // The block's occupied cells in `sources`, in order of their positions.
    Range sources;
    // The nodes on the first axis, and the strips on the second.
    Range rows, strips;
    // Where its [column][strip][row][node] lie in `values`.
    Index start;
  };
  struct Source {
    Index cell, position[2];
  };

  // The nodes that the cells from `first` to `last` reach, and the strips that hold them.
  PYSMOOTH_INLINE Range nodes_around(Index first, Index last) const {
    return {middle_node(first) - side, middle_node(last) + side};
  }
  PYSMOOTH_INLINE Range strips_around(Index first, Index last) const {
    const Range nodes = nodes_around(first, last);
    return {nodes.begin / kStripWidth, ceil_div(nodes.end, kStripWidth)};
  }
  // The blocks whose cells can reach any of these nodes.
  PYSMOOTH_INLINE Range blocks_around(int axis, Range nodes) const {
    const Index width = kBlock[axis] * kTransferNodes;
    return {greater<Index>(nodes.begin - side, 0) / width, ceil_div(nodes.end + side, width)};
  }
  static PYSMOOTH_INLINE std::uint64_t block_key(Index first, Index second) {
    return static_cast<std::uint64_t>(first) << 32 | second;
  }

  // The matrices of the nodes above a cell's centre, [node][degree]. Those of the nodes below
  // differ only in signs. Gathering has its degrees in the order of `parity_place`.
  PYSMOOTH_INLINE double* spreading(int axis) const {
    return matrices.data() + Index{axis} * (powers + 1) * side * kGaussianOrder;
  }
  PYSMOOTH_INLINE double* gathering(int axis, int power) const {
    return spreading(axis) + Index{power + 1} * side * kGaussianOrder;
  }

  // The nodes that a cell reaches to each side of its centre. It is even.
  int side;
  int powers;
  Buffer<double> matrices;
  // Numbers the layers by their blocks' keys.
  HashTable blocks;
  Buffer<Layer> layers;
  Buffer<Source> sources;
  Buffer<double> values;
};

PYSMOOTH_PER_ISA(void spread_block(const Sample& sample, const Expansion& expansion,
                                   const TransferGrid& grid, const TransferGrid::Layer& layer);)

}  // namespace pysmooth
