#include "histogram/histogram.hpp"

#include <algorithm>

namespace pysmooth {
namespace {
constexpr Index kBatch = 128;
}

// Calls body(keys, first row, rows).
template <class Body>
void Histogram::for_batches(const double* x, Index count, const Run& run, const Body& body) const {
  const auto find_keys = PYSMOOTH_DISPATCH(cell_keys);
  parallel_ranges(run, count, 1 << 15, [&](Index begin, Index end) {
    std::uint64_t keys[kBatch];
    for (Index first = begin; first < end; first += kBatch) {
      const Index size = std::min(kBatch, end - first);
      find_keys(grid_, x + first * grid_.dim, size, keys);
      for (Index i = 0; !dense_ && i < size; ++i) table_.prefetch(keys[i]);
      body(keys, first, size);
    }
  });
}

Histogram::Histogram(const double* x, Index size, int dim, const Axis* axes, bool binned,
                     const double* weights, const double* y, int responses, const Run& run)
    : x_(x),
      columns_(1 + responses),
      grid_{axes, dim, binned, Buffer<double>(dim), Buffer<double>(dim), Buffer<Slack>(dim)} {
  PYSMOOTH_DISPATCH(measure_grid)(grid_);
  dense_ = grid_.cells <= size / 2 + 1024;
  if (dense_) totals_ = Buffer<Total>(cells() * columns_, Total{});
  for_batches(x, size, run.serial(), [&](std::uint64_t* cells, Index first, Index count) {
    if (!dense_) number_cells(cells, first, count);
    for (Index i = 0, row = first; i < count; ++i, ++row) {
      Total* totals = &totals_[cells[i] * (1 + responses)];
      const double weight = weights ? weights[row] : 1;
      totals[0].add(weight);
      for (int c = 0; c < responses; ++c) totals[1 + c].add(weight * y[row * responses + c]);
    }
  });
}

bool Histogram::holds(Index cell, const double* point) const {
  return grid_.ranked() ||
         PYSMOOTH_DISPATCH(same_cell)(grid_, point, x_ + witnesses_[cell] * grid_.dim);
}

// Replaces keys by the numbers of their cells, and opens those that are new.
void Histogram::number_cells(std::uint64_t* keys, Index first, Index count) {
  totals_.grow((cells() + count) * columns_);
  witnesses_.grow(cells() + count);
  for (Index i = 0; i < count; ++i) {
    const Index known = table_.size();
    const double* point = x_ + (first + i) * grid_.dim;
    keys[i] = table_.insert(keys[i], [&](Index cell) { return holds(cell, point); });
    if (table_.size() == known) continue;
    std::fill_n(&totals_[known * columns_], columns_, Total{});
    witnesses_[known] = first + i;
  }
}

void Histogram::take_totals(double* totals) {
  const Index size = std::min(cells() * columns_, totals_.size());
  for (Index i = 0; i < size; ++i) totals[i] = totals_[i].sum;
  totals_ = {};
}

void Histogram::place(const double* at, Index count, double* numbers, const Run& run) const {
  parallel_ranges(run, count, 1 << 15, [&](Index begin, Index end) {
    for (Index i = begin * grid_.dim; i < end * grid_.dim; i += grid_.dim)
      PYSMOOTH_DISPATCH(cell_numbers)(grid_, at + i, numbers + i);
  });
}

void Histogram::place_cells(double* numbers) const {
  const int dim = grid_.dim;
  for (Index cell = 0; cell < cells(); ++cell, numbers += dim) {
    if (!dense_) {
      PYSMOOTH_DISPATCH(cell_numbers)(grid_, x_ + witnesses_[cell] * dim, numbers);
      continue;
    }
    Index rest = cell;
    for (int j = dim - 1; j >= 0; --j) {
      const Index extent = grid_.extent[j];
      numbers[j] = grid_.first[j] + rest % extent, rest /= extent;
    }
  }
}

void Histogram::locate(const double* at, Index count, Index* cells, const Run& run) const {
  for_batches(at, count, run, [&](const std::uint64_t* keys, Index first, Index size) {
    for (Index i = 0; i < size; ++i) {
      const double* point = at + (first + i) * grid_.dim;
      cells[first + i] = dense_
                             ? static_cast<Index>(keys[i])
                             : table_.find(keys[i], [&](Index cell) { return holds(cell, point); });
    }
  });
}

}  // namespace pysmooth
