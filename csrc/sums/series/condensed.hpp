// A sample on one axis, condensed into equal cells that are far narrower than a bandwidth.
//
// Across such a cell the Gaussian is a polynomial of low degree, so a few moments stand for all of
// its points. Taking them needs no reordering of the rows, and they serve every wider bandwidth.
#pragma once

#include "runtime/dispatch.hpp"
#include "sums/sample.hpp"

namespace pysmooth {

constexpr int kCondensedOrder = 8;
// In bandwidths.
constexpr double kWidestCondensedCell = 0.125;

// Cell i is [first + i, first + i + 1) widths. The width is a power of two, so offsets are exact.
// The cells span the bulk of the points, and the first and last are empty.
struct Condensed {
  // The cell width that suits a bandwidth, or 0 if the points are too thin to gain. With `shared`,
  // one width serves as many bandwidths as it can.
  static double width_for(const Space& space, double bandwidth, bool shared);
  Condensed(const Sample& sample, double width, const Run& run);

  double width, first;
  Index count;
  // Chebyshev points, in half-widths from a cell's centre.
  double nodes[kCondensedOrder];
  // Values at the nodes that have the moments of the cell's points, [cell][column][node], and the
  // sums of those points' absolute values.
  Buffer<double> values, magnitudes;
  // The points beyond the cells, in ascending order.
  Buffer<Row> outliers;
  // The sums' rounding error, as a share of the magnitudes.
  double rounding;
};

// Adds the points [begin, end) to the sums of values times Chebyshev polynomials,
// [cell][column][degree], and to the magnitudes. Returns the most that fell in one cell.
// Outliers go to the first and last cells, and are appended to a list with a vector to spare.
PYSMOOTH_PER_ISA(Index condense(const Sample& sample, const Condensed& cells, Index begin,
                                Index end, double* moments, double* magnitudes, Row*& outliers);)

}  // namespace pysmooth
