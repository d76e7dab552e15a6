#include "grid/sweep.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "grid/convolver.hpp"
#include "runtime/nested.hpp"
#include "sums/route.hpp"

namespace pysmooth {
namespace {

// The widest windows, in positions, for which the grid route is quicker than the general routes.
struct Widest {
  Index even;
  // On an uneven axis whose weights serve several series or lines, and on one of a single series.
  Index shared, alone;
};
constexpr Widest kWidestGaussian = {640, 320, 160}, kWidestCompact = {320, 80, 40};
// A plain total may go round a cycle at most this many times.
constexpr Index kMostTurns = 128;
// With more moments than this, a slab on several axes would take too much memory.
constexpr Index kMostMoments = 48;
// Series that lie side by side are read this many at a time, which is a cache line of float64.
constexpr Index kBundled = 8;
// The least lengths of a slab, which keep its work in the second-level cache: on one even axis, on
// one uneven axis, and along each of two or three axes.
constexpr Index kEvenSlab = 2048, kUnevenSlab = 128;
constexpr Index kLeastSlabs[2][kGridAxes] = {{1, 200, 128}, {32, 32, 128}};
// The least and the most entries in a task. The least is enough to repay its set-up.
constexpr Index kLeastEntries = 1 << 14, kMostEntries = 1 << 20;

std::atomic<Index> convolved_slabs;

// Numbers the pairs of a slab and a bundle, so that consecutive ones share their slab.
class Items {
 public:
  Items(const Grid& grid, const SeriesArray& array, const Plan& plan)
      : grid_(grid), array_(array), lengths_(plan.lengths) {
    const SeriesArray::Across& inner = array.across.back();
    const bool side_by_side =
        std::abs(inner.value_stride) < std::abs(array.first.values.strides[kLastAxis]);
    entries = bundled_ = plan.convolved && grid.dim == 1 && side_by_side ? kBundled : 1;
    bundles = array.count() / inner.size * ceil_div(inner.size, bundled_);
    for (int j = 0; j < kGridAxes; ++j) {
      slabs *= ceil_div(grid.axes[j].size, lengths_[j]);
      entries *= std::min(grid.axes[j].size, lengths_[j]);
    }
  }

  Index count() const { return slabs * bundles; }

  Region slab(Index item) const {
    Region region;
    Index number = item / bundles;
    for (int j = kLastAxis; j >= 0; --j) {
      const Index size = grid_.axes[j].size, pieces = ceil_div(size, lengths_[j]);
      const Index begin = number % pieces * lengths_[j];
      region[j] = {begin, std::min(begin + lengths_[j], size)}, number /= pieces;
    }
    return region;
  }

  Bundle bundle(Index item) const {
    Bundle found = array_.first;
    Index number = item % bundles;
    for (auto axis = array_.across.rbegin(); axis != array_.across.rend(); ++axis) {
      const bool inner = axis == array_.across.rbegin();
      const Index size = inner ? bundled_ : 1, pieces = ceil_div(axis->size, size);
      const Index begin = number % pieces * size;
      number /= pieces;
      const auto move = [&](Strided& array, Index stride) {
        if (array.data) array.data += begin * stride;
        if (inner) array.between = stride;
      };
      move(found.values, axis->value_stride), move(found.weights, axis->weight_stride);
      move(found.results, axis->result_stride);
      if (inner) found.count = std::min(size, axis->size - begin);
    }
    return found;
  }

  Index slabs = 1, bundles;
  // The most entries in one item.
  Index entries;

 private:
  const Grid& grid_;
  const SeriesArray& array_;
  const Index* const lengths_;
  Index bundled_;
};

// The largest size of a value in each series.
std::vector<double> find_largest(const Grid& grid, const Items& items, Index per_task,
                                 const Run& run) {
  std::vector<double> largest(items.count());
  parallel_ranges(run, items.count(), per_task, [&](Index begin, Index end) {
    Patch patch;
    for (Index item = begin; item < end; ++item) {
      patch.view(grid, items.bundle(item).values, items.slab(item), 1);
      largest[item] = PYSMOOTH_DISPATCH(largest_size)(patch);
    }
  });
  for (Index item = items.bundles; item < items.count(); ++item)
    largest[item % items.bundles] = std::max(largest[item % items.bundles], largest[item]);
  return largest;
}

}  // namespace

Convolver::~Convolver() = default;

void SeriesArray::scale_weights(double largest) {
  // There are two factors, because a single one that scales up a subnormal number would overflow.
  const int exponent = largest > 0 ? std::ilogb(largest) + 1 : 0;
  first.weight_factors[0] = std::ldexp(1.0, -exponent / 2);
  first.weight_factors[1] = std::ldexp(1.0, exponent / 2 - exponent);
}

Index SeriesArray::count() const {
  Index total = 1;
  for (const Across& axis : across) total *= axis.size;
  return total;
}

Plan plan_convolution(const Grid& grid, Index series) {
  Plan plan;
  const bool separable = grid.kernel.gaussian() && grid.design.layout.count <= kMostMoments;
  if (first_route() != kCheapest || (grid.dim > 1 && !separable)) return plan;
  for (int j = grid.first_axis(); j < kGridAxes; ++j) {
    const GridAxis& axis = grid.axes[j];
    const Index width = axis.width(grid.near);
    const bool shared = grid.dim > 1 || series >= kBundled;
    const Widest limits = grid.kernel.gaussian() ? kWidestGaussian : kWidestCompact;
    const Index widest = grid.flat()   ? kMostTurns * axis.size
                         : axis.even() ? limits.even
                         : shared      ? limits.shared
                                       : limits.alone;
    // The general routes have no one-sided windows.
    if (width > widest && grid.side == kBothSides) return plan;
    Index& length = plan.lengths[j];
    if (grid.flat()) {
      length = std::max(kEvenSlab, 4 * width);
    } else if (grid.dim == 1) {
      length = axis.even() ? kEvenSlab : kUnevenSlab;
    } else {
      length = std::max(kLeastSlabs[grid.dim - 2][j], width * 3 / 2);
    }
    // An odd number of lines keeps the planes of a slab out of each other's cache sets.
    length = j == kLastAxis ? ceil_div(length, kWidestStrip) * kWidestStrip : length | 1;
  }
  plan.convolved = true;
  return plan;
}

void sweep(const Grid& grid, const SeriesArray& array, const Plan& plan, const Run& run) {
  const Items items(grid, array, plan);
  // No result depends on which items share a task.
  const Index least = plan.convolved ? ceil_div(kLeastEntries, items.entries) : 1;
  const Index wanted_tasks = plan.convolved && run.workers == 1 ? 1 : 8 * run.workers;
  const Index per_task = std::clamp(items.count() / wanted_tasks, least,
                                    std::max(least, kMostEntries / items.entries));
  const bool bounded = plan.convolved && grid.dim > 1 && items.slabs > 1;
  const std::vector<double> largest =
      bounded ? find_largest(grid, items, per_task, run) : std::vector<double>();

  const auto serve = [&](Index task, const Run& inner) {
    const std::unique_ptr<Convolver> convolver(
        plan.convolved ? PYSMOOTH_DISPATCH(new_convolver)(grid) : nullptr);
    Patch results;
    Index convolved = 0;
    for (Index item = task * per_task; item < std::min((task + 1) * per_task, items.count());
         ++item) {
      checkpoint();
      const Bundle bundle = items.bundle(item);
      results.resize(items.slab(item), bundle.count);
      unsigned unfinished = 1;
      if (convolver) {
        unfinished =
            convolver->smooth(bundle, bounded ? largest[item % items.bundles] : 0, results);
      } else {
        std::fill_n(results.data(), results.region.lines() * results.line_step, kPending);
      }
      for (Index series = 0; series < bundle.count; ++series) {
        if (!(unfinished >> series & 1)) {
          ++convolved;
        } else if (plan.rest) {
          plan.rest(bundle.only(series), results, series, inner);
        }
      }
      results.write(grid, bundle.results, bundle.result_factor);
    }
    convolved_slabs += convolved;
  };
  const Index tasks = ceil_div(items.count(), per_task);
  if (plan.convolved || tasks >= run.workers) return parallel_nested(run, tasks, serve);
  // So few tasks would leave threads idle. They run one after another, each on all the threads.
  parallel_for(run.serial(), tasks, [&](Index task) { serve(task, run); });
}

Index slabs_convolved() { return convolved_slabs; }

}  // namespace pysmooth
