// Points with a metric, and the tree over them once something needs one.
#pragma once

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
};

// Some of the queries, by number. The default is all of them.
struct Subset {
  const Row* rows = nullptr;
  Index count = 0;
};

// Squared distances are the sum over axes of ((x - a) * scale)^2, added in order and unfused.
// Where the scale is a power of two, that decides a ball's edge as the unscaled coordinates would.
//
// Every constructor takes a row-major `x` that is finite, not empty, and outlives the space.
class Space {
 public:
  // One bandwidth per axis. With `closed`, a point exactly one bandwidth away along an axis is
  // inside the ball of `squared_radius`; otherwise it is not strictly inside.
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

  Space(const double* x, Index size, int dim, Lengths lengths);
  Space(const double* x, Index size, int dim, Whitening whitening);
  Space(const double* x, Index size, int dim, Purpose purpose);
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

  const double* x;
  const Index size;
  const int dim;
  Buffer<double> scale, low, high;
  // Where the bandwidth lies.
  double squared_radius = 1;
  int varying_axes = 0;
  // Empty without a bandwidth matrix.
  Buffer<double> whitening;

 private:
  Space(const double* x, Index size, int dim);
  void measure();
  void share_scale(double length);

  Buffer<double> origin_, whitened_;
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
