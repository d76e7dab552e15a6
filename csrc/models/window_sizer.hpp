// A fit's windows: those of the window rule, widened to the limit on the leverage. Every local
// model takes its points and windows from here.
#pragma once

#include "models/leverage_limit.hpp"
#include "models/responses.hpp"

namespace pysmooth {

// The queries of one call: the rows of the data, or those of a matrix in the coordinates of x.
struct Where {
  bool at_rows;
  const double* at;
  Index count;
};

// Several threads may ask at once.
class WindowSizer {
 public:
  // Null weights mean ones. All arguments must outlive this object. The windows do not depend on
  // `y`, which is [row][response]. A least-squares fit passes it so that one set of sums serves
  // both the sizing and the fit.
  WindowSizer(const Locations& locations, const Space& space, Model model, WindowSize size,
              const double* weights, const double* y = nullptr, int responses = 0);
  virtual ~WindowSizer() = default;

  // The queries are in the coordinates of the space. With `at_rows` there is one for each location.
  HeldWindows windows(Where where, const Run& run) const;

  const WindowRule rule;

 protected:
  const Responses responses_;
  const Design design_;
  const LeverageLimit limit_;

 private:
  Cached<HeldWindows> own_windows_;
};

}  // namespace pysmooth
