#include "models/squared_error.hpp"

#include <cmath>

namespace pysmooth {

SquaredError::SquaredError(const HeldOut& data, const Space& space, Model model, bool by_span,
                           bool by_location, double least, const Run& run)
    : data_(data),
      left_out_(data.locations, space, model, data.pooled.weights, data.pooled.y,
                data.pooled.responses, by_location ? LeaveOut::kLocation : LeaveOut::kRow, least,
                data.typical_response, run),
      by_span_(by_span),
      by_location_(by_location),
      narrowest_(by_span ? 0 : 0.99 * left_out_.narrowest()) {}

double SquaredError::score(double size, const Index* chosen, Index count, const Run& run) {
  const bool shared = !chosen && size < narrowest_;
  if (shared && !std::isnan(of_narrowest_)) return of_narrowest_;
  if (!chosen) count = data_.locations.size;
  const Buffer<double> fitted(count * data_.pooled.responses), leverages(by_location_ ? 0 : count);
  const LeaveOut::Results results{chosen, count, fitted.data(),
                                  by_location_ ? nullptr : leverages.data()};
  by_span_ ? left_out_.at_span(size, results, run) : left_out_.at_radius(size, results, run);
  const double score = by_location_ ? data_.score_locations(fitted.data(), chosen, count)
                                    : data_.score_kept_in(fitted.data(), leverages.data());
  if (shared) of_narrowest_ = score;
  return score;
}

}  // namespace pysmooth
