// Points with a metric, and the tree over them once something needs one.
#pragma once

#include "tree/geometry.hpp"
#include "tree/tree.hpp"

namespace pysmooth {

// Beyond any squared distance that a space accepts.
constexpr double kEverywhere = 1e307;

// Places at which to evaluate, in the coordinates of a space.
struct Queries {
  const double* at = nullptr;
  Index count = 0;
  // Whether they are the space's own points, whose tree then orders them too.
  bool own = false;
  // [query][category], if the space has any.
  const double* codes = nullptr;
};

// How distances are measured; see tree/boxes.hpp.
struct Metric {
  PYSMOOTH_INLINE Metric(const double* scale) : scale(scale) {}
  PYSMOOTH_INLINE bool straight() const {
    return !periods && arc_radius == 0 && norm == kEuclidean;
  }
  // The dimension to pass to `with_dim`. The loops unrolled for 1 to 3 axes handle only the
  // straight metric, so any other gets 0.
  PYSMOOTH_INLINE int loops(int dim) const { return straight() ? dim : 0; }

  const double* scale;
  // If not null: by axis, with 0 for a line. A point counts at its nearest copy.
  const double* periods = nullptr;
  // If not 0, the first three axes count by their arc on a sphere of this scaled radius.
  double arc_radius = 0;
  Norm norm = kEuclidean;
};

// Some of the queries, by number. The default is all of them.
struct Subset {
  const Row* rows = nullptr;
  Index count = 0;
};

// Squared distances are the sum over axes of ((x - a) * scale)^2, added in order and unfused.
// Where the scale is a power of two, that decides a ball's edge as the unscaled coordinates would.
//
// Every constructor takes a row-major `x` that is finite, not empty, and outlives the space. A
// geometry turns its columns into axes and codes. Columns that are all categories get one constant
// axis.
class Space {
 public:
  // One bandwidth per column, which is infinite if the column does not weigh the points. With
  // `closed`, a point exactly one bandwidth away along an axis is inside the ball of
  // `squared_radius`; otherwise it is not strictly inside.
  struct Lengths {
    const double* bandwidth;
    bool closed;
  };
  // The inverse of a bandwidth matrix, lower triangular and row-major.
  struct Whitening {
    const double* matrix;
  };
  // All axes share a scale: 1 for kDistances unless their squares would leave the floats, and for
  // kSpans one near the inverse of the typical spread, which keeps high moments in range.
  enum Purpose { kDistances, kSpans };

  Space(const double* x, Index size, int columns, Lengths lengths, Geometry geometry = {});
  Space(const double* x, Index size, int dim, Whitening whitening);
  Space(const double* x, Index size, int columns, Purpose purpose, Geometry geometry = {});
  // Some points of another space, on its axes and scales but without its geometry.
  Space(const Space& whole, const Row* points, Index count);
  ~Space();
  Space(const Space&) = delete;

  const Tree& tree(const Run& run) const;

  Queries own_points() const;
  // Brings queries into the space's coordinates. They lie in `storage` if that changes them.
  Queries place(const double* at, Index count, Buffer<double>& storage) const;
  // Throws std::invalid_argument if a squared distance to these queries could overflow.
  void check_range(Queries queries) const;
  // The squared radius of a length, where all axes share one scale.
  double squared(double length) const;
  // The metric for distances between rows, as counts and spans use it.
  PYSMOOTH_INLINE Metric metric() const {
    Metric metric(scale.data());
    metric.periods = periods.data();
    // On a sphere without further columns, chords have the same order as arcs, so they are enough.
    if (for_distances && dim > 3) metric.arc_radius = sphere * scale[0];
    // Along one axis all norms agree.
    if (dim > 1) metric.norm = norm;
    return metric;
  }
  // Whether a window is more than one ball of straight offsets; see sums/parts.hpp.
  PYSMOOTH_INLINE bool has_parts() const {
    return !for_distances && (periods.size() || sphere > 0 || categories);
  }

  const double* x;
  const Index size;
  const int dim;
  Buffer<double> scale, low, high;
  // The bandwidth, scaled and squared.
  double squared_radius = 1;
  int varying_axes = 0;
  // Empty without a bandwidth matrix.
  Buffer<double> whitening;

  const int columns;
  // Whether sums follow `metric`, and so take each point once.
  bool for_distances = false;
  Norm norm = kEuclidean;
  // By axis, with 0 for a line; empty if all are.
  Buffer<double> periods;
  // The sphere's radius, or 0.
  double sphere = 0;
  int categories = 0;
  // `codes` is [point][category]. `lambdas` and `ordered` have one entry per category.
  const double* codes = nullptr;
  Buffer<double> lambdas;
  Buffer<bool> ordered;

 private:
  Space(const double* x, Index size, int columns, Geometry geometry, const double* bandwidth);
  void measure();
  void share_scale(double length);

  Buffer<double> origin_, placed_;
  // Each column's role, and its axis (the first of three for a latitude) or its category, or -1.
  // They are empty if the columns are the axes.
  Buffer<std::uint8_t> roles_;
  Buffer<int> places_;
  struct Caches;
  Caches* const caches_;
};

// The queries in an order that keeps neighbours together.
class QueryOrder {
 public:
  QueryOrder(const Space& space, Queries queries, const Run& run, Subset subset = {});
  ~QueryOrder();
  QueryOrder(const QueryOrder&) = delete;
  PYSMOOTH_INLINE const Tree& tree() const { return *tree_; }

 private:
  const Tree* tree_;
  bool owned_;
};

}  // namespace pysmooth
