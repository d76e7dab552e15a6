#include "sums/sample.hpp"

#include <algorithm>
#include <cmath>

#include "sums/caches.hpp"

namespace pysmooth {
namespace {

void find_factors(const double* matrix, Index rows, int columns, double* factors) {
  Buffer<double> low(columns), high(columns);
  column_bounds(matrix, rows, columns, low.data(), high.data());
  for (int c = 0; c < columns; ++c) {
    const double largest = std::max(-low[c], high[c]);
    factors[c] = largest > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(largest), -1020, 1020)) : 1;
  }
}

}  // namespace

Sample::Sample(const Points& points, bool weighted, const double* weights, const double* values,
               int value_columns)
    : points(points),
      weighted(weighted),
      columns(weighted + value_columns),
      factors(columns, 1),
      weights_(weighted ? weights : nullptr),
      values_(values) {
  if (weights_) find_factors(weights_, points.size, 1, &factors[0]);
  if (value_columns) find_factors(values, points.size, value_columns, &factors[weighted]);
  caches = new Caches;
}

Sample::~Sample() { delete caches; }

SortedValues::SortedValues(const Sample& sample, const Run& run)
    : tree(sample.points.tree(run)),
      columns(sample.columns),
      values(tree.nodes(0) * kFan * columns),
      sums(2 * columns * tree.node_numbers()) {
  parallel_ranges(run, tree.nodes(0), 2048, [&](Index begin, Index end) {
    for (int c = 0; c < columns; ++c) {
      // A loop of nothing but loads keeps many cache misses in flight.
      for (Index b = begin; b < end; ++b) {
        double* out = &values[(b * columns + c) * kFan];
        for (int i = 0; i < kFan; ++i) out[i] = sample.value(tree.rows[b * kFan + i], c);
        for (Index i = tree.size - b * kFan; i < kFan; ++i) out[i] = 0;
      }
      double *total = totals(c, 0), *magnitude = magnitudes(c, 0);
      for (Index b = begin; b < end; ++b) {
        const double* v = block(b) + c * kFan;
        double sum = 0, absolute = 0;
        for (int i = 0; i < kFan; ++i) sum += v[i], absolute += std::abs(v[i]);
        total[b] = sum, magnitude[b] = absolute;
      }
    }
  });
  for (int c = 0; c < columns; ++c) {
    add_up_levels(tree, totals(c, 0));
    add_up_levels(tree, magnitudes(c, 0));
  }
}

}  // namespace pysmooth
