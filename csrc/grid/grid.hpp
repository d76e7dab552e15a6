// Points that lie on a product of up to three axes, and the windows around them.
#pragma once

#include "finish/design.hpp"
#include "sums/kernel.hpp"

namespace pysmooth {

constexpr int kGridAxes = 3, kLastAxis = kGridAxes - 1;

// Positions along an axis, in ascending order of their coordinates. On a cycle they go on below 0
// and beyond the axis's size, where they stand for copies.
struct Stretch {
  PYSMOOTH_INLINE Index size() const { return end - begin; }

  Index begin = 0, end = 1;
};

// A slab is the region of the queries that are answered together.
struct Region {
  PYSMOOTH_INLINE Stretch& operator[](int axis) { return along[axis]; }
  PYSMOOTH_INLINE const Stretch& operator[](int axis) const { return along[axis]; }
  // A line runs along the last axis.
  PYSMOOTH_INLINE Index lines() const { return along[0].size() * along[1].size(); }
  PYSMOOTH_INLINE Index size() const { return lines() * along[kLastAxis].size(); }

  Stretch along[kGridAxes];
};

// Which points have weight at a query: all, those at or before it, or those strictly before it.
enum Side { kBothSides, kPast, kBefore };

struct Coordinates {
  // Ascending, and within [0, period) on a cycle. On a line, null stands for 0, 1, 2, ...
  const double* x = nullptr;
  // Where each position lies in the array, or null if that is the position itself.
  const Index* order = nullptr;
  Index size = 1;
  // 0 for a line.
  double period = 0;
};

// Offsets are multiplied by `scale`, and a `limit` is a squared distance in those units.
struct GridAxis : Coordinates {
  PYSMOOTH_INLINE bool even() const { return step > 0; }
  PYSMOOTH_INLINE Index wrapped(Index position) const {
    return position >= 0 && position < size ? position : (position % size + size) % size;
  }
  PYSMOOTH_INLINE Index index(Index position) const {
    return order ? order[wrapped(position)] : wrapped(position);
  }
  PYSMOOTH_INLINE double at(Index position) const {
    const Index own = wrapped(position);
    if (own == position) return x ? x[own] : static_cast<double>(own);
    return x[own] + period * static_cast<double>((position - own) / size);
  }

  // For an even axis: how many steps lie within the limit, whether or not the axis is that long.
  Index steps_within(double limit) const;
  // The positions within the limit of any of the queries, on the side that has weight.
  Stretch neighbors(Stretch queries, double limit) const;
  // The same for each query.
  void neighbors_of_each(Stretch queries, double limit, Stretch* found) const;
  // An estimate of the largest number of neighbours that a query has.
  Index width(double limit) const;

  double scale = 1;
  Side side = kBothSides;
  // 0 unless the coordinates are evenly spaced, as nearly as the promised accuracy needs.
  double step = 0;
};

// A local polynomial with one bandwidth for each axis. With fewer than three, its axes are the
// last.
struct Grid {
  // `scale` and `squared_radius` are those of a Space of the same points, so that the edge of a
  // window falls as it does there. `order` is that of the coefficient which is wanted, and must be
  // 0 on several axes. The coordinates outlive this object.
  Grid(int dim, const Coordinates* coordinates, const double* scale, double squared_radius,
       Kernel kernel, int degree, int order, Side side);

  PYSMOOTH_INLINE int first_axis() const { return kGridAxes - dim; }
  // Whether a window's sum is a plain total along one axis.
  PYSMOOTH_INLINE bool flat() const { return dim == 1 && kernel.uniform() && design.degree == 0; }
  // A slab with its neighbours.
  Region around(const Region& slab, double limit) const;
  // A bound on the total kernel weight that the cut-off at `near` drops at any query of a slab.
  double tail(const Region& slab) const;

  const int dim;
  const Kernel kernel;
  const Design design;
  const int order;
  const Side side;
  const double squared_radius;
  // Three limits. Sums are first cut off at `near`. No point beyond `far` has weight. A missing
  // entry is filled only if there is a value within `filling`.
  double near, far, filling;
  // Whether an axis is even only up to a rounding of its coordinates that a distant point, or an
  // ill-conditioned solve, could magnify beyond the promised accuracy.
  bool rough = false;
  GridAxis axes[kGridAxes];

 private:
  void find_step(GridAxis& axis);
};

}  // namespace pysmooth
