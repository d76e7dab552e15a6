#include "models/groups.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "dependence/screen.hpp"
#include "models/bridges.hpp"
#include "models/closest_polynomial.hpp"
#include "models/squared_error.hpp"
#include "runtime/nested.hpp"
#include "tuning/pilot.hpp"

namespace pysmooth {
namespace {

// Calls body(group, run) in parallel. Calls fail(group) if that returns false or throws
// std::invalid_argument.
template <class Body, class Fail>
void for_each_group(Index count, const Run& run, const Body& body, const Fail& fail) {
  parallel_nested(run, count, [&](Index group, const Run& inner) {
    try {
      if (!body(group, inner)) fail(group);
    } catch (const std::invalid_argument&) {
      fail(group);
    }
  });
}

// Whether two values differ by so little that a single fit might take them as one.
bool barely_differ(double a, double b) {
  return a != b && std::abs(a - b) <= 16 * kEpsilon * std::abs(a);
}

Space space_of(const Locations& locations, Kernel kernel, const double* bandwidth) {
  if (!bandwidth) return Space(locations.x, locations.size, locations.dim, Space::kSpans);
  return Space(locations.x, locations.size, locations.dim,
               Space::Lengths{bandwidth, kernel.uniform()});
}

HeldOut::LengthRange size_range(const HeldOut& data, Model model, bool by_span, const Run& run) {
  // The narrowest span holds two rows more than a polynomial has terms.
  if (by_span) return {std::min((model.degree + 3.0) / data.locations.rows, 1.0), 1, 1};
  return data.length_range(0, run);
}

Searched cross_validate(const HeldOut& data, Model model, bool by_span, const Run& run) {
  const auto [low, spread, high] = size_range(data, model, by_span, run);
  const Space space = space_of(data.locations, {}, by_span ? nullptr : &spread);
  SquaredError error(data, space, model, by_span, data.by_location, 0, run);
  const auto score = [&](double size) {
    return error.score(by_span ? size : space.squared(size), nullptr, 0, run);
  };
  return search_length({.score = score,
                        .low = low,
                        .high = high,
                        .rows = static_cast<double>(data.locations.size),
                        .converge = !by_span});
}

// Chooses a group's window by its pilots, as pysmooth/_select/pilots.py does for a single fit of
// independent rows.
ClosestWindow imitate_pilots(const HeldOut& data, Model model, bool by_span, bool free_neighbors,
                             const Run& run) {
  const Locations& locations = data.locations;
  const int responses = data.pooled.responses;
  const double tied = locations.rows - locations.size;
  std::vector<Pilot> pilots;
  double freedom = 0, noise = 0;
  for (int c = 0; c < responses; ++c) {
    const LinePoints points{locations.x,    data.pooled.weights, data.pooled.y + c,
                            locations.size, responses,           data.squares_within(c),
                            tied,           data.by_location};
    const Pilot& pilot = pilots.emplace_back(points, 0, false);
    freedom = std::max(freedom, pilot.freedom), noise += pilot.noise();
  }
  const std::vector<double> at =
      probe_places(locations.x, locations.size, freedom, has_bridges(model, by_span));
  const Buffer<double> values(at.size() * responses);
  for (int c = 0; c < responses; ++c)
    pilots[c].evaluate(at.data(), at.size(), &values[c], responses);
  std::vector<Index> neighbors{model.min_neighbors};
  if (free_neighbors)
    neighbors = neighbor_candidates(neighbors[0], model.degree + 1, model.degree, locations);
  auto [low, spread, high] = size_range(data, model, by_span, run);
  if (!by_span) low = narrowest_length(locations.x, locations.size);
  ClosestWindow found = closest_polynomial(data,
                                           {model, by_span, low, high, neighbors, at.data(),
                                            values.data(), std::ssize(at), noise / responses},
                                           run);
  for (double& score : found.sizes.scores) score += noise / responses;
  return found;
}

}  // namespace

struct GroupSmoothers::Fit {
  Fit(const GroupSmoothers& all, Index group, const Run& run)
      : rows(all.rows_of(group)),
        locations(rows.x, rows.rows, rows.dim, Locations::kIfCommon, run),
        space(space_of(locations, all.model_.model.kernel,
                       all.model_.by_span ? nullptr : all.size_of(group))),
        smoother(
            locations, space, all.model_of(group),
            all.model_.by_span ? WindowSize{WindowSize::kSpan, *all.size_of(group)} : WindowSize{},
            rows.weights, rows.y, rows.responses, all.model_.iterations, run) {}

  void evaluate(Where where, double* estimates, const Run& run) const {
    const Buffer<std::int8_t> degrees(where.count);
    smoother.evaluate(where, 0, estimates, degrees.data(), run);
  }

  void predict(const double* at, Index count, double* estimates, const Run& run) const {
    const auto estimate = [&](const double* places, Index some, double* out) {
      evaluate({false, places, some}, out, run);
    };
    estimate(at, count, estimates);
    Bridges(smoother.rule, run).apply(estimate, rows.responses, at, count, 0, estimates);
  }

  const Observations rows;
  const Locations locations;
  const Space space;
  const Smoother smoother;
};

Observations GroupSmoothers::rows_of(Index group) const {
  const Index first = starts_[group];
  return {data_.x + first * data_.dim,
          data_.y + first * data_.responses,
          data_.weights ? data_.weights + first : nullptr,
          starts_[group + 1] - first,
          data_.dim,
          data_.responses};
}

Model GroupSmoothers::model_of(Index group) const {
  Model model = model_.model;
  model.min_neighbors = std::min(min_neighbors_[group], starts_[group + 1] - starts_[group]);
  return model;
}

std::vector<Searched> GroupSmoothers::search(bool ordinary, bool free_neighbors,
                                             std::uint8_t* suspects, const Run& run) {
  std::vector<Searched> searches(count_);
  const auto search_one = [&](Index group, const Run& run) {
    if (std::isnan(*size_of(group))) return false;
    const HeldOut data(rows_of(group), ordinary, run);
    Model model = model_.model;
    model.min_neighbors = min_neighbors_[group];
    if (ordinary) {
      searches[group] = cross_validate(data, model_of(group), model_.by_span, run);
    } else if (data.locations.size < kFewestPoints) {
      return false;
    } else {
      const ClosestWindow found = imitate_pilots(data, model, model_.by_span, free_neighbors, run);
      searches[group] = found.sizes, min_neighbors_[group] = found.neighbors;
    }
    for (double& score : searches[group].scores)
      score = score * data.sorted.unit * data.sorted.unit;
    // A single fit may pool tied rows without their weights, so this screen cannot speak for it.
    suspects[group] = data.sorted.tied && data_.weights;
    for (int c = 0; c < data_.responses; ++c)
      suspects[group] |= may_be_serial(data.pooled.y + c, data.locations.size, data_.responses);
    *size_of(group) = searches[group].best;
    return true;
  };
  for_each_group(count_, run, search_one, [&](Index group) { *size_of(group) = kNaN; });
  return searches;
}

void GroupSmoothers::fit(double* fitted, const Run& run) {
  const auto fit_one = [&](Index group, const Run& run) {
    if (std::isnan(*size_of(group))) return false;
    const Fit fit(*this, group, run);
    for (int j = 0; j < data_.dim; ++j) {
      if (barely_differ(fit.space.low[j], fit.space.high[j])) return false;
    }
    for (int c = 0; model_.iterations && c < data_.responses; ++c) {
      if (fit.smoother.passes(c).ran_dry || fit.smoother.passes(c).most_empty) return false;
    }
    fit.evaluate({true, nullptr, fit.rows.rows}, fitted + starts_[group] * data_.responses, run);
    return true;
  };
  for_each_group(count_, run, fit_one, [&](Index group) { *size_of(group) = kNaN; });
}

void GroupSmoothers::predict(Asked asked, double* estimates, std::uint8_t* served,
                             const Run& run) const {
  const auto predict_one = [&](Index group, const Run& run) {
    if (!served[group] || std::isnan(*size_of(group))) return false;
    const Index count = asked.starts[group + 1] - asked.starts[group];
    if (count == 0) return true;
    const double* const at = asked.at + asked.firsts[group] * data_.dim;
    const Fit fit(*this, group, run);
    for (int j = 0; j < data_.dim; ++j) {
      for (Index i = 0; fit.space.low[j] == fit.space.high[j] && i < count; ++i) {
        if (barely_differ(fit.space.low[j], at[i * data_.dim + j])) return false;
      }
    }
    fit.predict(at, count, estimates + asked.starts[group] * data_.responses, run);
    return true;
  };
  for_each_group(count_, run, predict_one, [&](Index group) { served[group] = false; });
}

}  // namespace pysmooth
