#include "tuning/closest_window.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace pysmooth {
namespace {

// The fewest probes of each kind: at the points, and spread over their range.
constexpr Index kFewestProbes = 10;
// The number of each kind for a smooth pilot. Few points need only two of each for every three.
constexpr Index kUsualProbes = 48;
// The most of each kind.
constexpr Index kMostProbes = 2000;
// A gap longer than this many interquartile ranges gets no probes.
constexpr double kLongestGap = 3;
// A larger `min_neighbors` would take over from the bandwidth. Tied rows may raise this limit.
constexpr double kMostNeighbors = 600;
// Windows that `min_neighbors` widens are summed directly, which large data cannot afford. So
// beyond this many locations, the limit falls as the square of their number.
constexpr double kAffordableLocations = 3600;
// More neighbours than usual must leave this share of the windows to the bandwidth, so that it
// still describes the fit.
constexpr double kLeastSized = 0.1;
// A size is tried between the best one and the next wider, if their ratio is above this.
constexpr double kUnexploredRatio = 1.5;
// Smaller distances are rounding errors, since responses are at most 1 in size.
constexpr double kRounding = 1e-18;

}  // namespace

std::vector<double> probe_places(const double* x, Index count, double freedom, bool bridged) {
  const Index some =
      std::clamp<double>(4 * std::floor(freedom / 4),
                         std::clamp(2 * count / 3, kFewestProbes, kUsualProbes), kMostProbes);
  // A very long gap, such as one before an outlying row, gets no probes. The pilot is arbitrary
  // there, and its swings would outweigh all other distances.
  const double longest = kLongestGap * (x[(3 * count - 1) / 4] - x[count / 4]);
  std::vector<Index> gaps;
  double length = 0, start = x[0];
  for (Index i = 1; i < count; ++i) {
    if (x[i] - x[i - 1] > longest) gaps.push_back(i), length += x[i - 1] - start, start = x[i];
  }
  length += x[count - 1] - start;
  const auto along = [&](double share) {
    double left = share * length, from = x[0];
    for (const Index i : gaps) {
      if (left <= x[i - 1] - from) break;
      left -= x[i - 1] - from, from = x[i];
    }
    const double place = std::min(from + left, x[count - 1]);
    if (!bridged) return place;
    const double* const next = std::lower_bound(x + 1, x + count, place);
    return place - next[-1] < *next - place ? next[-1] : *next;
  };
  std::vector<double> places(2 * some);
  for (Index i = 0; i < some; ++i) {
    // The probes are jittered by multiples of the golden ratio, to avoid aliasing with a cycle.
    const double share = (i + 0.5) / some, shift = std::fmod(0.6180339887498949 * i + 0.3, 1) - 0.5;
    places[i] = x[std::min<Index>((share - shift / some) * count, count - 1)];
    places[some + i] = along(i == 0 ? 0 : i + 1 == some ? 1 : share + shift / some);
  }
  std::sort(places.begin(), places.end());
  return places;
}

double narrowest_length(const double* x, Index count) {
  std::vector<double> steps;
  for (Index i = 1; i < count; i += count / 1000 + 1) steps.push_back(x[i] - x[i - 1]);
  const auto decile = steps.begin() + steps.size() / 10;
  std::nth_element(steps.begin(), decile, steps.end());
  // A shorter length could underflow, and so could its square relative to the range.
  return std::max({*decile, 1e-140 * (x[count - 1] - x[0]), 1e-300}) / 4;
}

std::vector<Index> neighbor_candidates(Index usual, Index least, int degree,
                                       const Locations& locations) {
  // A local mean stays within the range of its responses, however few rows it has.
  if (degree == 0) return {usual};
  Index first = least;
  if (locations.merged()) {
    std::vector<Index> counts(locations.counts.data(), locations.counts.data() + locations.size);
    const auto quartile = counts.begin() + locations.size / 4;
    std::nth_element(counts.begin(), quartile, counts.end());
    first = std::max(least, *quartile * degree + 1), usual = std::max(usual, first);
  }
  std::vector<Index> found{usual};
  if (least < first) found.push_back(least);
  const double rows = locations.rows, size = locations.size;
  const double affordable = kMostNeighbors * std::pow(kAffordableLocations / size, 2) * rows / size;
  const double most = std::min({rows / 2, affordable, std::max(kMostNeighbors, 5.0 * first)});
  // Each step adds at least a row on either side of the query.
  for (Index k = first; k < usual || k <= most;
       k = k < 4 * usual ? std::max((3 * k + 1) / 2, k + 2) : 2 * k) {
    if (1.3 * k < usual || k > 1.3 * usual) found.push_back(k);
  }
  return found;
}

ClosestWindow closest_window(const WindowSearch& search) {
  const Index probes = search.probes;
  const Index least = *std::min_element(search.neighbors.begin(), search.neighbors.end());
  // For each value of `min_neighbors`: the distances at the probes, followed by the radii.
  std::vector<std::vector<double>> widened;
  for (const Index k : search.neighbors) {
    std::vector<double>& own = widened.emplace_back(2 * probes, 0.0);
    if (k == least) continue;
    search.of_neighbors(k);
    std::copy_n(search.radii, probes, std::copy_n(search.distances, probes, own.begin()));
  }
  // For each size: the score, and the `min_neighbors` that gives it.
  std::map<double, std::pair<double, Index>> scored;
  const auto score = [&](double size) {
    const auto [place, fresh] = scored.try_emplace(size, kInfinity, search.neighbors[0]);
    auto& [lowest, winner] = place->second;
    if (!fresh) return lowest;
    search.of_size(size);
    for (std::size_t j = 0; j < widened.size(); ++j) {
      const double *const distances = widened[j].data(), *const radii = distances + probes;
      double total = 0;
      Index sized = 0;
      for (Index i = 0; i < probes; ++i) {
        const bool wider = radii[i] > search.radii[i];
        total += wider ? distances[i] : search.distances[i], sized += !wider;
      }
      if (search.neighbors[j] > search.neighbors[0] && sized < kLeastSized * probes) continue;
      const double mean = kRounding + total / probes;
      if (beats(mean, lowest)) lowest = mean, winner = search.neighbors[j];
    }
    return lowest;
  };
  // The score has almost no noise, so it is searched like a mean over many rows: every other octave
  // is screened, and the search descends from the minima.
  double best = search_length({score, search.low, search.high, 1e5, {}, score}).best;
  // `min_neighbors` flattens the score at small sizes, so a parabola puts its minimum too low.
  if (const auto wider = scored.upper_bound(best);
      wider != scored.end() && wider->first > kUnexploredRatio * best) {
    const double between = best * std::sqrt(wider->first / best);
    if (beats(score(between), score(best))) best = between;
  }
  ClosestWindow found{{best, {}, {}}, scored[best].second};
  for (const auto& [size, result] : scored)
    found.sizes.lengths.push_back(size), found.sizes.scores.push_back(result.first);
  return found;
}

}  // namespace pysmooth
