// In one column the k nearest rows are consecutive, and their window slides along with the query.
#include "neighbors/reach.hpp"
#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The first of the k rows nearest to `at`, which is probably at or just after `guess`. A window
// moves on while the row it would gain is nearer than the row it would lose.
PYSMOOTH_INLINE Index window_start(const double* x, Index size, Index k, double at, Index guess) {
  const Index last = size - k, base = lesser(greater<Index>(guess - 1, 0), last);
  Index steps = 0;
  for (int part = 0; part < kParts; ++part) {
    const double* first = x + base + part * kLanes;
    const Lanes possible = first_lanes(greater<Index>(last - base - part * kLanes, 0));
    steps += count_lanes(possible & below(load(first + k) - at, at - load(first)));
  }
  if (steps < kFan && (steps > 0 || base == 0)) return base + steps;
  Index low = steps ? base + steps : 0, high = steps ? last : base;
  while (low < high) {
    const Index middle = (low + high) / 2;
    const bool moves = x[middle + k] - at < at - x[middle];
    low = moves ? middle + 1 : low, high = moves ? high : middle;
  }
  return low;
}

// Up to this k, trying every window that holds a row is faster than sliding the best window along.
constexpr Index kMostTried = 32;

// The distance to the k-th nearest row, for a vector of consecutive rows. Each must have k - 1
// others on either side.
PYSMOOTH_INLINE Vec shortest_window(const double* rows, Index k) {
  const Vec at = load(rows);
  Vec length = splat(kInfinity);
  for (const double* start = rows - (k - 1); start <= rows; ++start)
    length = min(length, max(at - load(start), load(start + k - 1) - at));
  return length;
}

// The rows of a cycle, numbered from -size to 2 * size through the copies on either side.
struct Cycle {
  // The row's offset from the query, computed as in tree/boxes.hpp.
  PYSMOOTH_INLINE double offset(Index row) const {
    return row < 0      ? x[row + size] - (at + period)
           : row < size ? x[row] - at
                        : x[row - size] - (at - period);
  }

  // As `window_start`. Any k consecutive rows are distinct.
  PYSMOOTH_INLINE Index window_start(Index k, Index guess) const {
    const auto moves = [&](Index start) { return offset(start + k) < -offset(start); };
    Index low = -size, high = 2 * size - k;
    guess = lesser(guess, high);
    if (guess == low || moves(guess - 1)) {
      for (low = guess; low < lesser(guess + kFan, high); ++low) {
        if (!moves(low)) return low;
      }
    }
    while (low < high) {
      const Index middle = low + (high - low) / 2;
      moves(middle) ? low = middle + 1 : high = middle;
    }
    return low;
  }

  const double* x;
  Index size;
  double period, at;
};

}  // namespace

void reach_on_line(const Census& census, const ReachRequest& request, const Tree& order,
                   Index begin, Index end) {
  const double* x = census.line();
  const double scale = census.space.scale[0];
  const double period = census.space.periods.size() ? census.space.periods[0] : 0;
  const bool at_rows = order.block(0) == x;
  for (Index i = begin, start = 0, around = 0; i < end; ++i) {
    const double at = order.coordinates[i];
    const Index k = request.rank(census, order.rows[i]);
    if (at_rows && k <= kMostTried && i >= k && i + kLanes <= lesser(end, census.rows - k)) {
      const Vec u = shortest_window(x + i, k) * scale;
      const Vec squared = max(u * u, splat(request.at_least));
      for (int lane = 0; lane < kLanes; ++lane)
        request.squared[order.rows[i + lane]] = squared[lane];
      i += kLanes - 1, start = i - k / 2;
      continue;
    }
    start = window_start(x, census.rows, k, at, start);
    double length = greater(at - x[start], x[start + k - 1] - at);
    const Cycle cycle{x, census.rows, period, at};
    if (period > 0 && length > lesser(-cycle.offset(-1), cycle.offset(census.rows))) {
      around = cycle.window_start(k, around);
      length = greater(-cycle.offset(around), cycle.offset(around + k - 1));
    }
    const double u = length * scale;
    request.squared[order.rows[i]] = greater(u * u, request.at_least);
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
