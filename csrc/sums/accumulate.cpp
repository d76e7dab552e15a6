#include "sums/accumulate.hpp"

#include <bit>
#include <vector>

#include "sums/parts.hpp"
#include "sums/patches.hpp"
#include "sums/series/sphere.hpp"
#include "tree/hash_table.hpp"

namespace pysmooth {
namespace {

// Fewer queries than this do not repay a pass of their own.
constexpr Index kLeastStep = 2000;

// Neighbours with very different radii cannot share work, which makes a mixed pass far slower.
template <class Pass>
void for_each_step(const Windows& windows, const Pass& pass) {
  if (windows.sizing != Windows::kStepped || windows.count() < kLeastStep) return pass(windows);
  HashTable radii;
  std::vector<std::vector<Row>> steps;
  for (Index i = 0; i < windows.count(); ++i) {
    const Index query = windows.query(i);
    const Index step = radii.insert(std::bit_cast<std::uint64_t>(windows.squared_radii[query]));
    steps.resize(radii.size());
    steps[step].push_back(query);
  }
  Windows some = windows;
  some.sizing = Windows::kCommon;
  std::vector<Row> rest;
  for (const std::vector<Row>& step : steps) {
    if (std::ssize(step) < kLeastStep) {
      rest.insert(rest.end(), step.begin(), step.end());
      continue;
    }
    some.squared_radius = windows.squared_radii[step[0]], some.squared_radii = nullptr;
    some.subset = {step.data(), std::ssize(step)};
    pass(some);
  }
  some.squared_radius = windows.squared_radius, some.squared_radii = windows.squared_radii;
  some.subset = {rest.data(), std::ssize(rest)};
  if (!rest.empty()) pass(some);
}

}  // namespace

void accumulate(const Sample& sample, const Windows& windows, const Output& output,
                const Run& run) {
  if (windows.count() == 0) return;
  // The queries of a subset have been checked already, in the pass that left them over.
  if (!windows.subset.rows) sample.space.check_range(windows.queries);
  const auto sum = sample.space.has_parts() ? sum_in_parts : sum_in_one_pass;
  for_each_step(windows, [&](const Windows& some) { sum(sample, some, output, run); });
}

void accumulate(const Sample& sample, const Windows& windows, const Output& output,
                const Interpolation& interpolation, const Run& run) {
  if (!windows.subset.rows && (windows.sizing == Windows::kStepped || sample.space.sphere > 0))
    sample.space.check_range(windows.queries);
  for_each_step(windows, [&](const Windows& all) {
    Leftovers thick, left;
    const bool gridded = sample.space.sphere > 0 && first_route() == kCheapest &&
                         sum_on_sphere(Job(sample, all, output), run, thick, true);
    const Windows some = gridded ? thick.of(all) : all;
    // On two plain axes, or for two moments, the series costs a query no more than a patch would.
    const bool costly =
        sample.space.sphere > 0 && (output.layout.count > 2 || first_route() == kInterpolated);
    const auto route = costly ? interpolate_on_patches : interpolate;
    const bool served = route(sample.space, some, interpolation, run, left);
    accumulate(sample, served ? left.of(some) : some, output, run);
  });
}

}  // namespace pysmooth
