// Numbers the rows that share a column with one sparse query, in the order in which it meets them.
//
// Unlike HashTable it never grows, clears quickly, and does not branch on whether a row is new.
#pragma once

#include <algorithm>
#include <bit>

#include "tree/hash_table.hpp"

namespace pysmooth {

class MetRows {
 public:
  // Empties the table, and makes room for `most` rows.
  void start(Index most) {
    // A table that is nearly empty seldom needs a second probe.
    const int bits = std::bit_width<std::uint64_t>(8 * most + 8);
    shift_ = 64 - bits, mask_ = (Index{1} << bits) - 1, size_ = 0;
    slots_.grow(mask_ + 1), rows_.grow(most + 1);
    std::fill_n(slots_.data(), mask_ + 1, 0);
    rows_[0] = -1;
  }

  Index size() const { return size_; }
  Row operator[](Index number) const { return rows_[number + 1]; }
  bool holds(Row row) const { return slot(row) != 0; }

  Index insert(Row row) {
    Row& found = slot(row);
    const Index is_new = found == 0;
    size_ += is_new;
    const Index place = found + is_new * size_;
    found = place, rows_[place] = row;
    return place - 1;
  }

 private:
  Row& slot(Row row) const {
    for (Index i = row * kGolden >> shift_;; i = (i + 1) & mask_) {
      // The product is 0 if the slot is free or holds this row. One test covers both, and nearly
      // always passes.
      if (Index{slots_[i]} * (rows_[slots_[i]] ^ row) == 0) return slots_[i];
    }
  }

  int shift_ = 0;
  Index mask_ = 0, size_ = 0;
  // A slot holds a place in `rows_`, which starts at 1, or 0 if it is free.
  Buffer<Row> slots_, rows_;
};

}  // namespace pysmooth
