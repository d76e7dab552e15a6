// The held-out squared error of a local polynomial, for windows of any size in one space. A single
// fit's search and the loop over groups both minimise this score.
#pragma once

#include "models/leave_out.hpp"
#include "tuning/held_out.hpp"

namespace pysmooth {

class SquaredError {
 public:
  // `space` is on the locations of `data`, and both outlive this object. No squared radius below
  // `least` will be asked for.
  SquaredError(const HeldOut& data, const Space& space, Model model, bool by_span, bool by_location,
               double least, const Run& run);

  // `size` is a span or a squared radius. The score is in the squared units of `data`, at the
  // `chosen` locations or, if that is null, at all. Only whole locations can be chosen.
  double score(double size, const Index* chosen, Index count, const Run& run);

 private:
  const HeldOut& data_;
  const LeaveOut left_out_;
  const bool by_span_, by_location_;
  // Below this squared radius all windows are widened, so those sizes share one score.
  const double narrowest_;
  double of_narrowest_ = kNaN;
};

}  // namespace pysmooth
