// The route of last resort, whose results need no error bound. For *_simd.cpp files only.
//
// Weights are relative to the nearest point's, and moments are taken about a point of the window.
#pragma once

#include "sums/gathering.hpp"
#include "sums/monomial_sums.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class CarefulRoute {
 public:
  explicit CarefulRoute(const Parts& parts);
  ~CarefulRoute();

  void serve(const Tile& tile, Lanes lanes, const Vec* at, const OwnFinisher& finisher);

 private:
  void choose_frame(const Tile& tile, const Vec* at);
  void sum();
  bool centre_on_mean(Lanes lanes);

  const Job& job_;
  const Space& space_;
  Gathering gathering_;
  MonomialSums sums_;
  Frame frame_;
  Buffer<Vec> moments_;
  Index served_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
