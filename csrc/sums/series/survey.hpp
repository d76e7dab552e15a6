// What the cells' masses say about the windows of one query cell. Not for *_simd.cpp files.
//
// The plain series bounds what lies beyond its reach by the whole sample's magnitude, and takes its
// floors from the farthest corners of cells. Both are useless if values differ by many orders of
// magnitude, so a survey looks at each query cell's own surroundings instead.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "sums/series/tilt.hpp"

namespace pysmooth {

// Whether a good share of the points lie in cells whose values are tiny beside their column's mean.
bool has_uneven_values(const Expansion& expansion);

class Survey {
 public:
  using Offset = std::array<double, kMostTiltedAxes>;

  // The expansion needs its cells and their masses, and outlives this object.
  Survey(const Job& job, const Expansion& sources);

  // In bandwidths: the offset from a cell's centre to its window's centre of mass, by the first
  // column. It is 0 along a cycle, and for an empty window. There is none near the lattice's ends.
  std::optional<Offset> centre_of_mass(CellKey cell) const;
  // Writes one entry for each column. The cell must have a centre of mass.
  void find_surroundings(CellKey cell, const Tilt& tilt, Surroundings* out) const;
  // The numbers of the source cells that the series reaches from these cells, once shifted.
  std::vector<Index> in_reach(const std::vector<CellKey>& cells, const Tilt& tilt) const;

 private:
  using Steps = std::array<Index, kMostTiltedAxes>;

  // How many cells on each axis cover this many bandwidths.
  Steps steps_for(double distance) const;
  Steps reach() const;
  // Calls body(source cell, steps from `cell`) for the occupied cells that lie at most `radius`
  // steps from the shifted cell.
  template <class Body>
  void for_each_source(CellKey cell, const Tilt& tilt, Steps radius, const Body& body) const;
  void find_floors(CellKey cell, const Tilt& tilt, Surroundings* out) const;

  const Expansion& sources_;
  const Lattice& lattice_;
  const int columns_, top_degree_;
  // By column: the sum of all absolute values.
  std::vector<double> totals_;
  // The least and the greatest position of an occupied cell.
  Steps low_ = {}, high_ = {};
  // By axis and steps: the weight between two cells' centres, and a bound on the moments' weights
  // between any of their points.
  std::vector<double> weights_[kMostTiltedAxes], bounds_[kMostTiltedAxes];
};

}  // namespace pysmooth
