// Says what a transfer grid costs, and makes one. Not for *_simd.cpp files.
#pragma once

#include <memory>
#include <span>

#include "sums/series/transfer.hpp"

namespace pysmooth {

// Whether a grid can stand in for this lattice's translations.
bool suits_transfer(const Lattice& lattice, int top_degree);

// In the units of `kCostOfPair`.
class TransferCosts {
 public:
  TransferCosts(const Job& job, const Lattice& lattice);

  // For one query cell, if one cell in `loneliness` holds queries.
  double of_reading(double loneliness) const;
  // For the occupied cells in an area of this many cells.
  double of_spreading(double occupied, double area) const;
  // For this many products of a square of numbers with a spreading matrix, in every column.
  double of_products(double products) const { return products * product_ * columns_; }

 private:
  double product_, columns_, moments_, strips_per_cell_ = 0, powers_ = 0;
};

// Spreads the cells that these query cells reach. Returns null if that would cost more than
// `savings`, or take too much memory.
std::unique_ptr<TransferGrid> make_transfer_grid(const Job& job, const Expansion& expansion,
                                                 std::span<const CellKey> query_cells,
                                                 double savings, const Run& run);

}  // namespace pysmooth
