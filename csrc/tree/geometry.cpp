#include "tree/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pysmooth {
namespace {

struct Direction {
  double cosine, sine;
};

// Whole quarter turns are removed exactly first. Mirrored places then get mirrored coordinates, and
// both ways of writing the date line give one place.
Direction direction_of(double degrees) {
  if (std::abs(degrees) > 360) degrees = std::remainder(degrees, 360);
  const int quarters = static_cast<int>(degrees / 90 + (degrees < 0 ? -0.5 : 0.5));
  const double rest = (degrees - 90 * quarters) * (std::numbers::pi / 180);
  const double cosine = std::cos(rest), sine = std::sin(rest);
  const Direction turned = quarters & 1 ? Direction{-sine, cosine} : Direction{cosine, sine};
  return quarters & 2 ? Direction{-turned.cosine, -turned.sine} : turned;
}

}  // namespace

double chord_of(double arc, double radius) {
  return 2 * radius * std::sin(std::min(arc / (2 * radius), std::numbers::pi / 2));
}

double arc_of(double chord, double radius) {
  const double sine = chord / (2 * radius), s = sine * sine;
  // Most neighbours are near, and the series is several times as fast.
  if (s < 1e-4) return chord + chord * s * (1 / 6.0 + s * (3 / 40.0 + s * (15 / 336.0)));
  return 2 * radius * std::asin(std::min(sine, 1.0));
}

void place_on_sphere(double latitude, double longitude, double radius, double* out) {
  const Direction up = direction_of(latitude), around = direction_of(longitude);
  const double across = radius * std::max(up.cosine, 1e-200);
  out[0] = across * around.cosine, out[1] = across * around.sine, out[2] = radius * up.sine;
}

void wrap(const double* values, Index count, double period, double* out) {
  const double inverse = 1 / period;
  // Veltkamp's splitting of the period, so that each half's product with a count of turns is exact.
  const double split = period * (0x1p27 + 1), high = split - (split - period), low = period - high;
  for (Index i = 0; i < count; ++i) {
    double value = values[i];
    if (!(value >= 0 && value < period)) {
      const double turns = value * inverse;
      if (std::abs(turns) < 0x1p25 && period > 1e-290 && period < 1e290) {
        const double whole = static_cast<int>(turns);
        value = (value - whole * high) - whole * low;
      } else {
        value = std::fmod(value, period);
      }
      for (int again = 0; again < 2; ++again) value += value < 0 ? period : 0;
      value -= value >= period ? period : 0;
    }
    out[i] = value + 0.0;
  }
}

}  // namespace pysmooth
