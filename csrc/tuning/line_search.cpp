#include "tuning/line_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace pysmooth {
namespace {

// Scores whose relative difference is below this count as equal, and the larger length then wins.
constexpr double kTie = 1e-11;
constexpr std::size_t kMostMinima = 3;

// Scores the midpoint of each sloping interval whose lower end is within `margin` of the lowest
// score.
void halve_low_stretches(Line& line, double margin) {
  const double limit = line.lowest() + margin;
  const std::vector<double> places = line.places, scores = line.scores;
  for (std::size_t i = 0; i + 1 < places.size(); ++i) {
    const auto [lower, upper] = std::minmax(scores[i], scores[i + 1]);
    if (lower <= limit && beats(lower, upper)) line.visit((places[i] + places[i + 1]) / 2);
  }
}

}  // namespace

bool beats(double score, double other) {
  return score < other - kTie * std::abs(other) || (score < other && other == kInfinity);
}

Index Line::position(double place) const {
  return std::lower_bound(places.begin(), places.end(), place) - places.begin();
}

double Line::visit(double place) {
  const Index i = position(place);
  if (i == std::ssize(places) || places[i] != place) {
    const double score = score_(place);
    places.insert(places.begin() + i, place);
    scores.insert(scores.begin() + i, std::isnan(score) ? kInfinity : score);
  }
  return scores[i];
}

double Line::lowest() const {
  double lowest = kInfinity;
  for (const double score : scores) lowest = lesser(lowest, score);
  return lowest;
}

Index Line::best() const {
  const double least = lowest();
  Index i = std::ssize(scores) - 1;
  while (i > 0 && beats(least, scores[i])) --i;
  return i;
}

std::vector<double> Line::minima(double margin) const {
  const double limit = lowest() + margin;
  std::vector<std::array<double, 2>> found;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const double left = i > 0 ? scores[i - 1] : kInfinity,
                 right = i + 1 < places.size() ? scores[i + 1] : kInfinity;
    if (scores[i] <= limit && !beats(left, scores[i]) && beats(scores[i], right))
      found.push_back({scores[i], -places[i]});
  }
  std::sort(found.begin(), found.end());
  std::vector<double> best;
  for (std::size_t i = 0; i < std::min(found.size(), kMostMinima); ++i)
    best.push_back(-found[i][1]);
  return best;
}

void Line::descend(const std::vector<double>& grid, Index i) {
  while (true) {
    const double here = visit(grid.at(i));
    if (i + 1 < std::ssize(grid) && beats(visit(grid[i + 1]), here)) {
      ++i;
    } else if (i > 0 && beats(visit(grid[i - 1]), here)) {
      --i;
    } else {
      return;
    }
  }
}

void Line::polish(double place, double precision, int steps) {
  for (; steps > 0; --steps) {
    const Index i = position(place);
    if (i == 0 || i + 1 >= std::ssize(places)) return;
    const double left = place - places[i - 1], right = places[i + 1] - place, here = scores[i];
    const double rise_left = scores[i - 1] - here, rise_right = scores[i + 1] - here;
    const double bend = rise_left * right + rise_right * left, wider = std::max(left, right);
    if (!(0 < bend && bend < kInfinity) || wider < 2 * precision) return;
    double step = (rise_left * (right * right) - rise_right * (left * left)) / (2 * bend);
    if (!std::isfinite(step)) return;
    if (std::abs(step) < precision) {
      if (wider <= 16 * precision) return;
      // A parabola through distant points is unreliable, so score a point on the wider side.
      step = right > left ? right / 4 : -left / 4;
    }
    if (beats(visit(place + step), here)) place += step;
  }
}

Searched search_length(const LengthSearch& search) {
  const double octaves = std::log2(search.high) - std::log2(search.low);
  if (!std::isfinite(octaves))
    throw std::invalid_argument("the ends of a search must be positive and finite");
  const auto length = [&](double place) {
    const double whole = std::floor(place);
    return place >= octaves ? search.high
                            : std::ldexp(search.low * std::pow(2.0, place - whole), whole);
  };
  std::vector<double> grid;
  for (int place = 0; place < octaves - 0.25; ++place) grid.push_back(place);
  grid.push_back(octaves);

  Line line([&](double place) { return search.score(length(place)); });
  Line screened([&](double place) { return search.screen(length(place)); });
  Line& first = search.screen ? screened : line;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    if (!search.screen || i % 2 || i + 1 == grid.size()) first.visit(grid[i]);
  }
  const double size = search.unit.value_or(std::abs(first.lowest()));
  const double margin = size * std::min(0.1, 20 / search.rows);
  if (search.screen) {
    std::vector<double> starts = screened.minima(size * 2e-3);
    if (starts.empty()) starts.push_back(octaves);
    for (const double place : starts)
      line.descend(grid, std::find(grid.begin(), grid.end(), place) - grid.begin());
  }
  // With many rows the score is smooth and flat, and each candidate is costly.
  const bool many = search.rows > 20'000;
  for (int round = 0; round < (many ? 0 : 2); ++round) halve_low_stretches(line, margin);
  for (const double place : line.minima(margin / 4)) line.polish(place, many ? 0.07 : 0.005, 8);
  if (search.converge) line.polish(line.places[line.best()], kConverged, 16);

  Searched searched{length(line.places[line.best()]), line.places, line.scores};
  for (double& place : searched.lengths) place = length(place);
  return searched;
}

}  // namespace pysmooth
