// Answers tiles from the tree, and carefully where that cannot be certified. For *_simd.cpp only.
#pragma once

#include "sums/careful.hpp"
#include "sums/direct.hpp"
#include "sums/neighbourhood.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class TreeRoute {
 public:
  explicit TreeRoute(const Job& job);
  ~TreeRoute();
  TreeRoute(const TreeRoute&) = delete;

  // Answers the given lanes of the tile that starts at query `first` of `order`.
  void serve(const Tile& tile, Lanes lanes, const Tree& order, Index first);

 private:
  void attempt(const Tile& tile, Lanes lanes);
  void fall_back(const Tile& tile, Lanes lanes);

  const Job& job_;
  Neighbourhood neighbourhood_;
  DirectSum direct_;
  Accumulator sums_;
  Buffer<Vec> at_;
  const Part part_;
  // Made on first use.
  CarefulRoute* careful_ = nullptr;
  Index served_[kRoutes] = {};
  Index work_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
