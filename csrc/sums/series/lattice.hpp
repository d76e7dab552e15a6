// The series route for the Gaussian in up to three dimensions, which needs no sort.
//
// Points are binned into equal cells, of which only the occupied ones exist. A cell's values are
// expanded in Chebyshev polynomials. The kernel is a product over axes, so expansions are carried
// to a polynomial for each query cell one axis at a time.
#pragma once

#include "sums/job.hpp"
#include "sums/series/condensed.hpp"
#include "sums/series/giants.hpp"
#include "tree/hash_table.hpp"

namespace pysmooth {

constexpr int kMostSeriesAxes = 3;
using CellKey = std::uint64_t;

// A cell's centre is a whole number of widths, and a width has five bits, so centres are exact.
struct Lattice {
  PYSMOOTH_INLINE int bits() const { return dim == 1 ? 47 : 63 / dim; }
  // What a step along the axis adds to a key.
  PYSMOOTH_INLINE CellKey stride(int axis) const { return CellKey{1} << bits() * (dim - 1 - axis); }
  PYSMOOTH_INLINE Index position(CellKey key, int axis) const {
    return key / stride(axis) & ((CellKey{1} << bits()) - 1);
  }

  // On a cycle: the cell within the first period of which this cell is a copy.
  PYSMOOTH_INLINE CellKey wrapped(CellKey key) const {
    for (int j = 0; j < dim; ++j) {
      if (turn[j] == 0) continue;
      const Index whole = position(key, j) + static_cast<Index>(origin[j]);
      key -= (whole - (whole % turn[j] + turn[j]) % turn[j]) * stride(j);
    }
    return key;
  }

  int dim;
  // On an axis where the lattice is periodic, the number of cells in one period. Otherwise 0. The
  // centres of such cells have the period's rounding error, so their number is limited.
  Index turn[kMostSeriesAxes] = {};
  double width[kMostSeriesAxes];
  // The number of widths from zero to position 0.
  double origin[kMostSeriesAxes];
  // In bandwidths.
  double half_width[kMostSeriesAxes];
  // Cells further apart than this on an axis ignore each other.
  int reach[kMostSeriesAxes];
  // Whether distant cells may be far heavier than near ones. The reach is then longer, and the
  // small weights between distant cells are more accurate.
  bool for_uneven_values = false;
  // If the points come condensed: the half-width of those cells in bandwidths, and their rounding.
  double condensed = 0, rounding = 0;
};

// The median of a few points on an axis.
double rough_median(const Space& space, int axis);
// Gives an axis cells of nearly this width, with the median point in the middle of its range. Every
// 64th of a width is an exact place. Returns false if the numbers are too extreme for that.
bool lay_out_exact_axis(const Space& space, int axis, double width, Lattice& lattice);

// Points by cell. Those beyond the lattice's range gather in its outermost cells.
struct Cells {
  PYSMOOTH_INLINE Index count() const { return table.size(); }
  PYSMOOTH_INLINE Index points() const { return starts[count()]; }
  PYSMOOTH_INLINE const double* offsets_on(int axis) const {
    return offsets.data() + axis * points();
  }
  PYSMOOTH_INLINE double value(Index point, int column) const {
    return column < first_column ? 1 : values[(column - first_column) * points() + point];
  }

  HashTable table;
  Buffer<CellKey> keys;
  Buffer<Index> starts;
  Buffer<Row> rows;
  // From the cell's centre, in half-widths.
  Buffer<double> offsets;
  // [column][point], for a sample's columns from `first_column`. Those before it are all ones.
  Buffer<double> values;
  int first_column = 0;
};

// Returns false as soon as there are more than `most_cells`. Queries have no sample.
bool bin_points(const Lattice& lattice, const double* x, Index size, const Sample* sample,
                Index most_cells, Cells& cells, const Run& run);
Cells bin_queries(const Lattice& lattice, const Windows& windows, const Run& run);
// Replaces each condensed cell by weighted points at its Chebyshev nodes. No point keeps its row.
// Returns the magnitudes of the true points, [cell][column].
Buffer<double> bin_condensed(const Lattice& lattice, const Condensed& condensed,
                             const Sample& sample, Cells& cells);

// The absolute values of one column in one cell: their sum, and the mean and variance of their
// offsets, in bandwidths.
struct Mass {
  double total, mean[kMostSeriesAxes], variance;
};

// [cell][column].
Buffer<Mass> find_masses(const Lattice& lattice, const Cells& cells, int columns, const Run& run);

// In bandwidths, the error bound for a moment of degree k is this^k times that for degree 0.
constexpr double kSeriesGrowth = 3;
// A translation leaves out terms that together add less than this to a weight.
constexpr double kNegligibleWeight = 1e-16;

// For each axis, offset from -reach to reach, and power of u: the Chebyshev coefficients of
// u^power K(u), [source][query]. Beside them, bounds on the weight between the two cells, and how
// many of the source's degrees matter.
struct Translations {
  struct Bounds {
    double most, error, least;
    // The square root of the highest weight, in proportion to which subcells' errors are carried.
    double envelope;
  };
  PYSMOOTH_INLINE double* matrix(int axis, int offset, int power) const {
    return matrices.data() +
           (slot(axis, offset) * powers + power) * kGaussianOrder * kGaussianOrder;
  }
  PYSMOOTH_INLINE Index slot(int axis, int offset) const { return centres[axis] + offset; }

  int powers;
  Index centres[kMostSeriesAxes];
  Buffer<double> matrices;
  Buffer<Bounds> bounds;
  Buffer<int> depths;
  // `growth` is as in `Moments`. `tail` is the largest weight beyond the reach.
  double growth, tail;
  // See `subcell_error` in subcells.hpp.
  double subcell_error;
};

// The sources' side of the series. It is empty (`usable` is false) if the cells are too thin.
struct Expansion {
  PYSMOOTH_INLINE Index tensor_size() const { return Index{1} << 4 * lattice.dim; }

  bool usable = false;
  Lattice lattice;
  Translations translations;
  Giants giants;
  Cells cells;
  // [cell][column], and the sum over cells.
  Buffer<double> magnitudes, total_magnitudes;
  // [cell][column]. Empty unless the lattice is for uneven values.
  Buffer<Mass> masses;
  // Where each cell's [column][coefficient] lie, or -1: to keep memory O(n), thin cells are
  // expanded anew when needed.
  Buffer<Index> stored;
  Buffer<double> tensors;
  // Points and occupied cells in each region, a cube of `reach` cells a side.
  HashTable regions;
  Buffer<double> region_points, region_cells;
};

// What the tree spends on a query and a point, beside one multiply-add for each moment.
constexpr double kCostOfPair = 14;
// In the same units: what the series spends on the queries in a cube that is `side` bandwidths
// wide, if all the cells around it are occupied.
double cost_of_dense_series(const Job& job, double side, Index queries);

// Some queries of one cell, and how many of them could not be certified.
struct Errand {
  CellKey key;
  Index begin, end, left_over;
};

// Answers the queries for which the series is cheapest and certain, and lists the rest. Returns
// false if it answered none. With `wrap` it sums every copy along the cycles of several axes.
bool sum_by_series(const Job& job, const Run& run, Leftovers& left, bool wrap = false);

struct Tilt;
struct TransferGrid;

PYSMOOTH_PER_ISA(
    // Writes a cell's magnitudes and, unless `tensors` is null, its coefficients.
    void expand_cell(const Sample& sample, const Expansion& expansion, Index cell,
                     double* magnitudes, double* tensors);
    void tabulate(const Job& job, const Lattice& lattice, Translations& translations);
    // An errand's left-over rows go to left_over[errand.begin...]. The tilt may be null. Without a
    // grid, the expansions are translated from cell to cell.
    void sum_errands(const Job& job, const Expansion& expansion, const Tilt* tilt,
                     const TransferGrid* grid, const Cells& queries, Errand* errands, Index count,
                     Row* left_over);)

// Query cells are taken in columns this tall along the last axis, so that their sources stay in
// cache and, in three dimensions, memory is bounded.
PYSMOOTH_INLINE constexpr Index column_height(int dim) { return dim == 2 ? 128 : 32; }

}  // namespace pysmooth
