// Carries a fit of local lines across the gaps that its windows do not span, in one column.
//
// Inside such a gap, a local line follows the slope at the nearer edge and then swings to the other
// side, which draws peaks and troughs where there are no rows. A bridge is a cubic from the
// estimate at one edge to that at the other. Its slopes at the edges come from parabolas through
// the estimates, and are limited so that it is monotone (Fritsch and Carlson 1980).
#pragma once

#include <vector>

#include "models/window_rule.hpp"

namespace pysmooth {

// Whether the gaps of such a fit are bridged, in one column.
inline bool has_bridges(Model model, bool by_span) {
  return model.degree == 1 && model.min_neighbors > 0 && !by_span;
}

class Bridges {
 public:
  Bridges(const WindowRule& rule, const Run& run);

  // Blends the bridges into the estimates (order 0) or slopes (order 1) at these queries. `results`
  // is [query][width], and `estimates` is [anchor][width]. A gap is left as it is where an estimate
  // at its edge is not finite.
  //
  // A window at or beyond an edge may hold only that location, and so have no slope. It gets the
  // parabola's slope at the edge, and follows the chord beyond an end of the rows.
  void blend(const double* estimates, Index width, const double* at, Index count, int order,
             double* results) const;
  // The same, with the estimates that `estimate(places, count, out)` writes.
  template <class Estimate>
  void apply(const Estimate& estimate, Index width, const double* at, Index count, int order,
             double* results) const {
    if (anchors.empty()) return;
    const Buffer<double> estimates(anchors.size() * width);
    estimate(anchors.data(), std::ssize(anchors), estimates.data());
    blend(estimates.data(), width, at, count, order, results);
  }

  // The places whose estimates the bridges need. Each gap has four: a row before its left edge, its
  // two edges, and a row after its right edge.
  std::vector<double> anchors;

 private:
  struct Gap {
    double left, width;
    // The distances from the edges to the outer anchors, in widths. They are 0 without such a row.
    double before, after;
    // The bridge's weight in the blend.
    double share;
    // Whether its left edge is the first location of a line, and its right edge the last.
    bool first, last;
  };

  std::vector<Gap> gaps_;
  // The period is 0 on a line.
  double first_ = 0, period_ = 0;
};

}  // namespace pysmooth
