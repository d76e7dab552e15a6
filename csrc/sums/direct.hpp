// Adds up kernel weight x value x monomial over blocks of points. For *_simd.cpp files only.
#pragma once

#include "sums/monomial_sums.hpp"
#include "sums/profile.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class DirectSum {
 public:
  explicit DirectSum(const Job& job);

  // Adds to `moments`, which are about the queries `at`.
  void add(const Tile& tile, const Vec* at, const Blocks* list, Index count, Vec* moments);

 private:
  using Loop = void (*)(const Job&, const Profile&, const Vec*, const Blocks*, Index, Vec*);

  bool is_unscaled(const Tile& tile) const;
  void add_any(const Profile& profile, const Vec* at, const Blocks* list, Index count,
               Vec* moments);

  const Job& job_;
  // For common shapes, a loop that keeps every sum in a register.
  Loop fused_, unscaled_;
  MonomialSums sums_;
  Buffer<Vec> offsets_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
