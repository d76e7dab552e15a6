// What the routes build from a sample, kept for its later queries. Not for *_simd.cpp files.
#pragma once

#include <utility>

#include "runtime/cached.hpp"
#include "sums/proxies.hpp"
#include "sums/sample.hpp"
#include "sums/series/lattice.hpp"

namespace pysmooth {

struct SpreadGrid;
class SphereSources;
class Strata;
class Unrolled;

// No result may depend on whether something is here already.
struct Sample::Caches {
  Cached<SortedValues> sorted;
  Cached<Proxies, int> proxies;
  Cached<Condensed, double> condensed;
  Cached<Expansion, std::pair<double, int>> binned;
  // One for plain sums and one for higher moments, since a search for modes alternates between
  // them.
  Cached<Expansion, std::pair<double, int>> expansions[2];
  Cached<SpreadGrid, std::pair<double, bool>> spread;
  Cached<SphereSources, std::pair<double, bool>> on_sphere;
  Cached<Strata, int> strata;
  Cached<Unrolled, double> unrolled;
};

}  // namespace pysmooth
