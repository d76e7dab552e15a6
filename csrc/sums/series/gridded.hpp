// A sample on two axes, with the points of its crowded cells replaced by an even grid.
//
// Each such point hands its values to the 24 by 24 nearest nodes, in the shares of their Lagrange
// polynomials. The nodes then sum any function that is smooth over a few of their spacings nearly
// as the points do. A window has a tenth as many of them as it has proxies, but their values may be
// negative and their error has no bound. So a result from them must be checked.
// Not for *_simd.cpp files.
#pragma once

#include <memory>
#include <vector>

#include "sums/sample.hpp"

namespace pysmooth {

class Gridded {
 public:
  // The nodes lie at most `spacing` apart in the space's scale. Returns null unless that halves the
  // number of points, or the interpolated route is forced. The sample must not be weighted.
  static std::unique_ptr<Gridded> of(const Sample& sample, double spacing, const Run& run);

  const Sample& sample() const { return *sample_; }

 private:
  std::vector<double> x_, values_;
  std::unique_ptr<Space> space_;
  std::unique_ptr<Sample> sample_;
};

}  // namespace pysmooth
