#include "neighbors/finder.hpp"

#include <algorithm>
#include <numeric>

#include "finish/moments.hpp"
#include "neighbors/cover.hpp"
#include "neighbors/neighbor_rows.hpp"
#include "neighbors/reach.hpp"

namespace pysmooth {
namespace {

// Up to this k, keeping a sorted list is faster than finding the k-th distance and then sorting the
// ball within it (bench row C1k).
constexpr Index kLongestList = 64;

}  // namespace

// Each location's ascending rows, as NeighborRequest wants them. Empty if no rows are merged.
struct Finder::Members {
  explicit Members(const Locations& locations) {
    if (!locations.merged()) return;
    starts = Buffer<Index>(locations.size + 1), rows = Buffer<Index>(locations.rows);
    std::partial_sum(locations.counts.data(), locations.counts.data() + locations.size,
                     starts.data());
    starts[locations.size] = locations.rows;
    for (Index row = locations.rows - 1; row >= 0; --row)
      rows[--starts[locations.of_row[row]]] = row;
  }
  Buffer<Index> starts, rows;
};

struct Finder::Counter {
  explicit Counter(const Finder& finder)
      : pooled(finder.locations, nullptr, nullptr, 0),
        sample(finder.space, true, pooled.weights, nullptr, 0) {}
  const Pooled pooled;
  const Sample sample;
};

Finder::Finder(const double* x, Index rows, int columns, const Run& run, Geometry geometry)
    : directions_(geometry.norm == kCosine ? unit_rows(x, rows, columns) : Buffer<double>()),
      locations(directions_.size() ? directions_.data() : x, rows, columns, Locations::kIfCommon,
                run),
      space(locations.x, locations.size, columns, Space::kDistances,
            {geometry.roles, geometry.sizes, geometry.norm, true}),
      row_x_(x) {}

const Census& Finder::census(const Run& run) const {
  return *census_.get(
      0, [&] { return std::make_shared<Census>(space, locations.counts.data(), run); });
}

const Finder::Members& Finder::members() const {
  return *members_.get(0, [&] { return std::make_shared<Members>(locations); });
}

Queries Finder::place(Queries queries, Buffer<double>& storage) const {
  return queries.own ? queries : space.place(queries.at, queries.count, storage);
}

// Makes each row its own query, for results that may differ between the rows of one location.
Queries Finder::as_rows(Queries queries) const {
  return queries.own && locations.merged() ? Queries{row_x_, locations.rows} : queries;
}

double Finder::squared(double radius) const {
  if (space.sphere > 0 && space.dim == 3) radius = chord_of(radius, space.sphere);
  // Places on a sphere are rounded, and a ball must still hold those on its edge.
  return std::min(space.squared(radius + 8 * kEpsilon * space.sphere), kEverywhere);
}

Buffer<double> Finder::squared_radii(Radii radii, Index count) const {
  Buffer<double> values(count);
  for (Index i = 0; i < count; ++i) values[i] = squared(radii.lengths[radii.shared ? 0 : i]);
  return values;
}

void Finder::count(Queries queries, Radii radii, Index* counts, const Run& run) const {
  Buffer<double> placed;
  Windows windows{.kernel = kUniformKernel,
                  .queries = place(radii.shared ? queries : as_rows(queries), placed)};
  const Index size = windows.queries.count;
  Buffer<double> each;
  if (radii.shared) {
    windows.squared_radius = squared(radii.lengths[0]);
  } else {
    each = squared_radii(radii, size);
    windows.sizing = Windows::kEach, windows.squared_radii = each.data();
  }
  const auto counter = counter_.get(0, [&] { return std::make_shared<Counter>(*this); });
  const Buffer<double> totals(size);
  sum_moments(counter->sample, windows, 0, totals.data(), nullptr, run);
  for (Index i = 0; i < size; ++i) counts[i] = static_cast<Index>(totals[i] + 0.5);
  if (windows.queries.own) locations.spread(counts, 1);
}

void Finder::within(Queries queries, Radii radii, const Index* offsets, double* distances,
                    Index* rows, const Run& run) const {
  Buffer<double> placed;
  queries = place(as_rows(queries), placed);
  const Buffer<double> each = squared_radii(radii, queries.count);
  const Members& listed = members();
  find_neighbors(
      space,
      {queries, listed.starts.data(), listed.rows.data(), each.data(), offsets, 0, distances, rows},
      run);
}

void Finder::nearest(Queries queries, Index k, double* distances, Index* rows,
                     const Run& run) const {
  Buffer<double> placed, reach;
  queries = place(queries, placed);
  if (k > kLongestList) {
    reach = Buffer<double>(queries.count);
    find_reach(census(run), {.queries = queries, .k = k, .squared = reach.data()}, run);
  }
  const Members& listed = members();
  find_neighbors(space,
                 {queries, listed.starts.data(), listed.rows.data(), reach.data(), nullptr, k,
                  distances, rows},
                 run);
  if (queries.own) locations.spread(distances, k), locations.spread(rows, k);
}

Index Finder::cover(double radius, Index* chosen, const Run& run) const {
  const Index count = PYSMOOTH_DISPATCH(pack_greedily)(space, squared(radius), chosen, run);
  const Members& listed = members();
  for (Index i = 0; locations.merged() && i < count; ++i)
    chosen[i] = listed.rows[listed.starts[chosen[i]]];
  return count;
}

}  // namespace pysmooth
