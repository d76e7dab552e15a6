#include "models/window_sizer.hpp"

namespace pysmooth {

WindowSizer::WindowSizer(const Locations& locations, const Space& space, Model model,
                         WindowSize size, const double* weights, const double* y, int responses)
    : rule(locations, space, model, std::move(size)),
      responses_(rule, weights, y, responses),
      design_(space, model.degree, responses),
      limit_(rule, responses_.sample, design_) {}

HeldWindows WindowSizer::windows(Where where, const Run& run) const {
  const auto make = [&] {
    HeldWindows made =
        where.at_rows ? rule.own_windows(run) : rule.windows(where.at, where.count, run);
    limit_.widen(made, run);
    return made;
  };
  if (!where.at_rows) return make();
  HeldWindows borrowed;
  static_cast<Windows&>(borrowed) =
      *own_windows_.get(0, [&] { return std::make_shared<HeldWindows>(make()); });
  return borrowed;
}

}  // namespace pysmooth
