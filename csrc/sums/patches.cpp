#include "sums/patches.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "sums/images.hpp"
#include "sums/route.hpp"
#include "tree/locations.hpp"

namespace pysmooth {
namespace {

// Fewer queries than this are cheaper to answer one by one.
constexpr Index kLeastQueries = 256;
// A patch needs this many queries for each node, or the second number if its nodes are
// approximated.
constexpr double kQueriesPerNode = 2, kQueriesPerCheapNode = 0.5;
// In bandwidths: how far from the real axis a result is taken to be analytic. At the edge of evenly
// spread points, the sum of the weights has its first zero at about 2.8.
constexpr double kClearance = 2.5;
// A patch that fails is tried again with a clearance that is smaller by this factor.
constexpr double kRetreat = 1.25;
constexpr int kMostRounds = 7;
// Among many patches, one in this many is solved first, as a trial. If over a third of those are
// too wide, all are divided again with a smaller clearance. If over half are noisy, the route
// stops.
constexpr Index kTrialEvery = 11;
// A patch's half-width is at most this many times the clearance, which needs the most nodes.
constexpr double kWidestPatch = 1.07;
// An axis gets enough nodes for its Chebyshev coefficients to fall by a factor of exp(kLogDecay).
constexpr double kLogDecay = 25;
constexpr int kLeastOrder = 8, kMostOrder = kMostLagrangeNodes;
// The most by which interpolation along one axis magnifies the nodes' errors.
constexpr double kLebesgue = 3.2;
// One approximated node in kCheckEvery is checked. Its error must be within kCheckedShare of the
// allowed error.
constexpr Index kCheckEvery = 13;
constexpr double kCheckedShare = 0.25;
// The most results of nodes that are held at a time, and the number of queries in a task.
constexpr Index kMostResults = 1 << 21, kQueriesPerTask = 1 << 13;
constexpr double kDegreesPerRadian = 180 / std::numbers::pi;

// Consecutive charted queries of one stratum.
struct Group {
  Index size() const { return end - begin; }

  Index begin, end;
};

struct Patch : Group {
  Index nodes() const { return axes[0].order * axes[1].order; }

  LagrangeAxis axes[2] = {};
  // [node][result]. They are empty until the nodes are solved.
  std::vector<double> values = {};
  // By result: the largest error at a node, and the least that is allowed at one.
  std::vector<double> errors = {}, allowed = {};
  // The results at the checked nodes, by the latest grade. They are empty unless it certified all.
  std::vector<double> checked = {};
};

// The largest sum of the last two Chebyshev coefficients on any line of nodes along an axis. Both
// count, because symmetry can make either one zero.
double highest_terms(const Patch& patch, int along, Index result, Index width) {
  const LagrangeAxis& axis = patch.axes[along];
  if (axis.order == 1) return 0;
  const Index strides[] = {patch.axes[1].order * width, width};
  const double total = std::accumulate(axis.nodes, axis.nodes + axis.order, 0.0);
  double largest = 0;
  for (int line = 0; line < patch.axes[1 - along].order; ++line) {
    const double* const values = &patch.values[line * strides[1 - along] + result];
    // The coefficients of the two highest powers.
    double last = 0, before = 0;
    for (int k = 0; k < axis.order; ++k) {
      const double term = axis.constants[k] * (values[k * strides[along]] - values[0]);
      last += term, before += term * (axis.nodes[k] - total);
    }
    largest = std::max(largest, std::abs(last) + 2 * std::abs(before));
  }
  return std::ldexp(largest, 2 - axis.order);
}

enum Convergence {
  kAccurate,
  // The interpolation error is too large, but smaller patches may be accurate.
  kTooWide,
  // The error bounds at the nodes already exceed what is allowed, so smaller patches would not
  // help.
  kNoisy,
  // No approximation is accurate, and the queries do not repay exact nodes. Nor would those of
  // smaller patches.
  kTooCostly,
};

// The a posteriori error test of a patch's interpolant.
Convergence test_convergence(const Patch& patch, Index width) {
  if (patch.values.empty()) return patch.checked.empty() ? kTooWide : kTooCostly;
  double lebesgue = 1;
  for (const LagrangeAxis& axis : patch.axes) lebesgue *= axis.order > 1 ? kLebesgue : 1;
  Convergence convergence = kAccurate;
  for (Index result = 0; result < width; ++result) {
    const double room = patch.allowed[result] - lebesgue * patch.errors[result];
    if (!(room >= 0)) return kNoisy;
    if (!(highest_terms(patch, 0, result, width) + highest_terms(patch, 1, result, width) <= room))
      convergence = kTooWide;
  }
  return convergence;
}

class Patches {
 public:
  Patches(const Space& space, const Windows& windows, const Interpolation& model, const Run& run)
      : space_(space),
        windows_(windows),
        model_(model),
        run_(run),
        width_(model.width),
        forced_(first_route() == kInterpolated),
        answered_(windows.queries.count, false) {}

  void serve() {
    std::vector<Group> groups = chart();
    if (groups.empty()) return;
    approximated_ = model_.offers(0);
    for (int round = 0; round < kMostRounds && !groups.empty(); ++round) {
      std::vector<Patch> patches;
      parallel_for(run_.serial(), 1, [&](Index) { patches = divide(groups, round); });
      std::vector<Patch*> trial, others;
      for (Index i = 0; i < std::ssize(patches); ++i) {
        const bool first = std::ssize(patches) > kTrialEvery && i % kTrialEvery == kTrialEvery / 2;
        (first ? trial : others).push_back(&patches[i]);
      }
      std::vector<Group> failed;
      if (2 * attempt(trial, failed) > std::ssize(trial)) return;
      if (3 * failed.size() > trial.size() && round + 1 < kMostRounds) continue;
      attempt(others, failed);
      groups = std::move(failed);
    }
  }

  bool answered(Index query) const { return answered_[query]; }

 private:
  // The results at some nodes, and their accuracy.
  struct Solved {
    Buffer<double> values, errors, allowed;
  };

  const double* codes_of(Index query) const {
    return windows_.queries.codes + query * space_.categories;
  }

  ChartedQuery on_chart(Row query) const {
    const double* at = windows_.queries.at + Index{query} * space_.dim;
    if (space_.sphere == 0) return {{at[0], space_.dim > 1 ? at[1] : 0}, query};
    const double latitude = std::atan2(at[2], std::hypot(at[0], at[1]));
    return {{latitude * kDegreesPerRadian, std::atan2(at[1], at[0]) * kDegreesPerRadian}, query};
  }

  // Lists the queries that have the common radius, and returns those of each stratum.
  std::vector<Group> chart() {
    charted_.reserve(windows_.count());
    parallel_ranges(run_.serial(), windows_.count(), 1 << 16, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Row query = windows_.query(i);
        if (windows_.squared_radius_of(query) == windows_.squared_radius)
          charted_.push_back(on_chart(query));
      }
    });
    const Index count = std::ssize(charted_), categories = space_.categories;
    if (count == 0) return {};
    if (categories == 0) return {{0, count}};

    const Buffer<double> codes(count * categories);
    for (Index i = 0; i < count; ++i)
      std::copy_n(codes_of(charted_[i].query), categories, &codes[i * categories]);
    const Locations strata(codes.data(), count, categories, Locations::kAlways, run_);
    if (!strata.merged()) return {};
    std::vector<Group> groups;
    for (Index s = 0, begin = 0; s < strata.size; begin += strata.counts[s++])
      groups.push_back({begin, begin});
    std::vector<ChartedQuery> sorted(count);
    for (Index i = 0; i < count; ++i) sorted[groups[strata.of_row[i]].end++] = charted_[i];
    charted_.swap(sorted);
    return groups;
  }

  // The greatest length of a box along an axis, in bandwidths.
  double length_of(const double* low, const double* high, int axis) const {
    if (low[axis] == high[axis]) return 0;
    double length = (high[axis] - low[axis]) * space_.scale[axis];
    if (space_.sphere > 0) {
      const double latitude = std::clamp(0.0, low[0], high[0]) / kDegreesPerRadian;
      length *= space_.sphere / kDegreesPerRadian * (axis ? std::cos(latitude) : 1);
    }
    return length / std::sqrt(windows_.squared_radius);
  }

  bool repays(const Group& group, Index nodes, bool approximated) const {
    const double wanted = nodes * (approximated ? kQueriesPerCheapNode : kQueriesPerNode);
    return group.size() >= (forced_ ? 2 : std::max(wanted, 2.0 * kLeastOrder));
  }

  // Halves the groups until each is narrow enough. Those with too few queries are dropped.
  std::vector<Patch> divide(std::vector<Group> groups, int round) {
    const double clearance = kClearance / model_.sharpness() / std::pow(kRetreat, round);
    std::vector<Patch> patches;
    while (!groups.empty()) {
      const Group group = groups.back();
      groups.pop_back(), checkpoint();
      if (!repays(group, 1, approximated_)) continue;
      ChartedQuery *const begin = charted_.data() + group.begin, *const end = begin + group.size();
      double low[] = {kInfinity, kInfinity}, high[] = {-kInfinity, -kInfinity};
      for (const ChartedQuery* query = begin; query < end; ++query) {
        for (int j = 0; j < 2; ++j)
          low[j] = lesser(low[j], query->at[j]), high[j] = greater(high[j], query->at[j]);
      }
      const double lengths[] = {length_of(low, high, 0), length_of(low, high, 1)};
      const int axis = lengths[1] > lengths[0];
      if (const double parts = std::ceil(lengths[axis] / (2 * kWidestPatch * clearance));
          parts > 1) {
        const double share = std::floor(parts / 2) / parts;
        const double cut = low[axis] * (1 - share) + high[axis] * share;
        const auto below = [&](const ChartedQuery& query) { return query.at[axis] < cut; };
        const Index middle = std::partition(begin, end, below) - charted_.data();
        if (middle == group.begin || middle == group.end) continue;
        groups.push_back({group.begin, middle}), groups.push_back({middle, group.end});
        continue;
      }

      Patch patch{group};
      int orders[2];
      for (int j = 0; j < 2; ++j) {
        // Chebyshev coefficients fall by the size of Bernstein's ellipse with each degree.
        const double order = 2 + kLogDecay / std::asinh(2 * clearance / lengths[j]);
        const int least = kLeastOrder + 2 * round;
        orders[j] = low[j] == high[j] ? 1 : std::clamp<int>(std::ceil(order), least, kMostOrder);
      }
      if (repays(group, orders[0] * orders[1], approximated_) &&
          place_nodes(patch.axes[0], low[0], high[0], orders[0]) &&
          place_nodes(patch.axes[1], low[1], high[1], orders[1])) {
        patches.push_back(std::move(patch));
      }
    }
    return patches;
  }

  static bool place_nodes(LagrangeAxis& axis, double low, double high, int order) {
    if (order == 1) {
      axis.order = 1, axis.centre = axis.places[0] = low, axis.nodes[0] = 0, axis.constants[0] = 1;
      return true;
    }
    double points[kMostOrder];
    chebyshev_points(order, points);
    return axis.lay_out(low, high, points, order);
  }

  // Solves every `step`-th node of each patch, by the model's approximation of this grade if it
  // offers one.
  Solved solve_nodes(const std::vector<Patch*>& patches, Index step, int grade) const {
    std::vector<double> places, codes;
    for (const Patch* patch : patches) {
      const double* const levels = codes_of(charted_[patch->begin].query);
      const auto& [first, second] = patch->axes;
      for (Index node = 0; node < patch->nodes(); node += step) {
        double at[3] = {first.places[node / second.order], second.places[node % second.order]};
        if (space_.sphere > 0) place_on_sphere(at[0], at[1], space_.sphere, at);
        places.insert(places.end(), at, at + space_.dim);
        codes.insert(codes.end(), levels, levels + space_.categories);
      }
    }
    const Index count = std::ssize(places) / space_.dim, size = count * width_;
    const Windows nodes{.kernel = windows_.kernel,
                        .queries = {places.data(), count, false, codes.data()},
                        .squared_radius = windows_.squared_radius,
                        .once = windows_.once,
                        .lambda_power = windows_.lambda_power};
    Solved solved{Buffer<double>(size), Buffer<double>(size, kInfinity), Buffer<double>(size, 0)};
    const Accuracy accuracy{solved.errors.data(), solved.allowed.data()};
    if (grade >= 0 && model_.offers(grade)) {
      model_.approximate(grade, nodes, solved.values.data(), accuracy);
    } else {
      model_.solve(nodes, solved.values.data(), accuracy);
    }
    return solved;
  }

  // Gives each patch its values, unless the model cannot certify all of them.
  void solve_patches(const std::vector<Patch*>& patches, int grade) const {
    const Solved solved = solve_nodes(patches, 1, grade);
    Index first = 0;
    for (Patch* patch : patches) {
      const Index size = patch->nodes() * width_;
      patch->errors.assign(width_, 0), patch->allowed.assign(width_, kInfinity);
      bool known = true;
      for (Index i = first; i < first + size; ++i) {
        double &error = patch->errors[i % width_], &allowed = patch->allowed[i % width_];
        error = std::max(error, solved.errors[i]), allowed = std::min(allowed, solved.allowed[i]);
        known &= std::isfinite(solved.values[i]) && solved.errors[i] < kInfinity;
      }
      if (known) patch->values.assign(&solved.values[first], &solved.values[first] + size);
      first += size;
    }
  }

  // Solves some nodes by the next grade. Removes the patches where that agrees with the last one,
  // and returns them.
  std::vector<Patch*> take_agreeing(std::vector<Patch*>& patches, int grade) const {
    const Solved finer = solve_nodes(patches, kCheckEvery, grade + 1);
    std::vector<Patch*> agreeing, others;
    Index first = 0;
    for (Patch* patch : patches) {
      const Index size = ceil_div(patch->nodes(), kCheckEvery) * width_;
      bool known = true, agree = !patch->checked.empty();
      for (Index i = 0; i < size; ++i) {
        known &= std::isfinite(finer.values[first + i]) && finer.errors[first + i] < kInfinity;
        agree = agree && std::abs(finer.values[first + i] - patch->checked[i]) <=
                             kCheckedShare * finer.allowed[first + i];
      }
      patch->checked.assign(&finer.values[first], &finer.values[first] + known * size);
      (known && agree ? agreeing : others).push_back(patch), first += size;
    }
    patches = std::move(others);
    return agreeing;
  }

  // The coarsest grade mostly serves, so it is solved at once. The others are checked first.
  void solve(std::vector<Patch*> patches) const {
    if (approximated_) solve_patches(patches, 0);
    for (Patch* patch : patches) {
      for (Index i = 0; i < std::ssize(patch->values); i += kCheckEvery * width_)
        patch->checked.insert(patch->checked.end(), &patch->values[i], &patch->values[i] + width_);
    }
    for (int grade = 0; !patches.empty() && model_.offers(grade); ++grade) {
      const std::vector<Patch*> agreeing = take_agreeing(patches, grade);
      for (Patch* patch : patches) patch->values.clear();
      if (grade == 0 || agreeing.empty()) continue;
      solve_patches(agreeing, grade);
      for (Patch* patch : agreeing) {
        if (patch->values.empty()) patch->checked.clear(), patches.push_back(patch);
      }
    }
    std::erase_if(patches, [&](Patch* patch) { return !repays(*patch, patch->nodes(), false); });
    for (Patch* patch : patches) patch->checked.clear();
    if (!patches.empty()) solve_patches(patches, -1);
  }

  // Answers the queries of the patches that prove accurate, and appends those that are too wide to
  // `failed`. Returns how many are noisy.
  Index attempt(const std::vector<Patch*>& patches, std::vector<Group>& failed) {
    Index noisy = 0;
    for (auto next = patches.begin(); next != patches.end();) {
      std::vector<Patch*> some, accurate;
      for (Index results = 0; next != patches.end() && results < kMostResults; ++next)
        some.push_back(*next), results += (*next)->nodes() * width_;
      solve(some);
      for (Patch* patch : some) {
        const Convergence convergence = test_convergence(*patch, width_);
        if (convergence == kAccurate) accurate.push_back(patch);
        if (convergence == kTooWide) failed.push_back(*patch);
        noisy += convergence == kNoisy;
      }
      evaluate(accurate);
      for (Patch* patch : some)
        patch->values = std::vector<double>(), patch->checked = std::vector<double>();
    }
    return noisy;
  }

  void evaluate(const std::vector<Patch*>& patches) {
    constexpr Index kBatch = Interpolation::kBatch;
    std::vector<std::pair<const Patch*, Index>> tasks;
    for (const Patch* patch : patches) {
      for (Index begin = patch->begin; begin < patch->end; begin += kQueriesPerTask)
        tasks.emplace_back(patch, begin);
    }
    parallel_for(run_, std::ssize(tasks), [&](Index task) {
      const auto [patch, begin] = tasks[task];
      const Index end = std::min(patch->end, begin + kQueriesPerTask);
      const Buffer<double> results(width_ * kBatch);
      Row rows[kBatch];
      Windows batch = windows_;
      for (Index first = begin; first < end; first += kBatch) {
        const Index count = std::min(kBatch, end - first);
        for (Index i = 0; i < count; ++i) rows[i] = charted_[first + i].query;
        batch.subset = {rows, count};
        PYSMOOTH_DISPATCH(evaluate_patch)(patch->axes, patch->values.data(), width_,
                                          &charted_[first], count, results.data());
        model_.write(batch, 0, count, results.data());
        for (Index i = 0; i < count; ++i) answered_[rows[i]] = std::isfinite(results[i]);
        checkpoint();
      }
    });
  }

  const Space& space_;
  const Windows& windows_;
  const Interpolation& model_;
  const Run& run_;
  const Index width_;
  const bool forced_;
  bool approximated_ = false;
  std::vector<ChartedQuery> charted_;
  // By query.
  const Buffer<bool> answered_;
};

}  // namespace

bool interpolate_on_patches(const Space& space, const Windows& windows, const Interpolation& model,
                            const Run& run, Leftovers& left) {
  const Index count = windows.count();
  const bool charted = space.sphere > 0 ? space.dim == 3 : space.dim <= 2;
  if (!charted || space.for_distances || !may_interpolate(space, windows, kLeastQueries) ||
      !(windows.squared_radius > 1e-300 && windows.squared_radius < 1e300)) {
    return false;
  }
  if (!windows.subset.rows) space.check_range(windows.queries);
  Patches patches(space, windows, model, run);
  patches.serve();
  left.rows = Buffer<Row>(count);
  for (Index i = 0; i < count; ++i) {
    if (!patches.answered(windows.query(i))) left.rows[left.count++] = windows.query(i);
  }
  count_served(kInterpolated, count - left.count);
  return left.count < count;
}

Remainder::Remainder(const Space& space, const Windows& all, const Interpolation& model,
                     const Run& run)
    : Windows(all) {
  if (!model.visits_rows() && interpolate(space, *this, model, run, left_[0]))
    subset = left_[0].of(all).subset;
  if (interpolate_on_patches(space, *this, model, run, left_[1])) subset = left_[1].of(all).subset;
}

}  // namespace pysmooth
