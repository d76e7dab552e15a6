#include "grid/duplicates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "grid/hash_table.hpp"

namespace pysmooth {
namespace {

// One-to-one for a single column. Adding zero makes -0 and 0 alike.
std::uint64_t digest(const double* row, int dim) {
  std::uint64_t bits = 0;
  for (int j = 0; j < dim; ++j) bits = scramble(bits + std::bit_cast<std::uint64_t>(row[j] + 0.0));
  return bits;
}

}  // namespace

bool repeats_often(const double* x, Index size, int dim) {
  // Among s rows drawn from n, of which each has m equals, about m s^2 / 2n pairs are equal.
  const Index draws = std::min<Index>(size, 6 * std::sqrt(size));
  HashTable rows(draws), locations(draws);
  Buffer<Index> seen(draws, 0);
  Index pairs = 0;
  for (Index i = 0; i < draws; ++i) {
    const Index row = (scramble(i + 1) >> 8) % size, known = rows.size();
    if (rows.insert(row) == known) pairs += seen[locations.insert(digest(x + row * dim, dim))]++;
  }
  return pairs > 0 && 2 * size * pairs >= rows.size() * rows.size();
}

Index group_rows(const double* x, Index size, int dim, Index* group_of_row, Index* first_row,
                 const Run& run) {
  constexpr Index kBatch = 64;
  HashTable table;
  parallel_ranges(run.serial(), size, 1 << 16, [&](Index begin, Index end) {
    for (Index start = begin; start < end; start += kBatch) {
      const Index count = std::min(kBatch, end - start);
      std::uint64_t keys[kBatch];
      for (Index i = 0; i < count; ++i)
        table.prefetch(keys[i] = digest(x + (start + i) * dim, dim));
      for (Index row = start; row < start + count; ++row) {
        const double* point = x + row * dim;
        const Index known = table.size();
        group_of_row[row] = table.insert(keys[row - start], [&](Index group) {
          return dim == 1 || std::equal(point, point + dim, x + first_row[group] * dim);
        });
        if (table.size() > known) first_row[known] = row;
      }
    }
  });
  return table.size();
}

}  // namespace pysmooth
