// The interpolated route, for any result that is analytic in the query: a Gaussian's, on one axis.
//
// Where a cell of the axis holds many queries, the result is found at a few nodes, and each query
// costs one polynomial. It needs no reordering of the queries. A cell counts only if its nodes'
// errors and its polynomial's highest terms together stay within the promised accuracy.
#pragma once

#include "runtime/dispatch.hpp"
#include "sums/output.hpp"
#include "sums/windows.hpp"

namespace pysmooth {

constexpr int kNodesPerCell = 8;

// What a model supplies.
class Interpolation {
 public:
  static constexpr Index kBatch = 512;

  explicit Interpolation(Index width) : width(width) {}

  // Writes the results, [node][width], and error bounds for those that it can certify.
  virtual void solve(const Windows& nodes, double* values, Accuracy accuracy) const = 0;
  // Takes a batch of results, [width][kBatch], for windows.query(first) and those after it. Where
  // the first result is NaN, or this makes it so, the query is left to the other routes.
  virtual void write(const Windows& windows, Index first, Index count, double* results) const = 0;

  // For sums/patches.hpp, a model may offer cheaper solutions of unknown accuracy. Their grades
  // count from 0, and each is far more accurate than the one before, which it serves to check.
  virtual bool offers(int /*grade*/) const { return false; }
  // As `solve`, but the bounds leave out the approximation's own error.
  virtual void approximate(int /*grade*/, const Windows& /*nodes*/, double* /*values*/,
                           Accuracy /*accuracy*/) const {}

  // Whether a node costs a visit to every row of its window. Patches then serve one axis too, since
  // they need fewer nodes than cells do.
  virtual bool visits_rows() const { return false; }
  // How many times narrower the results' features are than those of a sum under the kernel.
  virtual double sharpness() const { return 1; }

  // Results for each query.
  const Index width;

 protected:
  ~Interpolation() = default;
};

// Whether results are analytic in the query, and either the route is forced or there are at least
// `least_queries` queries.
bool may_interpolate(const Space& space, const Windows& windows, Index least_queries);

// Answers the queries for which this route is cheapest and certain, and lists the rest. Returns
// false if it answered none.
bool interpolate(const Space& space, const Windows& windows, const Interpolation& model,
                 const Run& run, Leftovers& left);

// Copies one result of a batch to its queries' rows of a matrix.
void write_batch(const Windows& windows, Index first, Index count, const double* results,
                 double* out, Index width);

// Cell i is centred on origin + i widths. Queries beyond the cells fall in the outermost ones.
struct QueryCells {
  double width, origin;
  Index count;
};

PYSMOOTH_PER_ISA(
    // For up to kBatch queries: each one's cell, and its offset in half-widths. Both outputs are
    // written in whole vectors.
    void locate(const QueryCells& cells, const double* at, Index count, Index* found,
                double* offsets);
    // Query i's coefficients of rising powers start at polynomials[starts[i]].
    void evaluate_polynomials(const double* polynomials, const Index* starts, const double* offsets,
                              Index count, double* out);)

}  // namespace pysmooth
