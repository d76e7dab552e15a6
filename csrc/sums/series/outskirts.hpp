// Plain sums at the queries that a series leaves over, without a tree of all the points.
//
// Those queries mostly lie where the points are thin, as in the corners of a grid. The lattice's
// cells show which points can matter to them. Where those are few, neighbouring queries share
// one list of them. The points that matter to the other queries get a tree.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

// Whether the job is of a kind that `sum_on_outskirts` can answer.
bool suits_outskirts(const Job& job, const Expansion& expansion);

// Answers the queries in `left`, and removes them from it. Some or all stay there if too many
// points matter to them.
void sum_on_outskirts(const Job& job, const Expansion& expansion, Leftovers& left, const Run& run);

// All the cells that are left out add less than this share of any query's sum of K |value|. So do
// all the points that a list leaves out.
constexpr double kNegligibleShare = 1e-12;

// A lattice's occupied cells, padded with empty ones to a multiple of kFan.
struct SourceCells {
  Index count;
  // [axis][cell], in widths.
  const double* positions;
  // Of one column: the logarithm of each cell's sum of absolute values.
  const double* log_magnitudes;
};

// Some rows of the sample, or of the queries.
struct RowList {
  const Row* rows;
  Index count;
};

PYSMOOTH_PER_ISA(
    // Raises each cell's entry in `log_shares` to the logarithm of the most that it can add at a
    // query, over the least that some one cell does add there. The query is anywhere in a cube of
    // `side` widths around `position`.
    void raise_shares(const Lattice& lattice, const SourceCells& sources, const double* position,
                      double side, double* log_shares);
    // Answers some neighbouring queries from the points of the cells that matter to them. Writes
    // those that it cannot certify to `left_over`, and returns their number.
    Index sum_from_list(const Job& job, RowList points, RowList queries, Row* left_over);)

}  // namespace pysmooth
