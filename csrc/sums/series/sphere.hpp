// The route on the sphere, whose grid has two axes: latitude and longitude.
//
// Lagrange's weights move the points' values to the nodes, and interpolate the nodes' moments at
// the queries. Between two nodes, the Gaussian and the offsets north and east depend only on the
// two latitudes and on the difference in longitude. So the moments along a parallel are a sum of
// convolutions, one for each parallel in reach. The grid closes on itself around the sphere, and
// queries near a pole are left to the other routes.
#pragma once

#include "sums/series/gridding.hpp"

namespace pysmooth {

// The grid is stored in square bricks, one for each cell of its lattice. A point's stencil covers
// nodes of its own brick and of the eight around it.
constexpr int kSphereSide = 16;
constexpr Index kSphereArea = kSphereSide * kSphereSide;
// The bounds on higher moments would certify hardly any fit.
constexpr int kMostSphereDegree = 4;
// The largest distance between neighbouring nodes, in bandwidths.
constexpr double kSphereSpacing = 0.23;
// A point at a distance of u bandwidths has its weight off by at most kSphereError times
// exp(-u^2 / kSphereErrorWidth). That covers four interpolations, whose remainders are Hermite
// functions under Cramér's bound, and their rounding.
constexpr double kSphereError = 1.5e-14, kSphereErrorWidth = 4.6;
// In bandwidths, the error bound for a moment of degree k is this^k times that for degree 0.
constexpr double kSphereGrowth = 5.5;
// Rounding their angles moves a point and a query apart by at most this share of their distance
// from the grid's origin.
constexpr double kChartRounding = 6 * kEpsilon;
// Such a move of d bandwidths changes a moment of degree k by at most d times this^k times
// exp(-u^2 / kSphereErrorWidth), which bounds the gradient of u^k K(u).
constexpr double kChartGrowth = 1.85;

// Where the nodes lie. The lattice measures in spacings, from a place among the points.
struct SphereGrid {
  PYSMOOTH_INLINE CellKey moved(CellKey brick, Index north, Index east) const {
    return lattice.wrapped(brick + north * lattice.stride(0) + east);
  }
  // In radians. The row is counted from the brick's first, and may lie outside it.
  PYSMOOTH_INLINE double latitude(CellKey brick, Index row) const {
    const double centre = (lattice.position(brick, 0) + lattice.origin[0]) * kSphereSide;
    return origin_latitude + (centre + (row + 1 - kSphereSide / 2)) * steps[0];
  }
  // The square of the grid that holds a point of `cells`. It has the number of the node at its
  // north-east corner.
  PYSMOOTH_INLINE static Index square_of(const Cells& cells, Index point) {
    Index square = 0;
    for (int j = 0; j < 2; ++j) {
      const Index place = (cells.offsets_on(j)[point] + 1) * (kSphereSide / 2);
      square = square * kSphereSide + lesser<Index>(place, kSphereSide - 1);
    }
    return square;
  }

  Lattice lattice;
  // The place from which the lattice measures, and its latitude in radians.
  double origin[3], origin_latitude;
  // In radians: the spacings of latitude and of longitude.
  double steps[2];
  // The radius of the sphere, in bandwidths.
  double radius;
  const Stencil stencil{kSphereSide, kLongStencil};
};

// Some bricks, each with the same layers of numbers, [brick][layer][node].
struct SphereBricks {
  // Null for a brick that is not stored.
  PYSMOOTH_INLINE double* find(CellKey key) const {
    const Index number = numbers.find(key);
    return number < 0 ? nullptr : values.data() + number * layers * kSphereArea;
  }

  Index layers = 0;
  HashTable numbers;
  Buffer<CellKey> keys;
  Buffer<double> values;
};

// What one call takes from the grid.
//
// The sources' layers are each column's values at the nodes, and then each column's sums of
// absolute values in the squares. The layers of the moments go by column, by the power of the
// offset east, and by that of the offset north. After them come two for each column, by square:
// the bound on its error, and its floor.
struct SpherePass {
  const Job& job;
  const SphereGrid& grid;
  const SphereBricks& sources;
  // In bandwidths: nodes that lie farther apart ignore each other.
  double reach;
  // By column: a bound on the error that this causes.
  const double* tails;
  // By layer: which of the job's moments it is. Those with a power of the third axis have none.
  const Row* moments;
  Index moment_layers;
};

// Answers the queries for which this route is cheapest and certain, and lists the rest. Returns
// false if it tried none. The moments that it hands to the finisher are already in offsets north
// and east. With `before_patches` it skips the queries that are so dense that patches cost less.
bool sum_on_sphere(const Job& job, const Run& run, Leftovers& left, bool before_patches = false);

PYSMOOTH_PER_ISA(
    // Writes all the layers of one brick of moments.
    void convolve_on_sphere(const SpherePass& pass, CellKey brick, double* layers);
    // The errand's left-over rows go to left_over[errand.begin...].
    void gather_on_sphere(const SpherePass& pass, const SphereBricks& moments, const Cells& queries,
                          Errand& errand, Row* left_over);)

}  // namespace pysmooth
