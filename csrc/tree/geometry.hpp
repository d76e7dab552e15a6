// What the columns of x mean, where they are not all straight lines.
#pragma once

#include "tree/norm.hpp"

namespace pysmooth {

// In the order of Role in pysmooth/_data/geometry.py.
enum Role : std::uint8_t {
  kLine,
  // Its values lie in [0, period).
  kCycle,
  // In degrees. The pair becomes a space's first three axes, which reach from the sphere's centre.
  kLatitude,
  kLongitude,
  // Whole numbers from 0 that name a level, or -1 for one that differs from all. They make no axis.
  kCategory,
  kOrdered,
};

// The arrays are by column. Without roles, all are lines.
struct Geometry {
  const std::uint8_t* roles = nullptr;
  // A cycle's period, the sphere's radius, or the factor lambda for a row of another level.
  const double* sizes = nullptr;
  // Only a space for distances has a norm. A sphere needs kEuclidean, and kCosine needs all columns
  // to be lines.
  Norm norm = kEuclidean;
  // Under kCosine: whether the points have unit length already, though queries do not.
  bool unit_points = false;
};

// The straight length that spans an arc of a great circle, and the reverse.
double chord_of(double arc, double radius);
double arc_of(double chord, double radius);

// Writes the three coordinates of a place. At a pole, the first two keep a negligible multiple of
// the longitude's direction, which defines north and east there.
void place_on_sphere(double latitude, double longitude, double radius, double* out);

// Writes values modulo the period, in [0, period). NaN stays NaN.
void wrap(const double* values, Index count, double period, double* out);

}  // namespace pysmooth
