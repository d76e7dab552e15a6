// A window on a cycle holds every copy of the points. It is summed as the windows of the query's
// images, which lie whole periods away from it, on the points as they are.
#pragma once

#include "sums/kernel.hpp"
#include "tree/space.hpp"

namespace pysmooth {

// A radius in periods of an axis; 0 for a line.
PYSMOOTH_INLINE double in_periods(const Space& space, int axis, double radius) {
  const double period = space.periods.size() ? space.periods[axis] : 0;
  return period > 0 ? radius / (period * space.scale[axis]) : 0;
}

// Whether two copies of one point can both have weight, to the promised accuracy.
PYSMOOTH_INLINE bool copies_overlap(const Space& space, int axis, Kernel kernel, double radius) {
  return in_periods(space, axis, radius) >= (kernel.gaussian() ? 0.09 : 0.5);
}
PYSMOOTH_INLINE bool copies_overlap(const Space& space, Kernel kernel, double squared_radius) {
  bool any = false;
  for (int j = 0; j < space.periods.size(); ++j)
    any |= copies_overlap(space, j, kernel, __builtin_sqrt(squared_radius));
  return any;
}

// A window of many periods takes only one image in each stride, and multiplies its weight by the
// stride. For the Gaussian that changes nothing, because any grid finer than its radius over 1.7
// gives its integral. For other kernels it is an approximation, which applies only to a window that
// has been widened beyond 64 periods.
PYSMOOTH_INLINE double image_stride(const Space& space, int axis, Kernel kernel, double radius) {
  const double fits = in_periods(space, axis, radius) / (kernel.gaussian() ? 1.7 : 32);
  return fits < 2 ? 1 : fits < 0x1p52 ? static_cast<Index>(fits) : fits;
}

// The most images that a window may have. Each cycle multiplies their number, and more than this
// would take minutes and gigabytes.
constexpr double kMostImages = 4e6;
// Throws std::invalid_argument.
[[noreturn]] void refuse_images(double images, int cycles);

class Images {
 public:
  struct Reach {
    Kernel kernel;
    double squared_radius;
    // For the Gaussian: an image is left out if its squared distance from every point, in squared
    // radii, exceeds this.
    double cut;
    // Whether `cut` is measured from each point's nearest copy, which makes it a relative bound.
    bool relative;
  };
  enum Axes { kAll, kOverlapping, kOthers };

  PYSMOOTH_INLINE explicit Images(const Space& space)
      : space_(space), shift_(space.dim, 0), digits_(space.periods.size()) {}
  PYSMOOTH_INLINE ~Images() = default;

  // Calls body(shift, factor) for the images of the box [low, high] along some of the axes. The
  // shift is by axis, and is added to the query.
  template <class Body>
  PYSMOOTH_INLINE void for_each(const double* low, const double* high, const Reach& reach,
                                const Body& body, Axes axes = kAll) {
    const double radius = __builtin_sqrt(reach.squared_radius);
    const bool gaussian = reach.kernel.gaussian(), relative = gaussian && reach.relative;
    // Rounding must not lose an image that has a point on its very edge.
    const double cut = gaussian ? reach.cut : 1 + 1e-9;
    double factor = 1, images = 1;
    int count = 0;
    for (int j = 0; j < space_.periods.size(); ++j) {
      const double period = space_.periods[j];
      shift_[j] = 0;
      if (period == 0 ||
          (axes != kAll && copies_overlap(space_, j, reach.kernel, radius) == (axes == kOthers)))
        continue;
      const double stride = image_stride(space_, j, reach.kernel, radius), step = stride * period;
      const double far = __builtin_sqrt(cut) * radius / space_.scale[j] +
                         period * (relative ? 0.5 : 0) + 8 * kEpsilon * period;
      const double first = __builtin_ceil((space_.low[j] - far - high[j]) / step),
                   last = __builtin_floor((space_.high[j] + far - low[j]) / step);
      if (!(first <= last)) return;
      digits_[count++] = {j, step, first, last, first}, factor *= stride;
      images *= last - first + 1;
    }
    if (images > kMostImages) refuse_images(images, count);
    for (int turned = 0; turned >= 0;) {
      double squared = 0;
      for (int i = 0; i < count; ++i) {
        const int j = digits_[i].axis;
        const double shift = shift_[j] = digits_[i].now * digits_[i].step;
        const double gap = greater(
            greater(space_.low[j] - (high[j] + shift), (low[j] + shift) - space_.high[j]), 0.0);
        const double u = gap * space_.scale[j] / greater(radius, 1e-150),
                     free = relative ? 0.5 / in_periods(space_, j, greater(radius, 1e-150)) : 0;
        squared += u > free ? (u - free) * (u + free) : 0;
      }
      if (squared <= cut) body(shift_.data(), factor);
      for (turned = count - 1; turned >= 0; --turned) {
        Digit& digit = digits_[turned];
        if (++digit.now <= digit.last) break;
        digit.now = digit.first;
      }
    }
  }

 private:
  struct Digit {
    int axis;
    double step, first, last, now;
  };

  const Space& space_;
  Buffer<double> shift_;
  Buffer<Digit> digits_;
};

}  // namespace pysmooth
