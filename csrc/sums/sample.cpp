#include "sums/sample.hpp"

#include <algorithm>
#include <cmath>

#include "sums/caches.hpp"
#include "tree/matrix.hpp"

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

Sample::Sample(const Space& space, bool weighted, const double* weights, const double* values,
               int value_columns)
    : space(space),
      weighted(weighted),
      columns(weighted + value_columns),
      factors(columns, 1),
      weights_(weighted ? weights : nullptr),
      values_(values) {
  if (weights_) find_factors(weights_, space.size, 1, &factors[0]);
  if (value_columns) find_factors(values, space.size, value_columns, &factors[weighted]);
  caches = new Caches;
}

Sample::Sample(const Sample& whole, const Space& space, const Row* points,
               const double* multipliers)
    : space(space),
      weighted(whole.weighted),
      columns(whole.columns),
      factors(columns),
      weights_(nullptr),
      values_(whole.values_) {
  std::copy_n(whole.factors.data(), columns, factors.data());
  const Index size = space.size, width = columns - weighted;
  const auto point = [&](Index i) { return points ? points[i] : i; };
  const auto multiplier = [&](Index i) { return multipliers ? multipliers[i] : 1; };
  if (weighted && (multipliers || whole.weights_)) {
    own_weights_ = Buffer<double>(size), weights_ = own_weights_.data();
    for (Index i = 0; i < size; ++i)
      own_weights_[i] = multiplier(i) * (whole.weights_ ? whole.weights_[point(i)] : 1);
  }
  if (points || !weighted) {
    own_values_ = Buffer<double>(size * width), values_ = own_values_.data();
    for (Index i = 0; i < size; ++i) {
      for (Index c = 0; c < width; ++c) {
        own_values_[i * width + c] =
            whole.values_[point(i) * width + c] * (weighted ? 1 : multiplier(i));
      }
    }
  }
  caches = new Caches;
}

Sample::~Sample() { delete caches; }

void Sample::gather(const Row* rows, Index count, int column, double* __restrict out) const {
  const double *weights = weights_, first = factors[0], factor = factors[column];
  if (weights) {
    for (Index i = 0; i < count; ++i) out[i] = weights[rows[i]] * first;
  } else {
    std::fill_n(out, count, 1.0);
  }
  if (column < weighted) return;
  const double* values = values_ + column - weighted;
  const Index width = columns - weighted;
  for (Index i = 0; i < count; ++i) out[i] *= values[rows[i] * width] * factor;
}

void Sample::copy(Index first, Index count, int column, double* __restrict out) const {
  const Index width = columns - weighted;
  const double factor = factors[column];
  if (column < unit_columns()) {
    std::fill_n(out, count, 1.0);
  } else if (width == 1 && !weights_) {
    for (Index i = 0; i < count; ++i) out[i] = values_[first + i] * factor;
  } else {
    for (Index i = 0; i < count; ++i) out[i] = value(first + i, column);
  }
}

SortedValues::SortedValues(const Sample& sample, const Run& run)
    : tree(sample.space.tree(run)),
      columns(sample.columns),
      values(tree.nodes(0) * kFan * columns),
      sums(2 * columns * tree.node_numbers()) {
  constexpr Index kBlocks = 256;
  parallel_ranges(run, tree.nodes(0), kBlocks, [&](Index begin, Index end) {
    double gathered[kBlocks * kFan];
    const Index count = std::min(end * kFan, tree.size) - begin * kFan;
    std::fill(gathered + count, gathered + (end - begin) * kFan, 0.0);
    for (int c = 0; c < columns; ++c) {
      sample.gather(&tree.rows[begin * kFan], count, c, gathered);
      double *total = totals(c, 0), *magnitude = magnitudes(c, 0);
      for (Index b = begin; b < end; ++b) {
        const double* v = gathered + (b - begin) * kFan;
        std::copy_n(v, kFan, &values[(b * columns + c) * kFan]);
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
