#include "sums/series/tilt_groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace pysmooth {
namespace {

// On each axis, a shift may miss a centre of mass by this over the cells' half-width, all in
// bandwidths. The error bounds grow with the kernel's change across a cell, which is about that
// product. The miss always exceeds a half-width, so every cell suits its own rounded shift.
constexpr double kMostChange = 0.55;
// In bandwidths: the longest shift on an axis. With kMostExponent, which bounds the logarithm of a
// query cell's factor, it keeps every factor far from overflow.
constexpr double kLongestShift = 20, kMostExponent = 200;

// exp(s (x - share s)), where s is the shift and x is the cell's offset from the anchor. Powers of
// one base cancel between points and queries to rounding, however far the anchor is.
double exponential(const Lattice& lattice, const Tilt& tilt, CellKey cell, double share) {
  double factor = 1;
  for (int j = 0; j < lattice.dim; ++j) {
    const double base = std::exp(tilt.shift(lattice, j) * 2 * lattice.half_width[j]);
    const Index apart = lattice.position(cell, j) - lattice.position(tilt.anchor, j);
    factor *= std::pow(base, apart - share * tilt.steps[j]);
  }
  return factor;
}

bool suits(const Lattice& lattice, const Tilt& tilt, const CentredCell& cell) {
  double exponent = 0;
  for (int j = 0; j < lattice.dim; ++j) {
    const double shift = tilt.shift(lattice, j);
    if (std::abs(cell.centre[j] - shift) > kMostChange / lattice.half_width[j]) return false;
    const Index apart = lattice.position(cell.key, j) - lattice.position(tilt.anchor, j);
    exponent += std::abs(shift * apart * 2 * lattice.half_width[j]);
  }
  return exponent <= kMostExponent;
}

// The tilt for the middle of the range of all the centres.
Tilt middle_tilt(const Lattice& lattice, const std::vector<CentredCell>& cells) {
  Tilt tilt{.anchor = cells[0].key};
  for (int j = 0; j < lattice.dim; ++j) {
    const auto [low, high] = std::minmax_element(
        cells.begin(), cells.end(), [&](auto& a, auto& b) { return a.centre[j] < b.centre[j]; });
    tilt.steps[j] = std::lround((low->centre[j] + high->centre[j]) / (4 * lattice.half_width[j]));
  }
  return tilt;
}

}  // namespace

double Tilt::source_factor(const Lattice& lattice, CellKey cell) const {
  return 1 / exponential(lattice, *this, cell, 0.5);
}

double Tilt::query_factor(const Lattice& lattice, CellKey cell) const {
  return exponential(lattice, *this, cell, 0);
}

std::vector<TiltGroup> group_by_tilt(const Lattice& lattice, std::vector<CentredCell> cells) {
  if (cells.empty()) return {};
  using Steps = std::array<Index, kMostTiltedAxes>;
  std::map<Steps, std::vector<CellKey>> by_steps;
  for (CentredCell& cell : cells) {
    Steps steps = {};
    for (int j = 0; j < lattice.dim; ++j) {
      cell.centre[j] = std::clamp(cell.centre[j], -kLongestShift, kLongestShift);
      steps[j] = std::lround(cell.centre[j] / (2 * lattice.half_width[j]));
    }
    by_steps[steps].push_back(cell.key);
  }
  if (TiltGroup all{middle_tilt(lattice, cells), {}}; std::all_of(
          cells.begin(), cells.end(), [&](auto& cell) { return suits(lattice, all.tilt, cell); })) {
    for (const CentredCell& cell : cells) all.cells.push_back(cell.key);
    return {all};
  }
  // The commonest shifts come first. Each takes all the remaining cells that it suits.
  std::vector<std::pair<Steps, std::vector<CellKey>>> shifts(by_steps.begin(), by_steps.end());
  std::stable_sort(shifts.begin(), shifts.end(),
                   [](const auto& a, const auto& b) { return a.second.size() > b.second.size(); });
  std::vector<TiltGroup> groups;
  HashTable taken;
  for (const auto& [steps, anchors] : shifts) {
    for (const CellKey anchor : anchors) {
      if (taken.find(anchor) >= 0) continue;
      TiltGroup group{{{steps[0], steps[1]}, anchor}, {}};
      std::erase_if(cells, [&](const CentredCell& cell) {
        if (!suits(lattice, group.tilt, cell)) return false;
        group.cells.push_back(cell.key), taken.insert(cell.key);
        return true;
      });
      groups.push_back(std::move(group)), checkpoint();
    }
  }
  return groups;
}

Cells tilt_cells(const Lattice& lattice, const Tilt& tilt, int columns, const Cells& plain,
                 const std::vector<Index>& sources, const Run& run) {
  const Index count = std::ssize(sources);
  Cells tilted;
  tilted.keys = Buffer<CellKey>(count), tilted.starts = Buffer<Index>(count + 1, 0);
  for (Index i = 0; i < count; ++i) {
    tilted.table.insert(tilted.keys[i] = plain.keys[sources[i]]);
    tilted.starts[i + 1] =
        tilted.starts[i] + plain.starts[sources[i] + 1] - plain.starts[sources[i]];
  }
  tilted.offsets = Buffer<double>(lattice.dim * tilted.points());
  tilted.values = Buffer<double>(columns * tilted.points());
  parallel_ranges(run, count, 16, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i)
      PYSMOOTH_DISPATCH(tilt_cell)(lattice, tilt, columns, plain, sources[i], tilted, i);
  });
  return tilted;
}

}  // namespace pysmooth
