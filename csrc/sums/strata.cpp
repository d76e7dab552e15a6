#include "sums/strata.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

namespace pysmooth {
namespace {

// A split doubles the views of every query, and their moments must be stored and added up.
constexpr Index kCostOfSplit = 4;
constexpr std::size_t kMostSplits = 4;
// In a key: the category plays no part. A code is never below -1.
constexpr double kAny = -2;

}  // namespace

// The distinct places among a group's points.
struct Strata::Pools {
  explicit Pools(const Space& all) : locations(all.x, all.size, all.dim, Locations::kIfCommon, {}) {
    if (!locations.merged()) return;
    std::vector<Row> first(locations.size);
    for (Index i = all.size - 1; i >= 0; --i) first[locations.of_row[i]] = i;
    space.emplace(all, first.data(), locations.size);
  }

  const Locations locations;
  std::optional<Space> space;
};

struct Strata::Made {
  Made(const Sample& whole, const Space& space, const Row* points, const double* multipliers) {
    sample.emplace(whole, space, points, multipliers);
  }

  Made(const Sample& whole, const Pools& pools, const Row* points, const double* multipliers)
      : weights(pools.space->size, 0),
        values(pools.space->size * (whole.columns - whole.weighted), 0) {
    const int first = whole.weighted, width = whole.columns - first;
    for (Index i = 0; i < pools.locations.rows; ++i) {
      const Index point = points ? points[i] : i, place = pools.locations.of_row[i];
      if (first) weights[place] += multipliers[i] * whole.value(point, 0);
      for (int c = 0; c < width; ++c)
        values[place * width + c] += multipliers[i] * whole.value(point, first + c);
    }
    // The totals are scaled already. Responses go back to their units, which a bound may be in.
    for (Index i = 0; first && i < values.size(); ++i) {
      const double weight = weights[i / width];
      values[i] = weight > 0 ? values[i] / weight / whole.factors[1 + i % width] : 0;
    }
    sample.emplace(*pools.space, first, weights.data(), values.data(), width);
    for (int c = 0; c < whole.columns; ++c) sample->factors[c] = first && c ? whole.factors[c] : 1;
  }

  Buffer<double> weights, values;
  std::optional<Sample> sample;
};

Strata::Strata(const Sample& sample, int power, const Run& run)
    : sample_(sample),
      strata_(sample.space.codes, sample.space.size, sample.space.categories, Locations::kAlways,
              run) {
  for (int k = 0; k < strata_.dim; ++k) {
    const double lambda = std::pow(sample.space.lambdas[k], power);
    lambdas_.push_back(lambda);
    uses_.push_back(lambda == 1 ? kIgnored : lambda == 0 ? kApart : kWeighted);
  }
  plan();
  const bool apart = std::count(uses_.begin(), uses_.end(), kApart);
  std::vector<Group*> group_of(strata_.size);
  for (unsigned same = !apart; same < 1u << split_.size(); ++same) {
    for (Index s = 0; s < strata_.size; ++s) group_of[s] = &groups_[key(codes_of(s), same, false)];
    for (Index i = 0; i < strata_.rows; ++i) group_of[stratum_of(i)]->points.push_back(i);
  }
}

Index Strata::count_combinations(Use use, int only) const {
  std::set<Key> seen;
  Key codes(strata_.dim);
  for (Index s = 0; s < strata_.size; ++s) {
    for (int k = 0; k < strata_.dim; ++k)
      codes[k] = uses_[k] == use && (only < 0 || only == k) ? codes_of(s)[k] : kAny;
    seen.insert(codes);
  }
  return std::ssize(seen);
}

// Splits the categories that have the most levels. The number of splits is chosen to minimise the
// number of points in the views.
void Strata::plan() {
  std::vector<std::pair<Index, int>> candidates;
  for (int k = 0; k < strata_.dim; ++k) {
    if (uses_[k] == kWeighted && !sample_.space.ordered[k])
      candidates.emplace_back(-count_combinations(kWeighted, k), k);
  }
  std::sort(candidates.begin(), candidates.end());
  candidates.resize(std::min(candidates.size(), kMostSplits));
  Index least = count_combinations(kWeighted), factor = 1, best = 0;
  for (Index i = 0; i < std::ssize(candidates); ++i) {
    uses_[candidates[i].second] = kSplit, factor *= kCostOfSplit;
    if (const Index cost = factor * count_combinations(kWeighted); cost < least)
      least = cost, best = i + 1;
  }
  for (Index i = 0; i < std::ssize(candidates); ++i) {
    const int k = candidates[i].second;
    i < best ? split_.push_back(k) : void(uses_[k] = kWeighted);
  }
}

Strata::Key Strata::key(const double* codes, unsigned same, bool weighted) const {
  Key key(strata_.dim, kAny);
  for (int k = 0; k < strata_.dim; ++k) {
    if (uses_[k] == kApart || (weighted && uses_[k] == kWeighted)) key[k] = codes[k];
  }
  for (std::size_t i = 0; i < split_.size(); ++i) {
    if (same >> i & 1) key[split_[i]] = codes[split_[i]];
  }
  return key;
}

Buffer<double> Strata::multipliers(const Group& group, const double* codes) const {
  const Space& whole = sample_.space;
  const Row* points = group.points.empty() ? nullptr : group.points.data();
  Buffer<double> factors(points ? std::ssize(group.points) : whole.size, &group != &nobody_);
  for (int k = 0; k < strata_.dim; ++k) {
    if (uses_[k] != kWeighted) continue;
    const bool graded = whole.ordered[k] && codes[k] >= 0;
    std::vector<double> powers{1, lambdas_[k]};
    for (Index i = 0; i < factors.size(); ++i) {
      const double apart =
          std::abs(whole.codes[(points ? points[i] : i) * strata_.dim + k] - codes[k]);
      const std::size_t steps = graded ? apart : apart > 0;
      while (powers.size() <= steps) powers.push_back(std::pow(lambdas_[k], powers.size()));
      factors[i] *= powers[steps];
    }
  }
  return factors;
}

std::shared_ptr<const Strata::Made> Strata::made(const Group& group, const double* codes,
                                                 unsigned same, bool pooled) const {
  Key name = key(codes, same, true);
  name.push_back(pooled);
  {
    std::lock_guard lock(cache_mutex());
    if (const auto found = kept_.find(name); found != kept_.end()) return found->second;
  }
  const Space& whole = sample_.space;
  const Row* points = group.points.empty() ? nullptr : group.points.data();
  const auto some = [&] {
    return std::make_shared<Space>(whole, points, std::ssize(group.points));
  };
  // The group keeps both for as long as any view lasts.
  const Space& space = points ? *group.space.get(0, some) : whole;
  const Pools* pools =
      pooled ? group.pools.get(0, [&] { return std::make_shared<Pools>(space); }).get() : nullptr;
  const Buffer<double> factors = multipliers(group, codes);
  const auto view = pools && pools->space
                        ? std::make_shared<const Made>(sample_, *pools, points, factors.data())
                        : std::make_shared<const Made>(sample_, space, points, factors.data());
  // The view is kept for later queries, as long as memory stays linear in the number of points.
  const Index size = view->sample->space.size;
  std::lock_guard lock(cache_mutex());
  if (held_ + size < 8 * whole.size + (1 << 20) && kept_.emplace(name, view).second)
    held_ += size + 64;
  return view;
}

std::vector<Strata::View> Strata::views(const double* codes, bool pooled, const View* first) const {
  std::vector<View> views;
  if (first) views.push_back(*first);
  const bool apart = std::count(uses_.begin(), uses_.end(), kApart);
  for (unsigned same = views.size(); same < 1u << split_.size(); ++same) {
    const Group* group = &everybody_;
    if (apart || same) {
      const auto found = groups_.find(key(codes, same, false));
      if (found == groups_.end() && same) continue;
      group = found == groups_.end() ? &nobody_ : &found->second;
    }
    double factor = 1;
    for (std::size_t i = 0; i < split_.size(); ++i)
      factor *= same >> i & 1 ? 1 - lambdas_[split_[i]] : lambdas_[split_[i]];
    const auto view = made(*group, codes, same, pooled);
    views.push_back(
        {*view->sample, group == &everybody_ ? nullptr : group->points.data(), factor, view});
  }
  return views;
}

}  // namespace pysmooth
