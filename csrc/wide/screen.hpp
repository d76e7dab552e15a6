// Cheap, rigorous bounds on the distances from a group of queries to many rows.
//
// With a and b a query and a row in a frame centred among the queries, the score is
// (1 - error) |b|^2 - 2 a.b in single precision. It only rules pairs out: whatever decides a result
// is recomputed by `squared_distances_to_rows`.
#pragma once

#include <span>
#include <vector>

#include "wide/products.hpp"

namespace pysmooth {

// How many queries to screen together, when `workers` threads share `queries` of them.
Index screen_group_size(Index queries, Index dim, int workers);

// The coordinate-wise median of a few of the rows.
std::vector<double> median_centre(const WideRows& x, std::span<const Index> rows);

class Screen {
 public:
  // With more columns than this, single precision gives no useful bound.
  static constexpr Index kMostColumns = 1 << 20;

  // `at` is plain, and `centre` must outlive the screen.
  Screen(const WideRows& x, const WideRows& at, std::span<const Index> queries,
         const double* centre);

  Index panels() const { return bounds_.size(); }
  // Makes up to kTile rows of x the ones that `score` sees.
  void load_tile(std::span<const Index> rows);
  // Valid until the next call, and indexed by row * kPanel + query within the panel.
  const float* score(Index panel);

  // Queries are numbered by their place in the group. One too far from the centre has no bounds.
  bool has_bounds(Index query) const { return lower(query) > -kInfinity; }
  const PanelBounds& bounds(Index panel) const { return bounds_[panel]; }
  // Turns a squared distance into the frame's units.
  double squared_scale() const { return frame_.scale * frame_.scale; }
  // The greatest squared distance that a row with this score can have, in the frame's units.
  double farthest(Index query, float score) const;
  // Every row within this squared distance, in the frame's units, scores below the result.
  float limit(Index query, double squared_distance) const;
  // The part of the gap between the bounds that a nearer centre would remove.
  double slack(Index query) const { return upper(query) - lower(query) * bounds_[0].slope; }

 private:
  double lower(Index query) const { return bounds_[query / kPanel].lower[query % kPanel]; }
  double upper(Index query) const { return bounds_[query / kPanel].upper[query % kPanel]; }
  void pack_query(Index query, const double* point);

  const WideRows x_;
  const ScreenFrame frame_;
  std::vector<PanelBounds> bounds_;
  Buffer<float> panels_, tile_, norms_, scores_;
  int tile_rows_ = 0;
};

}  // namespace pysmooth
