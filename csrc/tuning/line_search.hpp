// A global search for the lowest score along one line, on a log scale.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/memory.hpp"

namespace pysmooth {

// Lower is better, and NaN counts as infinity.
using Score = std::function<double(double)>;

// In octaves: a search has converged once its steps are shorter than this, which is 0.035%.
constexpr double kConverged = 5e-4;

// Whether a score is lower than the other by more than rounding.
bool beats(double score, double other);

// Scores along one line, by place in octaves. No place is scored twice.
class Line {
 public:
  explicit Line(Score score) : score_(std::move(score)) {}

  double visit(double place);
  // The position of the lowest score so far; among equals, the last.
  Index best() const;
  double lowest() const;
  // The places of the best few local minima within `margin` of the lowest.
  std::vector<double> minima(double margin) const;
  // Walks along the grid from its i-th place, until both neighbours are scored and neither is
  // lower.
  void descend(const std::vector<double>& grid, Index i);
  // Moves a local minimum to the vertices of parabolas through its neighbours.
  void polish(double place, double precision, int steps);

  // In increasing order of place.
  std::vector<double> places, scores;

 private:
  Index position(double place) const;

  const Score score_;
};

struct LengthSearch {
  Score score;
  double low = 1, high = 1;
  // The score is a mean over these many rows.
  double rows = 1;
  // The size of one row's term, which tells how deep chance can make a dip. By default it is the
  // lowest score.
  std::optional<double> unit = {};
  // A cheaper and noisier score. If there is one, every other octave gets only that, and `score`
  // descends from its minima.
  Score screen = {};
  // For a smooth score whose minimum is itself the promised result.
  bool converge = false;
};

struct Searched {
  double best = 0;
  // All that were scored, in increasing order.
  std::vector<double> lengths, scores;
};

// Every octave is scored, the stretches near the lowest are halved twice, and the best few minima
// are polished.
Searched search_length(const LengthSearch& search);

}  // namespace pysmooth
