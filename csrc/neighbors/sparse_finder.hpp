// Exact searches among sparse rows, by the Euclidean or the cosine distance.
//
// An inverted index lists, for each column, the rows that have an entry in it. From those lists a
// query gets its inner products with the rows, and so bounds on its distances. Any distance that
// decides a result is then summed in column order, so the bits are those that dense rows would
// give.
//
// A query with long lists scans its products with all rows. One with short lists scans only the
// rows that it meets in them. The other rows have a product of 0, so the shortest of them are the
// nearest.
#pragma once

#include "neighbors/finder.hpp"
#include "tree/hash_table.hpp"

namespace pysmooth {

// Row i has the entries from starts[i] up to starts[i + 1], which are finite, by rising column.
struct SparseRows {
  const Index *starts, *columns;
  // One of the two is null.
  const double* values;
  const float* singles;
  Index count;
};

// The value of `short_share` at which both scans cost the same (rows H10 and Q5 of the benchmark).
constexpr double kShortShare = 0.1;

class SparseFinder {
 public:
  // The arrays outlive this object. A query's lists are short if they have at most `short_share`
  // entries for each row of x; only tests need to set that.
  SparseFinder(const SparseRows& x, Norm norm, const Run& run, double short_share = kShortShare);

  // As those of Finder.
  void count(const SparseRows& at, Finder::Radii radii, Index* counts, const Run& run) const;
  void within(const SparseRows& at, Finder::Radii radii, const Index* offsets, double* distances,
              Index* rows, const Run& run) const;
  void nearest(const SparseRows& at, Index k, double* distances, Index* rows, const Run& run) const;
  Index cover(double radius, Index* chosen, const Run& run) const;

  // Sums over each query's k nearest rows, where those tied at the k-th distance share the places
  // that are left. If there are fewer rows than k, all count.
  struct Totals {
    // [row][column].
    const double* values;
    int columns;
    // The values of k, rising.
    const Index* ks;
    Index k_count;
    // If not null, query q leaves out the rows whose label is own_labels[q]. They are its copies,
    // and number own_counts[q].
    const Index *labels, *own_labels, *own_counts;
    // [query][k][column], with one more column: the share that a row at the query itself has.
    double* sums;
  };
  void add_up(const SparseRows& at, const Totals& totals, const Run& run) const;

 private:
  class Search;
  // Packed, because most of a search's time goes into fetching these.
  struct __attribute__((packed)) Entry {
    double value;
    Row row;
  };

  void order_by_length(const Run& run);
  // The number of a column's list, or -1.
  Index list_of(Index column) const;

  template <class Body>
  void for_each_query(const SparseRows& at, const Run& run, const Body& body) const;
  double squared(Finder::Radii radii, Index query) const;

  const SparseRows x_;
  const Norm norm_;
  const double short_share_;
  // By row. The squared lengths are followed by NaN up to a whole block of the scans.
  Buffer<UnitScale> units_;
  Buffer<double> squared_lengths_;
  // The rows by squared length, and then by number. Under the cosine all lengths count as equal.
  Buffer<Index> by_length_;
  double least_squared_length_ = kInfinity;
  Index most_entries_ = 0;
  // Whether all entries are whole numbers that add up without rounding.
  bool whole_ = true;
  // If this is positive, column j uses list j. If that would waste memory, it is 0, and the hash
  // table numbers the columns that have entries.
  Index width_ = 0;
  HashTable columns_;
  // The lists, one column after another.
  Buffer<Index> list_starts_;
  Buffer<Entry> entries_;
};

}  // namespace pysmooth
