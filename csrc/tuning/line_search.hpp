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

  // Returns the score at this place, and computes it if it is new.
  double visit(double place);
  // The index of the lowest score so far, or of the last among equal ones.
  Index best() const;
  double lowest() const;
  // The places of the best few local minima within `margin` of the lowest.
  std::vector<double> minima(double margin) const;
  // Walks along the grid from its i-th place, until both neighbours are scored and neither is
  // lower.
  void descend(const std::vector<double>& grid, Index i);
  // Refines a local minimum by successive parabolic interpolation.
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
  // The number of rows over which the score is a mean.
  double rows = 1;
  // The typical size of one row's term in the score, which sets how deep a chance dip can be. By
  // default it is the lowest score.
  std::optional<double> unit = {};
  // An optional cheaper and noisier score. It is evaluated at every other octave, and `score` is
  // then evaluated only on the descent from its minima.
  Score screen = {};
  // Whether to find the minimum to full precision. The score must then be smooth.
  bool converge = false;
};

struct Searched {
  double best = 0;
  // All lengths that were scored, in increasing order, and their scores.
  std::vector<double> lengths, scores;
};

// Scores every octave, halves the intervals near the lowest score twice, and refines the best few
// minima.
Searched search_length(const LengthSearch& search);

}  // namespace pysmooth
