#include "tree/locations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "tree/hash_table.hpp"

namespace pysmooth {
namespace {

// A hash of the row, without collisions for a single column. Adding zero turns -0 into 0.
std::uint64_t digest(const double* row, int dim) {
  std::uint64_t bits = 0;
  for (int j = 0; j < dim; ++j) bits = scramble(bits + std::bit_cast<std::uint64_t>(row[j] + 0.0));
  return bits;
}

// Whether, judged from a fixed sample, the typical row has an equal one.
bool repeats_often(const double* x, Index size, int dim) {
  // Among s rows drawn from n, of which each has m equals, about m s^2 / 2n pairs are equal.
  const Index draws = std::min<Index>(size, 6 * std::sqrt(size));
  std::vector<bool> drawn(size);
  const Buffer<Index> rows(draws);
  Index count = 0;
  for (Index i = 0; i < draws; ++i) {
    const Index row = rows[count] = (scramble(i + 1) >> 8) % size;
    __builtin_prefetch(x + row * dim);
    count += !drawn[row], drawn[row] = true;
  }
  // Roomy enough never to grow: a small table keeps more of its slots free.
  HashTable locations(draws < 4096 ? 2 * draws : draws);
  Buffer<Index> seen(count, 0);
  Index pairs = 0;
  for (Index i = 0; i < count; ++i)
    pairs += seen[locations.insert(digest(x + rows[i] * dim, dim))]++;
  return pairs > 0 && 2 * size * pairs >= count * count;
}

// Calls visit(row, its digest) for each row in order, some time after prefetch(its digest).
template <class Prefetch, class Visit>
void for_each_digest(const double* x, Index size, int dim, const Run& run, const Prefetch& prefetch,
                     const Visit& visit) {
  constexpr Index kBatch = 64;
  parallel_ranges(run.serial(), size, 1 << 16, [&](Index begin, Index end) {
    for (Index start = begin; start < end; start += kBatch) {
      const Index count = std::min(kBatch, end - start);
      std::uint64_t keys[kBatch];
      for (Index i = 0; i < count; ++i)
        prefetch(keys[i] =
                     dim == 1 ? digest(x + start + i, 1) : digest(x + (start + i) * dim, dim));
      for (Index i = 0; i < count; ++i) visit(start + i, keys[i]);
    }
  });
}

// False only if all rows are distinct. This is several times as fast as grouping them, because a
// Bloom filter of a few bytes a row stays in the cache. Only the rows that it suspects are
// compared.
bool may_repeat(const double* x, Index size, int dim, const Run& run) {
  const Buffer<std::uint64_t> filter(std::bit_ceil<std::uint64_t>(size / 4 + 1), 0);
  // A key's upper half chooses a word, and its lower half four bits of that word.
  const auto word_of = [words = filter.data(), count = filter.size()](std::uint64_t key) {
    return words + (key >> 32 & (count - 1));
  };
  std::vector<std::uint64_t> suspects;
  for_each_digest(
      x, size, dim, run, [=](std::uint64_t key) { __builtin_prefetch(word_of(key)); },
      [=, &suspects](Index, std::uint64_t key) {
        std::uint64_t &word = *word_of(key), bits = 0;
        for (int shift = 8; shift < 32; shift += 6) bits |= std::uint64_t{1} << (key >> shift & 63);
        if ((word & bits) == bits) suspects.push_back(key);
        word |= bits;
      });
  if (suspects.empty()) return false;
  // Of distinct rows, at most about one in 700 is suspected.
  if (std::ssize(suspects) > size / 100) return true;
  HashTable table(4 * std::ssize(suspects));
  for (const std::uint64_t key : suspects) table.insert(key);
  Index matches = 0;
  for_each_digest(
      x, size, dim, run, [&](std::uint64_t key) { table.prefetch(key); },
      [&](Index, std::uint64_t key) {
        if (table.find(key) >= 0) ++matches;
      });
  return matches > table.size();
}

// Returns the number of distinct rows. Both outputs need room for `size` entries.
Index group_rows(const double* x, Index size, int dim, Index* of_row, Index* first_row,
                 const Run& run) {
  HashTable table;
  for_each_digest(
      x, size, dim, run, [&](std::uint64_t key) { table.prefetch(key); },
      [&](Index row, std::uint64_t key) {
        const double* point = x + row * dim;
        const Index known = table.size();
        of_row[row] = table.insert(key, [&](Index group) {
          return dim == 1 || std::equal(point, point + dim, x + first_row[group] * dim);
        });
        if (table.size() > known) first_row[known] = row;
      });
  return table.size();
}

}  // namespace

Locations::Locations(const double* row_x, Index rows, int dim, Merging merging, const Run& run)
    : rows(rows), dim(dim), x(row_x), size(rows) {
  if (merging == kNever) return;
  if (!repeats_often(x, rows, dim) && (merging == kIfCommon || !may_repeat(x, rows, dim, run)))
    return;
  Buffer<Index> numbers(rows), first_row(rows);
  size = group_rows(x, rows, dim, numbers.data(), first_row.data(), run);
  if (!merged()) return;
  of_row.swap(numbers);
  counts = Buffer<Index>(size, 0), distinct_ = Buffer<double>(size * dim);
  for (Index row = 0; row < rows; ++row) ++counts[of_row[row]];
  for (Index i = 0; i < size; ++i) std::copy_n(x + first_row[i] * dim, dim, &distinct_[i * dim]);
  x = distinct_.data();
}

void Locations::total(const double* values, Index width, double* totals) const {
  std::fill_n(totals, size * width, 0.0);
  for (Index row = 0; row < rows; ++row) {
    double* total = totals + (merged() ? of_row[row] : row) * width;
    for (Index i = 0; i < width; ++i) total[i] += values[row * width + i];
  }
}

Pooled::Pooled(const Locations& locations, const double* row_weights, const double* row_y,
               int responses)
    : weights(row_weights), y(row_y), responses(responses) {
  if (!locations.merged()) return;
  totals_ = Buffer<double>(locations.size), means_ = Buffer<double>(locations.size * responses, 0);
  weights = totals_.data(), y = means_.data();
  if (row_weights) {
    locations.total(row_weights, 1, totals_.data());
  } else {
    std::copy_n(locations.counts.data(), locations.size, totals_.data());
  }
  if (responses == 0) return;
  // Each response is multiplied by its share before summing, so that the largest floats cannot
  // overflow.
  const Buffer<double> inverses(locations.size);
  for (Index i = 0; i < locations.size; ++i) {
    inverses[i] = 1 / std::max(totals_[i], std::numeric_limits<double>::min());
  }
  for (Index row = 0; row < locations.rows; ++row) {
    const Index i = locations.of_row[row];
    const double share = inverses[i] * (row_weights ? row_weights[row] : 1);
    for (int c = 0; c < responses; ++c)
      means_[i * responses + c] += row_y[row * responses + c] * share;
  }
}

}  // namespace pysmooth
