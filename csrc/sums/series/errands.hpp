// What the routes that bin their queries share. Not for *_simd.cpp files.
#pragma once

#include <algorithm>
#include <vector>

#include "sums/series/lattice.hpp"

namespace pysmooth {

// A multiply-add takes this many times as long in the tree as on a grid.
constexpr double kTreeSlowness = 2.5;
// Values that are kept for later queries need to repay only this share of their cost now.
constexpr double kRepaidIfKept = 1.0 / 3;

// Appends errands for the points or queries of one cell, with at most `most` in each.
inline void append_errands(const Cells& cells, Index cell, Index most,
                           std::vector<Errand>& errands) {
  const Index end = cells.starts[cell + 1];
  for (Index first = cells.starts[cell]; first < end; first += most)
    errands.push_back({cells.keys[cell], first, std::min(end, first + most), 0});
}

// The queries that were passed over, and those that each errand wrote to refused[errand.begin...].
inline Leftovers gather_leftovers(const std::vector<Row>& passed,
                                  const std::vector<Errand>& errands, const Buffer<Row>& refused) {
  Leftovers left{Buffer<Row>(refused.size())};
  Row* out = std::copy(passed.begin(), passed.end(), left.rows.data());
  for (const Errand& errand : errands)
    out = std::copy_n(&refused[errand.begin], errand.left_over, out);
  left.count = out - left.rows.data();
  return left;
}

}  // namespace pysmooth
