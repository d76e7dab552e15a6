// One pass over windows, for a model that needs their points and not only their moments.
#pragma once

#include "finish/design.hpp"
#include "sums/parts.hpp"
#include "tree/locations.hpp"

namespace pysmooth {

// The rows behind each location, for a model that cannot pool them.
struct RowTable {
  // `values` is [row][column]. `labels` number groups of rows from 0, and may be null. All
  // arguments must outlive this object.
  RowTable(const Locations& locations, const double* values, int columns, const Index* labels);

  const double* const values;
  const Index count;
  const int columns;
  const Index* const labels;
  Index label_count = 0;
  // Location i has the rows from members[starts[i]]. Both are empty if each row is a location.
  Buffer<Row> starts, members;
};

struct Pass {
  const Sample& sample;
  const Design& design;
  // Null if a window is to list the sample's own points and values. Otherwise it lists these rows,
  // whose first columns are the sample's before pooling.
  const RowTable* rows = nullptr;
  // For each query, the label of the rows that it leaves out; or null.
  const Index* left_out = nullptr;
  // For each query: the highest degree that was fitted with all its terms, or one of the two
  // constants below. It is null if the pass fits nothing.
  std::int8_t* degrees = nullptr;
};

constexpr std::int8_t kEmptyWindow = -1, kUnsolvedWindow = -2;

// Answers the queries [begin, end) of `order`.
using Serve = void (*)(const Pass& pass, const Parts& parts, const Tree& order, Index begin,
                       Index end);

// Neighbouring queries go to one task, so that each can start from the solution before it.
void serve_windows(const Pass& pass, const Windows& windows, Serve serve, const Run& run);

}  // namespace pysmooth
