// From a bandwidth, a span or steps of bandwidth, to each query's radius.
#pragma once

#include <vector>

#include "neighbors/census.hpp"
#include "runtime/cached.hpp"
#include "sums/windows.hpp"
#include "tree/locations.hpp"

namespace pysmooth {

// Everything about a local polynomial but the size of its windows.
struct Model {
  Kernel kernel;
  int degree = 0;
  Index min_neighbors = 0;
  // Whether `min_neighbors` also switches on the limit in models/leverage_limit.hpp.
  bool limit_leverage = true;
};

struct WindowSize {
  enum Kind { kBandwidth, kSpan, kSteps };

  Kind kind = kBandwidth;
  double span = 0;
  // On one axis: a query up to borders[i], and above the one before, has the bandwidth lengths[i].
  // The last length has no border.
  std::vector<double> borders = {}, lengths = {};
};

// Windows that own the arrays that they point to.
struct HeldWindows : Windows {
  void set_radii(Buffer<double> values) { radii.swap(values), squared_radii = radii.data(); }
  // Copies the radii first, if they are shared or borrowed.
  void set_radius(Index query, double squared) {
    if (radii.size() == 0) {
      Buffer<double> own(queries.count);
      for (Index i = 0; i < queries.count; ++i) own[i] = squared_radius_of(i);
      set_radii(std::move(own));
    }
    radii[query] = squared;
  }

  Buffer<double> placed, radii;
};

class WindowRule {
 public:
  // `space` is on the locations, and both outlive this object.
  WindowRule(const Locations& locations, const Space& space, Model model, WindowSize size = {});

  // `at` is in the coordinates of x.
  HeldWindows windows(const double* at, Index count, const Run& run) const;
  // The windows at the locations. This object caches their radii.
  HeldWindows own_windows(const Run& run) const;

  bool has_bandwidth() const { return size_.kind == WindowSize::kBandwidth; }
  // Whether every window on a line is sure to hold `min_neighbors` rows. For a large, evenly spread
  // sample, this avoids the sort that finding each reach would need.
  bool plainly_filled(Queries queries) const;

  // The rule's separate steps, for cross-validation to apply with some rows held out.
  const Census& census(const Run& run) const;
  Index rows_in_span(double span) const;
  // Widens the windows that fall short of `reach(query)`, the squared distance of the query's
  // `min_neighbors`-th nearest row.
  template <class Reach>
  void widen(HeldWindows& windows, const Reach& reach) const {
    for (Index i = 0; i < windows.queries.count; ++i) {
      if (reach(i) > windows.squared_radius_of(i) * cover) windows.set_radius(i, reach(i) / cover);
    }
  }

  const Locations& locations;
  const Space& space;
  const Model model;
  // `min_neighbors` rows must lie within sqrt(cover) radii of the query.
  const double cover;

 private:
  void size(HeldWindows& windows, const Run& run) const;
  Buffer<double> reach(Queries queries, Index k, double at_least, const Run& run) const;

  const WindowSize size_;
  Cached<bool> crowded_;
  Cached<Census> census_;
  Cached<HeldWindows> own_;
};

}  // namespace pysmooth
