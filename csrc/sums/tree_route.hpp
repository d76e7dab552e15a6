// Answers tiles from the tree, and carefully where that cannot be certified. For *_simd.cpp only.
#pragma once

#include "sums/direct.hpp"
#include "sums/neighbourhood.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class TreeRoute {
 public:
  explicit TreeRoute(const Job& job);
  ~TreeRoute();

  // Answers the given lanes of the tile that starts at query `first` of `order`.
  void serve(const Tile& tile, Lanes lanes, const Tree& order, Index first);

 private:
  void attempt(const Tile& tile, Lanes lanes, bool careful);
  void sum_carefully(const Tile& tile, Lanes lanes);
  void choose_frame(const Tile& tile);
  bool centre_on_mean(Lanes lanes);

  const Job& job_;
  Neighbourhood neighbourhood_;
  DirectSum direct_;
  Accumulator sums_;
  Frame frame_;
  Buffer<Vec> at_;
  Index served_[kRoutes] = {};
  Index work_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
