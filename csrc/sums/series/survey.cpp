#include "sums/series/survey.hpp"

#include <algorithm>
#include <cmath>

#include "sums/series/expansion.hpp"

namespace pysmooth {
namespace {

// Values are uneven if more than kUnevenShare of the points lie in cells whose mean magnitude is
// below kTinyMean times their column's.
constexpr double kUnevenShare = 1.0 / 16, kTinyMean = 1e-4;
// In bandwidths: no survey looks farther than this, since the weights there underflow.
constexpr double kFarthest = 38;
// A window that weighs less than this counts as empty.
constexpr double kLeastMass = 1e-230;
// The cells that are not looked at hold less than exp(-this) of a window: when its centre is
// sought, and when its errors are bounded.
constexpr double kLogTailOfCentre = 6, kLogTailOfErrors = 42;
// In bandwidths: the floors count the cells that lie this near the shifted cell.
constexpr double kReachOfFloors = 3;

// In bandwidths: beyond this distance, `total` weighs less than exp(-log_tail) times `near`.
double distance_for(double total, double near, double log_tail) {
  if (!(near > 0)) return total > 0 ? kFarthest : 0;
  return std::min(std::sqrt(2 * (std::log(total / near) + log_tail)), kFarthest);
}

// A bound on the weight, times (offset / kSeriesGrowth)^degree, of a point whose offset on one axis
// lies between `near` and `far`.
double bound_on_weight(double near, double far, int degree) {
  return std::exp(-near * near / 2) * std::pow(std::max(far / kSeriesGrowth, 1.0), degree);
}

}  // namespace

bool has_uneven_values(const Expansion& expansion) {
  const Cells& cells = expansion.cells;
  const Index columns = expansion.total_magnitudes.size();
  for (Index c = cells.first_column; c < columns; ++c) {
    const double tiny = kTinyMean * expansion.total_magnitudes[c] / cells.points();
    Index light = 0;
    for (Index cell = 0; cell < cells.count(); ++cell) {
      const Index points = cells.starts[cell + 1] - cells.starts[cell];
      const double magnitude = expansion.magnitudes[cell * columns + c];
      if (magnitude > 0 && magnitude < tiny * points) light += points;
    }
    if (light > kUnevenShare * cells.points()) return true;
  }
  return false;
}

Survey::Survey(const Job& job, const Expansion& sources)
    : sources_(sources),
      lattice_(sources.lattice),
      columns_(job.columns),
      top_degree_(job.top_degree),
      totals_(columns_) {
  const Cells& cells = sources.cells;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    for (int c = 0; c < columns_; ++c) totals_[c] += sources.masses[cell * columns_ + c].total;
  }
  for (int j = 0; j < kMostTiltedAxes; ++j) weights_[j] = bounds_[j] = {1};
  for (int j = 0; j < lattice_.dim; ++j) {
    low_[j] = high_[j] = lattice_.position(cells.keys[0], j);
    for (Index cell = 1; cell < cells.count(); ++cell) {
      const Index position = lattice_.position(cells.keys[cell], j);
      low_[j] = std::min(low_[j], position), high_[j] = std::max(high_[j], position);
    }
    const double width = 2 * lattice_.half_width[j];
    for (Index steps = 1, most = steps_for(kFarthest)[j]; steps <= most; ++steps) {
      weights_[j].push_back(bound_on_weight(steps * width, 0, 0));
      bounds_[j].push_back(bound_on_weight((steps - 1) * width, (steps + 1) * width, top_degree_));
    }
  }
}

Survey::Steps Survey::steps_for(double distance) const {
  Steps steps = {};
  for (int j = 0; j < lattice_.dim; ++j)
    steps[j] = std::ceil(distance / (2 * lattice_.half_width[j]));
  return steps;
}

Survey::Steps Survey::reach() const {
  return {lattice_.reach[0], lattice_.dim > 1 ? lattice_.reach[1] : 0};
}

template <class Body>
void Survey::for_each_source(CellKey cell, const Tilt& tilt, Steps radius, const Body& body) const {
  Steps first = {}, last = {};
  bool periodic = false;
  for (int j = 0; j < lattice_.dim; ++j) {
    first[j] = tilt.steps[j] - radius[j], last[j] = tilt.steps[j] + radius[j];
    periodic |= lattice_.turn[j] > 0;
    if (lattice_.turn[j] > 0) continue;
    const Index position = lattice_.position(cell, j);
    first[j] = std::max(first[j], low_[j] - position);
    last[j] = std::min(last[j], high_[j] - position);
  }
  const auto visit = [&](Steps low, Steps high) {
    for (Index row = low[0]; row <= high[0]; ++row) {
      for (Index column = low[1]; column <= high[1]; ++column) {
        const CellKey key = cell + row * lattice_.stride(0) + column;
        const Index source = sources_.cells.table.find(periodic ? lattice_.wrapped(key) : key);
        if (source >= 0) body(source, Steps{row, column});
      }
    }
  };
  if (periodic || lattice_.dim == 1) return visit(first, last);
  // Far from the points most regions are empty, and their cells need no look.
  const auto last_in_region = [&](int j, Index step) {
    const Index within = (lattice_.position(cell, j) + step) % lattice_.reach[j];
    return std::min(step - within + lattice_.reach[j] - 1, last[j]);
  };
  for (Index row = first[0]; row <= last[0]; row = last_in_region(0, row) + 1) {
    for (Index column = first[1]; column <= last[1]; column = last_in_region(1, column) + 1) {
      const CellKey region = region_of(lattice_, cell + row * lattice_.stride(0) + column);
      if (sources_.regions.find(region) >= 0)
        visit({row, column}, {last_in_region(0, row), last_in_region(1, column)});
    }
  }
}

std::optional<Survey::Offset> Survey::centre_of_mass(CellKey cell) const {
  // The lattice's outermost cells hold points of any distance, so they must stay out of sight.
  const Steps margin = steps_for(2 * kFarthest);
  for (int j = 0; j < lattice_.dim; ++j) {
    const Index position = lattice_.position(cell, j);
    if (position < margin[j] || position + margin[j] >= Index{1} << lattice_.bits())
      return std::nullopt;
  }
  const Index own = sources_.cells.table.find(cell);
  const double near = own < 0 ? 0 : sources_.masses[own * columns_].total;
  const Steps radius = steps_for(distance_for(totals_[0], near, kLogTailOfCentre));
  double total = 0;
  Offset centre = {};
  for_each_source(cell, {}, radius, [&](Index source, Steps steps) {
    const double mass = sources_.masses[source * columns_].total * weights_[0][std::abs(steps[0])] *
                        weights_[1][std::abs(steps[1])];
    total += mass, centre[0] += mass * steps[0], centre[1] += mass * steps[1];
  });
  if (!(total > kLeastMass)) return Offset{};
  for (int j = 0; j < lattice_.dim; ++j)
    centre[j] *= lattice_.turn[j] > 0 ? 0 : 2 * lattice_.half_width[j] / total;
  return centre;
}

// By Jensen's inequality, a cell's mean weight is at least that at its mean squared distance. The
// logarithm of the sum over cells, plus q^2 / 2, is convex in q, so it lies above its tangent.
void Survey::find_floors(CellKey cell, const Tilt& tilt, Surroundings* out) const {
  for_each_source(cell, tilt, steps_for(kReachOfFloors), [&](Index source, Steps steps) {
    for (int c = 0; c < columns_; ++c) {
      const Mass& mass = sources_.masses[source * columns_ + c];
      Offset offset = {};
      double squared = mass.variance;
      for (int j = 0; j < lattice_.dim; ++j) {
        offset[j] = 2 * steps[j] * lattice_.half_width[j] + mass.mean[j];
        squared += offset[j] * offset[j];
      }
      const double part = mass.total * std::exp(-squared / 2);
      out[c].floor += part;
      for (int j = 0; j < lattice_.dim; ++j) out[c].pull[j] += part * offset[j];
    }
  });
  for (int c = 0; c < columns_; ++c) {
    if (!(out[c].floor > kLeastMass)) out[c].floor = 0;
    for (double& pull : out[c].pull) pull = out[c].floor > 0 ? pull / out[c].floor : 0;
  }
}

void Survey::find_surroundings(CellKey cell, const Tilt& tilt, Surroundings* out) const {
  std::fill_n(out, columns_, Surroundings{});
  find_floors(cell, tilt, out);
  double distance = std::sqrt(2 * kLogTailOfErrors);
  for (int c = 0; c < columns_; ++c)
    distance = std::max(distance, distance_for(totals_[c], out[c].floor, kLogTailOfErrors));
  const Steps reached = reach();
  for_each_source(cell, {}, steps_for(distance), [&](Index source, Steps steps) {
    if (std::abs(steps[0] - tilt.steps[0]) <= reached[0] &&
        std::abs(steps[1] - tilt.steps[1]) <= reached[1]) {
      return;
    }
    const double weight = bounds_[0][std::abs(steps[0])] * bounds_[1][std::abs(steps[1])];
    for (int c = 0; c < columns_; ++c)
      out[c].omitted += weight * sources_.masses[source * columns_ + c].total;
  });
  double beyond = bound_on_weight(distance, distance, top_degree_);
  // On a cycle, a point may have several copies just beyond that distance.
  for (int j = 0; j < lattice_.dim; ++j) beyond *= lattice_.turn[j] > 0 ? 4 : 1;
  for (int c = 0; c < columns_; ++c) out[c].omitted += beyond * totals_[c];
}

std::vector<Index> Survey::in_reach(const std::vector<CellKey>& cells, const Tilt& tilt) const {
  std::vector<bool> seen(sources_.cells.count());
  std::vector<Index> found;
  for (const CellKey cell : cells) {
    for_each_source(cell, tilt, reach(), [&](Index source, Steps) {
      if (!seen[source]) seen[source] = true, found.push_back(source);
    });
    checkpoint();
  }
  return found;
}

}  // namespace pysmooth
