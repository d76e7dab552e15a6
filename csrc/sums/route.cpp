#include "sums/route.hpp"

#include <atomic>

namespace pysmooth {
namespace {

std::atomic<Route> first{kCheapest};
std::atomic<Index> served[kRoutes];

}  // namespace

void start_from(Route route) { first = route; }
Route first_route() { return first.load(std::memory_order_relaxed); }

Index served_by(Route route) { return served[route]; }
void count_served(Route route, Index queries) {
  if (queries) served[route].fetch_add(queries, std::memory_order_relaxed);
}

}  // namespace pysmooth
