// Lists the points and proxies that matter to a tile. For *_simd.cpp files only.
#pragma once

#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Neighbourhood {
 public:
  explicit Neighbourhood(const Job& job);

  // Starts `sums`, with the bounds on what is left out or approximated. A `strict` list is as good
  // as all the points, even for an ill-conditioned fit. Returns false if the lanes lie so far
  // apart that they are better served in two groups. `own` is where the points lie that leave
  // themselves out, if not at the queries.
  bool collect(const Tile& tile, Lanes lanes, const Vec* at, bool strict, Tally& sums,
               const Vec* own = nullptr);

  PYSMOOTH_INLINE const Blocks* list() const { return list_.data(); }
  PYSMOOTH_INLINE Index size() const { return size_; }
  // Whether any whole node was summed through its moments.
  PYSMOOTH_INLINE bool used_proxies() const { return used_proxies_; }
  // After `collect` has returned false: the lanes that lie lower on the axis of widest spread.
  Lanes lower_lanes(Lanes lanes, const Vec* at) const;

 private:
  template <int kDim>
  struct Visitor;
  template <int kDim>
  struct Totals;
  template <int kDim>
  struct Ball;
  template <int kDim>
  struct Bell;

  bool take_all(const Tile& tile, Lanes lanes, Tally& sums);
  void add_blocks(Index first, Index count);
  bool add_proxy(int level, Index node, bool strict);

  const Job& job_;
  const Tree& tree_;
  const int first_proxy_level_;
  Descent descent_;
  // Around the queries, and around `own_`.
  Buffer<double> box_;
  const Vec* own_ = nullptr;
  Buffer<Vec> per_column_;
  Buffer<Blocks> list_;
  Index size_ = 0;
  bool used_proxies_ = false;
};

}  // namespace pysmooth::PYSMOOTH_ISA
