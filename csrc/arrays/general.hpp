// Computes the results that the grid route could not, by an ordinary local fit to the nearby
// values.
#pragma once

#include <atomic>

#include "arrays/smooth.hpp"

namespace pysmooth {

// Several threads may use it at once.
class GeneralRoutes {
 public:
  // Both arguments must outlive this object.
  GeneralRoutes(const ArrayModel& job, const Grid& grid);

  // Replaces the pending results of one series of the patch.
  void finish(const Bundle& one, const Patch& results, Index series, const Run& run);

  std::atomic<Index> unsolved{0};

 private:
  struct Points;
  struct Asked;

  Points read_points(const Bundle& one, const Region& region) const;
  void fit(const Points& points, Stretch some, const double* at, Index count, bool all_have_values,
           double* found, const Run& run);

  const ArrayModel& job_;
  const Grid& grid_;
  std::uint8_t roles_[kGridAxes];
  double periods_[kGridAxes];
  Geometry geometry_;
};

}  // namespace pysmooth
