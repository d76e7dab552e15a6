#include "sums/lagrange.hpp"

#include <cmath>
#include <numbers>

namespace pysmooth {

void chebyshev_points(int count, double* points) {
  for (int k = 0; k < count; ++k) points[k] = std::cos(std::numbers::pi * (k + 0.5) / count);
}

bool LagrangeAxis::lay_out(double low, double high, const double* points, int count) {
  const double half = high / 2 - low / 2;
  order = count, centre = low + half;
  if (half < 1e4 * kEpsilon * std::abs(centre) || half < 1e-300) return false;
  inverse_half_width = 1 / half;
  // The polynomials are those of the rounded places, so a large offset costs no accuracy.
  for (int k = 0; k < order; ++k) {
    places[k] = centre + half * points[k];
    nodes[k] = (places[k] - centre) * inverse_half_width;
  }
  for (int k = 0; k < order; ++k) {
    double product = 1;
    for (int i = 0; i < order; ++i) product *= i == k ? 1 : nodes[k] - nodes[i];
    constants[k] = 1 / product;
  }
  return true;
}

}  // namespace pysmooth
