// The ways to take a sum, and the switch by which tests and benchmarks choose and count them.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// Each route hands the queries that it cannot serve or certify to a later one.
enum Route {
  kInterpolated,
  kSphere,
  kSpread,
  kSeries,
  kTilted,
  kSliding,
  kProxies,
  kDirect,
  kCareful,
  kRoutes,
  kCheapest = -1
};

// From now on, in the whole process, sums start from this route whatever it costs.
void start_from(Route route);
Route first_route();

// The queries that a route has answered in this process.
Index served_by(Route route);
void count_served(Route route, Index queries);

}  // namespace pysmooth
