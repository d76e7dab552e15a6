// The single-precision matrix product behind `Screen`, one small tile at a time.
#pragma once

#include "wide/rows.hpp"

namespace pysmooth {

// A panel holds kPanel queries, column by column. A tile holds up to kTile rows, in strips of
// kStrip rows, and a strip holds kChunk columns of each of its rows in turn.
constexpr int kPanel = 32, kStrip = 12, kTile = 8 * kStrip, kChunk = 16;

// One bit for each query of a panel.
using PanelBits = std::uint32_t;

// Floats would overflow on a row whose squared norm passes kFarNorm. Such a row is given the score
// kFarScore, which bounds its distance from below for every query within kQueryNorm.
constexpr double kQueryNorm = 0x1p100, kFarScore = 0x1p108, kFarNorm = 0x1p110;

// Points are taken as (point - centre) * scale.
struct ScreenFrame {
  const double* centre;
  double scale;
  // A score errs by at most this times the sum of the two squared norms.
  double error;
};

// For the queries of one panel: score + lower <= squared distance <= score * slope + upper, in the
// frame's units. The second holds for scores below kFarScore.
struct PanelBounds {
  double lower[kPanel], upper[kPanel], slope;
};

PYSMOOTH_PER_ISA(
    // Fills whole strips. `norms` gets (1 - error) |row|^2, and infinity past the last row.
    void pack_tile(const ScreenFrame& frame, const WideRows& x, const Index* rows, int count,
                   float* tile, float* norms);
    // scores[row * kPanel + query] = norms[row] + row . query, for whole strips.
    void score_tile(const float* panel, const float* tile, const float* norms, int count, Index dim,
                    float* scores);
    // Lists the places in `scores` that are below their query's limit, and returns how many.
    int find_low_scores(const float* scores, int count, const float* limits, std::uint16_t* places);
    // A value with at least k of the scores at or below it, and not many more unless they tie.
    float bound_kth_score(const float* scores, Index count, Index k);
    // For each row, the queries whose ratio of squared distances, z over x, may leave (low, high).
    void find_extreme_ratios(const float* x_scores, const PanelBounds& x_bounds,
                             const float* z_scores, const PanelBounds& z_bounds, int count,
                             double low, double high, PanelBits* doubtful);)

}  // namespace pysmooth
