// Points with many columns, left where the caller stores them, and their exact distances.
#pragma once

#include "runtime/dispatch.hpp"
#include "tree/norm.hpp"

namespace pysmooth {

// A row-major (count, dim) matrix.
struct WideRows {
  const double* values;
  Index count, dim;
  // In place of `values`, for rows in single precision.
  const float* singles = nullptr;
  Norm norm = kEuclidean;
  // Under kCosine, one for each row.
  const UnitScale* units = nullptr;

  // Whether the points are the doubles as stored. Others must go through `read_row`.
  PYSMOOTH_INLINE bool plain() const { return !singles && norm != kCosine; }
  PYSMOOTH_INLINE const double* operator[](Index row) const { return values + row * dim; }

  PYSMOOTH_INLINE Index entry_size() const { return singles ? sizeof(float) : sizeof(double); }
  PYSMOOTH_INLINE const char* stored(Index row) const {
    const void* first = singles ? static_cast<const void*>(singles) : values;
    return static_cast<const char*>(first) + row * dim * entry_size();
  }
};

// `measure_pairs` takes a panel of kPairQueries queries, column by column, and up to kPairRows
// rows.
constexpr int kPairQueries = 16, kPairRows = 32;

// A query of a panel and a row of a tile, by their places there.
struct Pair {
  double squared;
  int query, row;
};

PYSMOOTH_PER_ISA(
    UnitScale unit_scale(const WideRows& x, Index row);
    // A row's point: the row itself if it is plain, and otherwise written to `room`.
    const double* read_row(const WideRows& x, Index row, double* room);
    // The definition: offsets added in column order by x's norm, without fused multiply-add.
    void squared_distances_to_rows(const double* point, const WideRows& x, const Index* rows,
                                   Index count, double* result);
    // Lower bounds on those distances, tight to within a few roundings. Only memory bandwidth
    // limits their speed.
    void bound_distances_to_rows(const double* point, const WideRows& x, const Index* rows,
                                 Index count, double* result);
    // Exact distances for kManhattan and kChebyshev, with the same bits as the definition. Lists
    // the pairs within their query's limit, and returns how many.
    int measure_pairs(Norm norm, const double* panel, const double* limits,
                      const double* const* rows, int count, Index dim, Pair* pairs);)

}  // namespace pysmooth
