// Weighted totals of responses by cell. Memory grows with the number of occupied cells.
#pragma once

#include "histogram/cell_keys.hpp"
#include "runtime/parallel.hpp"
#include "tree/hash_table.hpp"

namespace pysmooth {

class Histogram {
 public:
  // `x` and `y` are row-major, and `weights` may be null. `x` and `axes` outlive this object.
  Histogram(const double* x, Index size, int dim, const Axis* axes, bool binned,
            const double* weights, const double* y, int responses, const Run& run);

  // Where the grid has few cells they are all numbered, empty ones too.
  Index cells() const { return dense_ ? static_cast<Index>(grid_.cells) : table_.size(); }
  // Moves the totals out, [cell][weight, weight times each response].
  void take_totals(double* totals);
  // Each query's cell, or -1 if it has no number.
  void locate(const double* at, Index count, Index* cells, const Run& run) const;
  // For each query, the number of its cell along each column, counted from the origin.
  void place(const double* at, Index count, double* numbers, const Run& run) const;
  // The same for each cell that has a number.
  void place_cells(double* numbers) const;

 private:
  // Kahan's sum, since one cell may hold all the rows.
  struct Total {
    double sum, excess;
    void add(double term) {
      const double corrected = term - excess, next = sum + corrected;
      excess = (next - sum) - corrected, sum = next;
    }
  };

  template <class Body>
  void for_batches(const double* x, Index count, const Run& run, const Body& body) const;
  bool holds(Index cell, const double* point) const;
  void number_cells(std::uint64_t* keys, Index first, Index count);

  const double* const x_;
  const int columns_;
  CellGrid grid_;
  bool dense_;
  HashTable table_;
  // Unless all cells are numbered: one row from each. It also tells cells apart when the keys are
  // hashes.
  Buffer<Index> witnesses_;
  Buffer<Total> totals_;
};

}  // namespace pysmooth
