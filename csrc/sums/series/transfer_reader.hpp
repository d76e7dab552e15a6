// Gathers a transfer grid's nodes into the polynomials of query cells. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/series/transfer.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class TransferReader {
 public:
  // Without a grid, nothing can be read.
  TransferReader(const Job& job, const Lattice& lattice, const TransferGrid* grid);

  // Laid out as `CellPolynomials` takes them, and valid until the next call. Cells share most of
  // their work if they follow each other along the second axis.
  const double* polynomials(CellKey key);

 private:
  // This many strips are kept. They cover the nodes of any one cell.
  static constexpr Index kKept = 8, kKeptNodes = kKept * kStripWidth;
  static_assert(2 * kWidestSide + kStripWidth <= kKeptNodes);

  // A monomial's powers of the two axes.
  struct Powers {
    int first, second;
  };

  void gather_strip(Index position, Index strip);

  const Job& job_;
  const Lattice& lattice_;
  const TransferGrid* const grid_;
  Buffer<Powers> powers_;
  // The strips that were gathered along the first axis: [column and power][node][degree].
  Buffer<double> gathered_;
  // The query cells' position on the first axis, and the number, of each strip that is kept.
  Index positions_[kKept], strips_[kKept];
  Buffer<double> polynomials_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
