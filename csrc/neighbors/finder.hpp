// The one index for exact searches, behind both the Python functions and include/pysmooth.h.
#pragma once

#include "neighbors/census.hpp"
#include "runtime/cached.hpp"
#include "sums/sample.hpp"
#include "tree/locations.hpp"

namespace pysmooth {

// Builds what each search needs on first use. If the queries are the space's own points, there is
// one result for each row. Other queries are in the columns of x, and lengths are in its units.
class Finder {
 public:
  // One radius for all queries, or one for each.
  struct Radii {
    const double* lengths;
    bool shared;
  };

  // `x` outlives this object.
  Finder(const double* x, Index rows, int columns, const Run& run, Geometry geometry = {});

  void count(Queries queries, Radii radii, Index* counts, const Run& run) const;
  // Query q fills the outputs from offsets[q] to offsets[q + 1], which differ by its count.
  void within(Queries queries, Radii radii, const Index* offsets, double* distances, Index* rows,
              const Run& run) const;
  void nearest(Queries queries, Index k, double* distances, Index* rows, const Run& run) const;
  // Writes the rows of the greedy packing, and returns how many. `chosen` needs room for all rows.
  Index cover(double radius, Index* chosen, const Run& run) const;

  const Census& census(const Run& run) const;

 private:
  // Under kCosine, the rows scaled to unit length, so that rows with one direction share a
  // location.
  const Buffer<double> directions_;

 public:
  const Locations locations;
  const Space space;

 private:
  struct Members;
  struct Counter;

  const Members& members() const;
  Queries place(Queries queries, Buffer<double>& storage) const;
  Queries as_rows(Queries queries) const;
  double squared(double radius) const;
  Buffer<double> squared_radii(Radii radii, Index count) const;

  const double* const row_x_;
  Cached<Census> census_;
  Cached<Members> members_;
  Cached<Counter> counter_;
};

}  // namespace pysmooth
