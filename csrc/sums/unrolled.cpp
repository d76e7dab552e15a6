#include "sums/unrolled.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sums/caches.hpp"
#include "sums/images.hpp"
#include "sums/tree_job.hpp"

namespace pysmooth {
namespace {

// Margins are multiples of this share of the period, so that similar radii share a line.
constexpr double kMarginStep = 1 / 32.0;

// The points and their copies in ascending order, which makes their tree cheap to build.
struct Copies {
  Copies(const Space& space, double margin, const Run& run) {
    const Tree& tree = space.tree(run);
    const double period = space.periods[0], *first = tree.block(0), *last = first + tree.size;
    const double* const begins[] = {std::lower_bound(first, last, period - margin), first, first};
    const double* const ends[] = {last, last, std::upper_bound(first, last, margin)};
    const Index size = tree.size + (last - begins[0]) + (ends[2] - first);
    x = Buffer<double>(size), points = Buffer<Row>(size);
    for (Index turn = 0, next = 0; turn < 3; ++turn) {
      for (const double* place = begins[turn]; place < ends[turn]; ++place, ++next)
        x[next] = *place + (turn - 1) * period, points[next] = tree.rows[place - first];
    }
  }

  Buffer<double> x;
  Buffer<Row> points;
};

}  // namespace

class Unrolled {
  const Copies copies_;
  // A single axis is scaled by a power of two, which this length gives again.
  const double length_;
  const Space space_;

 public:
  Unrolled(const Sample& whole, double margin, const Run& run)
      : copies_(whole.space, margin, run),
        length_(0.5 / whole.space.scale[0]),
        space_(copies_.x.data(), copies_.x.size(), 1, Space::Lengths{&length_, false}),
        sample(whole, space_, copies_.points.data(), nullptr) {}

  const Sample sample;
};

bool sum_unrolled(const Sample& sample, const Windows& windows, const Output& output,
                  const Run& run) {
  const Space& space = sample.space;
  const Route route = Job(sample, windows, output).route;
  // A copy's place is rounded, which must not decide whether it is on a uniform kernel's edge.
  if (space.dim != 1 || space.categories || windows.kernel.gaussian() || windows.kernel.uniform() ||
      space.size > kMostRows / 3 ||
      !(route == kSliding || (route == kCheapest && 4 * windows.count() >= space.size))) {
    return false;
  }
  double widest = windows.squared_radii ? 0 : windows.squared_radius;
  for (Index i = 0; windows.squared_radii && i < windows.count(); ++i)
    widest = std::max(widest, windows.squared_radii[windows.query(i)]);
  const double steps = std::floor(in_periods(space, 0, std::sqrt(widest)) / kMarginStep + 1.001);
  if (!(steps * kMarginStep < 1)) return false;

  const double margin = steps * kMarginStep * space.periods[0];
  const auto line = sample.caches->unrolled.get(
      margin, [&] { return std::make_shared<Unrolled>(sample, margin, run); });
  Windows plain = windows;
  plain.leave_out = nullptr, plain.own_points = nullptr;
  const QueryOrder order(space, windows.queries, run, windows.subset);
  sum_in_order(Job(line->sample, plain, output), order.tree(), run);
  return true;
}

}  // namespace pysmooth
