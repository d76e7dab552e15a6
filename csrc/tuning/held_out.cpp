#include "tuning/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <vector>

#include "tree/lexical_order.hpp"
#include "tree/matrix.hpp"
#include "tree/spatial_order.hpp"

namespace pysmooth {
namespace {

constexpr Index kPiece = 1 << 16;
// Scores below this are rounding noise, so they all count as equal.
constexpr double kLeastScore = 1e-26;

// Sums term(i) in several running sums, which the compiler vectorises and which lose fewer digits.
template <class Term>
double add_up(Index count, const Term& term) {
  constexpr int kSums = 8;
  double sums[kSums] = {}, total = 0;
  Index i = 0;
  for (; i + kSums <= count; i += kSums) {
    for (int k = 0; k < kSums; ++k) sums[k] += term(i + k);
  }
  for (; i < count; ++i) total += term(i);
  for (const double sum : sums) total += sum;
  return total;
}

double total_weight(const double* weights, Index count) {
  return weights ? add_up(count, [&](Index i) { return weights[i]; }) : count;
}

Buffer<double> gather(const double* values, int width, const Index* rows, Index count,
                      const Run& run) {
  if (!values) return {};
  Buffer<double> some(count * width);
  parallel_ranges(run, count, kPiece, [&](Index begin, Index end) {
    for (int j = 0; j < width; ++j) {
      for (Index i = begin; i < end; ++i) some[i * width + j] = values[rows[i] * width + j];
    }
  });
  return some;
}

// Returns the sorted rows, and writes each one's original index to `order`.
Buffer<double> sort_rows(const double* x, Index size, int dim, Index* order, const Run& run) {
  if (dim > 1) {
    lexical_order(x, size, dim, order, run);
    return gather(x, dim, order, size, run);
  }
  // Sorting one column returns the sorted values too, which saves gathering them.
  const double scale = 1;
  const Buffer<double> records = spatial_order(x, nullptr, size, 1, &scale, run);
  Buffer<double> sorted(size);
  for (Index i = 0; i < size; ++i) sorted[i] = records[2 * i], order[i] = records[2 * i + 1];
  return sorted;
}

std::vector<double> distinct_values(const Locations& locations, int column, const Run& run) {
  const Buffer<double> values(locations.size);
  for (Index i = 0; i < locations.size; ++i) values[i] = locations.x[i * locations.dim + column];
  const Buffer<Index> order(locations.size);
  const Buffer<double> sorted = sort_rows(values.data(), locations.size, 1, order.data(), run);
  return {sorted.data(), std::unique(sorted.data(), sorted.data() + locations.size)};
}

}  // namespace

SortedRows::SortedRows(const Observations& given, const Run& run)
    : order(given.rows), lowest(given.responses), highest(given.responses) {
  x = sort_rows(given.x, given.rows, given.dim, order.data(), run);
  y = gather(given.y, given.responses, order.data(), given.rows, run);
  weights = gather(given.weights, 1, order.data(), given.rows, run);
  if (given.weights) {
    // Normalising by a power of two gives a group in a batch the same weights as its single fit.
    const std::span all(weights.data(), weights.size());
    const int shift = -1 - std::ilogb(std::max(*std::ranges::max_element(all), 1e-300));
    for (double& weight : all) weight = shift ? std::ldexp(weight, shift) : weight;
  }

  column_bounds(given.y, given.rows, given.responses, lowest.data(), highest.data());
  double largest = 0;
  for (int c = 0; c < given.responses; ++c) largest = std::max({largest, -lowest[c], highest[c]});
  int exponent;
  std::frexp(largest, &exponent);
  unit = std::ldexp(1.0, std::max(exponent - 1, -1000));
  const double inverse = 1 / unit;
  for (const Buffer<double>* values : {&y, &lowest, &highest}) {
    for (double& value : std::span(values->data(), values->size())) value *= inverse;
  }
  for (Index row = 1; row < given.rows && !tied; ++row) {
    const double* point = &x[row * given.dim];
    tied = std::equal(point - given.dim, point, point);
  }
}

HeldOut::HeldOut(const Observations& given, bool ordinary, const Run& run)
    : sorted(given, run),
      locations(sorted.x.data(), given.rows, given.dim,
                sorted.tied ? Locations::kAlways : Locations::kIfCommon, run),
      pooled(locations, sorted.weights.data(), sorted.y.data(), given.responses),
      ordinary(ordinary) {
  const int dim = given.dim, responses = given.responses;
  const Buffer<double> low(dim), high(dim);
  column_bounds(locations.x, locations.size, dim, low.data(), high.data());
  for (int j = 0; j < dim; ++j) varying_columns += low[j] < high[j];
  // With fewer locations than columns, ties are repeated records and not the levels of a factor.
  const bool levels = varying_columns <= locations.size && locations.size <= kFewLocations;
  by_location = !sorted.tied || !(ordinary || levels);

  const Index step = given.rows / 4096 + 1, some = ceil_div(given.rows, step);
  for (int c = 0; c < responses; ++c) {
    const double total =
        add_up(some, [&](Index i) { return std::abs(sorted.y[i * step * responses + c]); });
    typical_response = lesser(typical_response, total / some);
  }
  if (locations.merged())
    within_ =
        score_rows(gather(pooled.y, responses, locations.of_row.data(), given.rows, run).data());
}

double HeldOut::mean_response(int c) const {
  const double* const weights = sorted.weights.data();
  const double total = add_up(locations.rows, [&](Index row) {
    return sorted.y[row * pooled.responses + c] * (weights ? weights[row] : 1);
  });
  return total / total_weight(weights, locations.rows);
}

double HeldOut::mean_square(const double* predictions, const double* y, const double* weights,
                            Index count) const {
  const int responses = pooled.responses;
  double total = 0;
  for (int c = 0; c < responses; ++c) {
    const double low = ordinary ? -kInfinity : sorted.lowest[c],
                 high = ordinary ? kInfinity : sorted.highest[c];
    // With the arguments in this order, a NaN prediction stays NaN.
    const auto square = [=](double prediction, double response) {
      const double error = lesser(high, greater(low, prediction)) - response;
      return error * error;
    };
    const auto squares = [&](const auto& filled) {
      if (responses == 1 && !weights)
        return add_up(count, [=](Index i) { return square(filled(predictions[i]), y[i]); });
      return add_up(count, [=](Index i) {
        const Index entry = i * responses + c;
        return square(filled(predictions[entry]), y[entry]) * (weights ? weights[i] : 1);
      });
    };
    double sum = squares([](double prediction) { return prediction; });
    if (std::isnan(sum)) {
      const double empty =
          add_up(count, [&](Index i) { return std::isnan(predictions[i * responses]); });
      if (!ordinary && locations.rows > 1 && empty > count / 2.0) return kInfinity;
      const double mean = mean_response(c);
      sum = squares([=](double prediction) { return std::isnan(prediction) ? mean : prediction; });
    }
    total += sum;
  }
  return greater(kLeastScore, total / total_weight(weights, count) / responses);
}

double HeldOut::score_locations(const double* predictions, const Index* chosen, Index count) const {
  if (!chosen) return mean_square(predictions, pooled.y, pooled.weights, count) + within_;
  const Buffer<double> y = gather(pooled.y, pooled.responses, chosen, count, {}),
                       weights = gather(pooled.weights, 1, chosen, count, {});
  return mean_square(predictions, y.data(), weights.data(), count) + within_;
}

double HeldOut::score_rows(const double* predictions) const {
  return mean_square(predictions, sorted.y.data(), sorted.weights.data(), locations.rows);
}

double HeldOut::score_kept_in(const double* fitted, const double* leverages) const {
  const int responses = pooled.responses;
  const Buffer<double> predictions(locations.rows * responses);
  for (Index row = 0; row < locations.rows; ++row) {
    const Index i = locations.merged() ? locations.of_row[row] : row;
    const double own = leverages[i] * (sorted.weights.size() ? sorted.weights[row] : 1);
    for (int c = 0; c < responses; ++c) {
      const Index entry = row * responses + c;
      predictions[entry] =
          (fitted[i * responses + c] - own * sorted.y[entry]) / greater(1e-15, 1 - own);
    }
  }
  return score_rows(predictions.data());
}

double HeldOut::squares_within(int response) const {
  if (!locations.merged()) return 0;
  return add_up(locations.rows, [&](Index i) {
    const double error = sorted.y[i * pooled.responses + response] -
                         pooled.y[locations.of_row[i] * pooled.responses + response];
    return (sorted.weights.size() ? sorted.weights[i] : 1) * error * error;
  });
}

HeldOut::LengthRange HeldOut::length_range(int column, const Run& run) const {
  // In one column the locations are the distinct values, in order.
  std::vector<double> distinct;
  if (locations.dim > 1) distinct = distinct_values(locations, column, run);
  const double* const values = locations.dim > 1 ? distinct.data() : locations.x;
  const Index count = locations.dim > 1 ? std::ssize(distinct) : locations.size;
  if (count == 1) return {1, 1, 1};
  const double extent = values[count - 1] - values[0];
  if (!(1e-290 < extent && extent < 1e300)) {
    char message[100];
    std::snprintf(message, sizeof message,
                  "a column of x spans %.3g, too extreme to search; change its units", extent);
    throw std::invalid_argument(message);
  }
  std::vector<double> steps;
  for (Index i = 0; i + 1 < count; i += count / 20'000 + 1)
    steps.push_back(values[i + 1] - values[i]);
  const double step = std::max(median(steps.data(), steps.size()), extent * 1e-140);
  const double middle_half = values[(3 * count - 1) / 4] - values[count / 4];
  return {step / 4, std::max(middle_half, step) / 1.35, 2 * extent};
}

}  // namespace pysmooth
