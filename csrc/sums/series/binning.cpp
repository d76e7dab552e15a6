// The counting sort of points into a lattice's cells.
#include "sums/series/binning.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace pysmooth {
namespace {

// Adding and subtracting this rounds a number below 2^51 to an integer.
constexpr double kRounder = 0x1.8p52;

// A lower bound on the number of cells that the points on one axis occupy. It is nearly exact if
// the points are sorted.
Index fewest_cells(const double* x, Index size, Index step, double inverse) {
  Index count = 0;
  double last = -kInfinity;
  for (Index i = 0; i < size; i += step) {
    const double whole = x[i] * inverse + kRounder - kRounder;
    count += whole > last, last = greater(last, whole);
  }
  return count;
}

// Remembers the numbers of cells by the low bits of their positions. Unlike in the hash table,
// neighbouring cells never collide and share cache lines, which makes a look-up much quicker.
template <int kDim>
class RecentCells {
 public:
  explicit RecentCells(Index points)
      : numbers_(std::min<Index>(std::bit_ceil<std::uint64_t>(points), Index{1} << kBits), 0) {}

  // Writes the numbers of these keys' cells, and adds the cells that are new. `cells.keys` has
  // room.
  void number(const CellKey* keys, Index count, Cells& cells, Row* out) {
    constexpr int kShift = 63 / kDim - kBits / kDim;
    CellKey* const known = cells.keys.data();
    Row* const numbers = numbers_.data();
    const CellKey mask = numbers_.size() - 1;
    if (cells.count() == 0) known[cells.table.insert(keys[0])] = keys[0];
    for (Index i = 0; i < count; ++i) {
      CellKey place = keys[i];
      for (int j = 1; j < kDim; ++j) place += keys[i] >> j * kShift;
      Row& number = numbers[place & mask];
      if (known[number] != keys[i]) [[unlikely]]
        known[number = cells.table.insert(keys[i])] = keys[i];
      out[i] = number;
    }
  }

 private:
  static constexpr int kBits = kDim == 3 ? 15 : 14;
  Buffer<Row> numbers_;
};

// With `kRowsOnly`, the cells get no offsets.
template <int kDim, bool kRowsOnly = false>
bool bin(const Lattice& lattice, const double* x, Index size, const Sample* sample,
         Index most_cells, Cells& cells, const Run& run) {
  constexpr Index kBatch = kBinnedAtOnce, kPiece = 1 << 18;
  // A bandwidth search asks for many lattices that are too fine. A subsample detects those quickly.
  const Index step = size / (2 * most_cells + 1);
  if (kDim == 1 && step >= 8 && fewest_cells(x, size, step, 1 / lattice.width[0]) > most_cells)
    return false;

  // In sorted data a batch is a few runs of points that share a cell, and each run moves as one.
  constexpr Index kMostRuns = kBatch / 8;
  struct Stay {
    Row cell, length;
  };
  std::vector<Stay> stays;
  // The other batches list each point's cell.
  Buffer<bool> in_runs(ceil_div(size, kBatch));
  Buffer<Row> cell_of(size);
  Buffer<Index> counts(kBatch, 0);
  cells.keys = Buffer<CellKey>(kBatch);
  RecentCells<kDim> recent(size);
  parallel_ranges(run.serial(), size, kPiece, [&](Index begin, Index end) {
    for (Index start = begin; start < end && cells.count() <= most_cells; start += kBatch) {
      const Index batch = std::min(kBatch, end - start);
      CellKey keys[kBatch];
      PYSMOOTH_DISPATCH(find_keys)(lattice, x + start * kDim, batch, keys);
      const Index before = counts.size();
      counts.grow(cells.count() + batch), cells.keys.grow(counts.size());
      std::fill(&counts[before], &counts[counts.size()], 0);
      Index runs = 1;
      for (Index i = 1; i < batch && runs <= kMostRuns; ++i) runs += keys[i] != keys[i - 1];
      if ((in_runs[start / kBatch] = runs <= kMostRuns)) {
        for (Index first = 0, i = 0; first < batch; first = i) {
          while (i < batch && keys[i] == keys[first]) ++i;
          const Index cell = cells.table.insert(keys[first]);
          cells.keys[cell] = keys[first], counts[cell] += i - first;
          stays.push_back({static_cast<Row>(cell), static_cast<Row>(i - first)});
        }
        continue;
      }
      // In one loop, each count would wait for the look-ups before it.
      Row* const numbers = &cell_of[start];
      recent.number(keys, batch, cells, numbers);
      for (Index i = 0, *tally = counts.data(); i < batch; ++i) ++tally[numbers[i]];
    }
  });
  if (cells.count() > most_cells) return false;

  cells.starts = Buffer<Index>(cells.count() + 1);
  cells.starts[0] = 0;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    cells.starts[cell + 1] = cells.starts[cell] + counts[cell];
    counts[cell] = cells.starts[cell];
  }
  constexpr int kMovedAxes = kRowsOnly ? 0 : kDim;
  cells.rows = Buffer<Row>(size), cells.offsets = Buffer<double>(size * kMovedAxes);
  const int first_column = sample ? sample->unit_columns() : 0,
            columns = sample ? sample->columns : 0;
  cells.first_column = first_column;
  cells.values = Buffer<double>(size * (columns - first_column));
  const Stay* stay = stays.data();
  parallel_ranges(run.serial(), size, kPiece, [&](Index begin, Index end) {
    double* const values = cells.values.data();
    Row* const rows = cells.rows.data();
    double* const offsets = cells.offsets.data();
    Index* const next = counts.data();
    const Row* const numbers = cell_of.data();
    // Local copies, which the stores below cannot alias.
    const Index stride = size;
    const int first_moved = first_column, end_moved = kRowsOnly ? first_moved : columns;
    for (Index start = begin; start < end; start += kBatch) {
      const Index batch = std::min(kBatch, end - start);
      double found[kDim * kBatch];
      if (!kRowsOnly) PYSMOOTH_DISPATCH(find_offsets)(lattice, x + start * kDim, batch, found);
      if (in_runs[start / kBatch]) {
        for (Index first = start; first < start + batch; first += stay++->length) {
          const Index length = stay->length;
          const Index place = std::exchange(next[stay->cell], next[stay->cell] + length);
          std::iota(rows + place, rows + place + length, first);
          for (int c = first_column; c < columns; ++c)
            sample->copy(first, length, c, values + (c - first_column) * size + place);
          for (int j = 0; j < kMovedAxes; ++j)
            std::copy_n(found + j * kBatch + (first - start), length, offsets + j * size + place);
        }
        continue;
      }
      for (Index i = start; i < start + batch; ++i) {
        const Index place = next[numbers[i]]++;
        // There are more streams of stores than the processor can follow by itself.
        __builtin_prefetch(rows + place + 16, 1);
        rows[place] = i;
        for (int c = first_moved; c < end_moved; ++c) {
          double* out = values + (c - first_moved) * stride + place;
          __builtin_prefetch(out + 8, 1);
          *out = sample->value(i, c);
        }
        for (int j = 0; j < kMovedAxes; ++j) {
          __builtin_prefetch(offsets + j * stride + place + 8, 1);
          offsets[j * stride + place] = found[j * kBatch + (i - start)];
        }
      }
    }
  });
  return true;
}

template <int kDim>
Mass mass_of(const Lattice& lattice, const Cells& cells, Index cell, int column) {
  double total = 0, mean[kMostSeriesAxes] = {}, squares = 0;
  for (Index i = cells.starts[cell]; i < cells.starts[cell + 1]; ++i) {
    const double size = std::abs(cells.value(i, column));
    double squared = 0;
    for (int j = 0; j < kDim; ++j) {
      const double offset = cells.offsets_on(j)[i] * lattice.half_width[j];
      mean[j] += size * offset, squared += offset * offset;
    }
    total += size, squares += size * squared;
  }
  if (total == 0) return {};
  Mass mass{total, {}, squares / total};
  for (int j = 0; j < kDim; ++j)
    mass.mean[j] = mean[j] / total, mass.variance -= mass.mean[j] * mass.mean[j];
  return mass;
}

}  // namespace

bool bin_points(const Lattice& lattice, const double* x, Index size, const Sample* sample,
                Index most_cells, Cells& cells, const Run& run) {
  return (lattice.dim == 1   ? bin<1>
          : lattice.dim == 2 ? bin<2>
                             : bin<3>)(lattice, x, size, sample, most_cells, cells, run);
}

bool bin_rows(const Lattice& lattice, const Sample& sample, Index most_cells, Cells& cells,
              const Run& run) {
  const auto sort = lattice.dim == 2 ? bin<2, true> : bin<3, true>;
  return sort(lattice, sample.space.x, sample.space.size, &sample, most_cells, cells, run);
}

Cells bin_queries(const Lattice& lattice, const Windows& windows, const Run& run) {
  const Index count = windows.count(), dim = lattice.dim;
  const Row* const subset = windows.subset.rows;
  const Buffer<double> some = subset ? Buffer<double>(count * dim) : Buffer<double>();
  for (Index i = 0; subset && i < count; ++i) {
    // A loop of fixed length is not turned into a call, which would take longer than the copy.
    for (Index j = 0; j < kMostSeriesAxes; ++j) {
      if (j < dim) some[i * dim + j] = windows.queries.at[subset[i] * dim + j];
    }
  }
  Cells cells;
  bin_points(lattice, subset ? some.data() : windows.queries.at, count, nullptr, count, cells, run);
  for (Index i = 0; subset && i < count; ++i) cells.rows[i] = subset[cells.rows[i]];
  return cells;
}

Buffer<Mass> find_masses(const Lattice& lattice, const Cells& cells, int columns, const Run& run) {
  const auto find = lattice.dim == 1 ? mass_of<1> : lattice.dim == 2 ? mass_of<2> : mass_of<3>;
  Buffer<Mass> masses(cells.count() * columns);
  parallel_ranges(run, masses.size(), 64, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) masses[i] = find(lattice, cells, i / columns, i % columns);
  });
  return masses;
}

Buffer<double> bin_condensed(const Lattice& lattice, const Condensed& condensed,
                             const Sample& sample, Cells& cells) {
  constexpr int kOrder = kCondensedOrder;
  const int columns = sample.columns;
  std::vector<Index> occupied;
  for (Index i = 0; i < condensed.count; ++i) {
    const double* magnitudes = &condensed.magnitudes[i * columns];
    if (*std::max_element(magnitudes, magnitudes + columns) > 0) occupied.push_back(i);
  }
  const Index count = std::ssize(occupied), outliers = condensed.outliers.size();
  const Index points = count * kOrder + outliers, most = count + outliers;
  cells.keys = Buffer<CellKey>(most), cells.starts = Buffer<Index>(most + 1, 0);
  cells.offsets = Buffer<double>(points), cells.values = Buffer<double>(points * columns);
  Buffer<double> magnitudes(most * columns, 0);
  // Points are added in ascending order, so that those of a cell are consecutive.
  Index next = 0;
  const auto cell_for = [&](double whole, Index added) {
    const double last = static_cast<double>((CellKey{1} << lattice.bits()) - 1);
    const CellKey key = std::clamp(whole - lattice.origin[0], 0.0, last);
    const Index cell = cells.table.insert(key);
    cells.keys[cell] = key, cells.starts[cell + 1] = next + added;
    return cell;
  };
  const Row* outlier = condensed.outliers.data();
  const auto add_outliers_below = [&](double limit) {
    const Row* const end = condensed.outliers.data() + outliers;
    for (; outlier < end && sample.space.x[*outlier] < limit; ++outlier, ++next) {
      // An outlier on the edge between two cells goes to the cell that is farther from the other
      // points.
      const double x = sample.space.x[*outlier], place = x / lattice.width[0];
      const double whole = limit < kInfinity ? std::ceil(place - 0.5) : std::floor(place + 0.5);
      const Index cell = cell_for(whole, 1);
      // Beyond the lattice's range an offset means nothing, but must stay finite.
      const double offset = 2 * (x - whole * lattice.width[0]) / lattice.width[0];
      cells.offsets[next] = std::abs(offset) < 2 ? offset : 0;
      for (int c = 0; c < columns; ++c) {
        const double value = cells.values[c * points + next] = sample.value(*outlier, c);
        magnitudes[cell * columns + c] += std::abs(value);
      }
    }
  };

  add_outliers_below((condensed.first + 2) * condensed.width);
  // The ratio is an even whole number, so no condensed cell straddles the edge of a lattice cell.
  const double ratio = lattice.width[0] / condensed.width;
  for (Index i = 0; i < count; ++i, next += kOrder) {
    const double centre = condensed.first + occupied[i] + 0.5, whole = std::round(centre / ratio);
    const Index cell = cell_for(whole, kOrder);
    for (int node = 0; node < kOrder; ++node)
      cells.offsets[next + node] = (2 * (centre - whole * ratio) + condensed.nodes[node]) / ratio;
    for (int c = 0; c < columns; ++c) {
      const Index entry = occupied[i] * columns + c;
      std::copy_n(&condensed.values[entry * kOrder], kOrder, &cells.values[c * points + next]);
      magnitudes[cell * columns + c] += condensed.magnitudes[entry];
    }
  }
  add_outliers_below(kInfinity);
  return magnitudes;
}

}  // namespace pysmooth
