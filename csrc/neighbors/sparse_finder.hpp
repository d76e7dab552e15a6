// Exact searches among sparse rows, by the Euclidean or the cosine distance.
//
// Each column lists the rows that have an entry in it. Through those lists a query gets its
// products with all rows, and from them bounds on its distances. Whatever decides a result is then
// added up in column order, so the bits are those that dense rows would give.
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

class SparseFinder {
 public:
  // The arrays outlive this object.
  SparseFinder(const SparseRows& x, Norm norm, const Run& run);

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

  template <class Body>
  void for_each_query(const SparseRows& at, const Run& run, const Body& body) const;
  double squared(Finder::Radii radii, Index query) const;

  const SparseRows x_;
  const Norm norm_;
  // By row. The squared lengths are followed by NaN up to a whole block of the scans.
  Buffer<UnitScale> units_;
  Buffer<double> squared_lengths_;
  Index most_entries_ = 0;
  // Whether all entries are whole numbers that add up without rounding.
  bool whole_ = true;
  // Numbers the columns that have entries, so that memory is free of the width.
  HashTable columns_;
  // The lists, one column after another.
  Buffer<Index> list_starts_;
  Buffer<Row> list_rows_;
  Buffer<double> list_values_;
};

}  // namespace pysmooth
