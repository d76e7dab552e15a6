// Lagrange's polynomials for some nodes on one axis.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

constexpr int kMostLagrangeNodes = 32;

// Writes `count` Chebyshev points in (-1, 1).
void chebyshev_points(int count, double* points);

struct LagrangeAxis {
  // Moves `count` points from [-1, 1] to [low, high]. Returns false if they would not stay well
  // apart once rounded.
  bool lay_out(double low, double high, const double* points, int count);

  int order = 0;
  double centre = 0, inverse_half_width = 0;
  // Where the nodes lie, the same in [-1, 1], and the constants of their polynomials.
  double places[kMostLagrangeNodes], nodes[kMostLagrangeNodes], constants[kMostLagrangeNodes];
};

}  // namespace pysmooth
