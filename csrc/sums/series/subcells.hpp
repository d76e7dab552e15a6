// Expands a crowded cell on two axes by way of its three by three subcells. For *_simd.cpp only.
//
// Across a subcell the Gaussian is a polynomial of lower degree, so a point adds to a third as many
// sums. The subcells' sums are then merged exactly into the cell's own coefficients.
#pragma once

#include "runtime/simd.hpp"
#include "sums/series/lattice.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Fewer points than this do not repay the merging.
constexpr Index kLeastForSubcells = 256;

PYSMOOTH_INLINE bool has_subcells(const Expansion& expansion, Index cell) {
  const Index points = expansion.cells.starts[cell + 1] - expansion.cells.starts[cell];
  return expansion.lattice.dim == 2 && points >= kLeastForSubcells;
}

// As `expand_cell`, with tensors.
void expand_by_subcells(const Sample& sample, const Expansion& expansion, Index cell,
                        double* magnitudes, double* tensors);

// The terms that subcells omit change a point's weight by at most this times the square root of the
// highest weight in its cell. For a moment, the bound grows by kSeriesGrowth with each degree.
double subcell_error(const Lattice& lattice, int top_degree);

}  // namespace pysmooth::PYSMOOTH_ISA
