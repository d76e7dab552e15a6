// Turns a tile's sums into what the request asked for. For *_simd.cpp files only.
#pragma once

#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Finisher {
 public:
  explicit Finisher(const Job& job);

  // Writes the lanes whose error bound meets the promised accuracy, and returns the others. The
  // sums still include the points that leave themselves out.
  Lanes certify(const Tile& tile, Lanes lanes, Sums& sums);
  // Writes every lane from the careful route's sums, dropping the terms that are not determined.
  void write_careful(const Tile& tile, Lanes lanes, const Vec* at, const Frame& frame,
                     const Vec* moments);
  void write_empty(const Tile& tile, Lanes lanes);

 private:
  template <int kSize>
  Lanes certify_fit(const Tile& tile, Lanes lanes, const Sums& sums);
  void write_moments(const Tile& tile, Lanes lanes, const Vec* moments, Vec log2_factor);
  void write_coefficient(const Tile& tile, Lanes lanes, int column, Index output, Vec value);
  void write_leverage(const Tile& tile, Lanes lanes, Vec leverage);
  void write_equivalent(const Tile& tile, Lanes lanes, const Vec* z, const Frame* frame);

  const Job& job_;
  const Request& request_;
  // The monomials whose coefficients are wanted.
  const Index first_output_, outputs_;

  Buffer<Vec> errors_, floors_, scratch_;
  Buffer<Lanes> kept_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
