#include "splines/design.hpp"

#include <algorithm>

namespace pysmooth::splines {
namespace {

// The rows of one task, where tasks write their results to separate places.
constexpr Index kRowsPerTask = 1 << 13;
// A sum over rows is split into parts, each with its own totals. These bound the rows of a part,
// the number of parts, and the number of totals in all of them together.
constexpr Index kFewestRowsPerPart = 1 << 14;
constexpr Index kMostParts = 32;
constexpr Index kMostTotals = 1 << 21;

// Calls add(begin, end, totals) on consecutive parts of [0, count), and adds up their totals in
// order. `rows` is the number of rows that the whole range stands for.
template <class Add>
Buffer<double> sum_in_parts(Index count, Index rows, Index size, const Run& run, const Add& add) {
  const Index most = std::clamp<Index>(kMostTotals / size, 2, kMostParts);
  const Index parts = std::clamp<Index>(rows / kFewestRowsPerPart, 1, most);
  Buffer<double> totals(parts * size);
  parallel_for(run, parts, [&](Index part) {
    std::fill_n(&totals[part * size], size, 0.0);
    add(count * part / parts, count * (part + 1) / parts, &totals[part * size]);
  });
  for (Index part = 1; part < parts; ++part)
    for (Index i = 0; i < size; ++i) totals[i] += totals[part * size + i];
  return totals;
}

void unpad_symmetric(const Design& design, const Buffer<double>& upper, double* out) {
  const Index width = design.width, stride = padded_width(design);
  for (Index i = 0; i < width; ++i)
    for (Index j = i; j < width; ++j)
      out[i * width + j] = out[j * width + i] = upper[i * stride + j];
}

// Copies `rows` rows of a vector or matrix into a zeroed one with `padded_rows` rows of the padded
// width.
Buffer<double> padded(const Design& design, const double* values, Index rows, Index padded_rows) {
  const Index stride = padded_width(design);
  Buffer<double> result(padded_rows * stride, 0);
  for (Index i = 0; i < rows; ++i)
    std::copy_n(values + i * design.width, design.width, &result[i * stride]);
  return result;
}

// The number of combinations that together use about kRowsPerTask rows.
Index per_task(const Combinations& combinations) {
  const Index count = combinations.count;
  return ceil_div(kRowsPerTask * count + 1,
                  combinations.starts[count] - combinations.starts[0] + 1);
}

}  // namespace

void cross_products(const Design& design, const double* response, const double* weights,
                    double* out, const Run& run) {
  const Index stride = padded_width(design);
  const auto add = [&](Index begin, Index end, double* totals) {
    PYSMOOTH_DISPATCH(splines::add_products)(design, response, weights, begin, end, totals);
  };
  unpad_symmetric(design, sum_in_parts(design.rows, design.rows, stride * stride, run, add), out);
}

void cross_products(const Design& design, const double* response, const Combinations& combinations,
                    double* out, const Run& run) {
  const Index stride = padded_width(design), count = combinations.count;
  const auto add = [&](Index begin, Index end, double* totals) {
    PYSMOOTH_DISPATCH(splines::add_combined_products)(design, response, combinations, begin, end,
                                                      totals);
  };
  const Index rows = combinations.starts[count];
  unpad_symmetric(design, sum_in_parts(count, rows, stride * stride, run, add), out);
}

void column_sums(const Design& design, const double* values, double* out, const Run& run) {
  const Index stride = padded_width(design);
  const auto add = [&](Index begin, Index end, double* totals) {
    PYSMOOTH_DISPATCH(splines::add_column_sums)(design, values, begin, end, totals);
  };
  const Buffer<double> totals = sum_in_parts(design.rows, design.rows, 2 * stride, run, add);
  std::copy_n(&totals[0], design.width, out);
  std::copy_n(&totals[stride], design.width, out + design.width);
}

void multiply(const Design& design, const double* coefficients, double* out, const Run& run) {
  const Buffer<double> vector = padded(design, coefficients, 1, 1);
  parallel_ranges(run, design.rows, kRowsPerTask, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(splines::multiply_rows)(design, vector.data(), begin, end, out);
  });
}

void quadratic_forms(const Design& design, const double* matrix, double* out, const Run& run) {
  const Buffer<double> square = padded(design, matrix, design.width, padded_width(design));
  parallel_ranges(run, design.rows, kRowsPerTask, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(splines::row_forms)(design, square.data(), begin, end, out);
  });
}

void quadratic_forms(const Design& design, const double* matrix, const Combinations& combinations,
                     double* out, const Run& run) {
  const Buffer<double> square = padded(design, matrix, design.width, padded_width(design));
  parallel_ranges(run, combinations.count, per_task(combinations), [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(splines::combined_forms)(design, square.data(), combinations, begin, end,
                                               out);
  });
}

void dense_rows(const Design& design, const Combinations& combinations, double* out,
                const Run& run) {
  parallel_ranges(run, combinations.count, per_task(combinations), [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(splines::write_combinations)(design, combinations, begin, end, out);
  });
}

}  // namespace pysmooth::splines
