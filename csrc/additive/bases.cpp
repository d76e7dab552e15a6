#include "additive/bases.hpp"

#include <algorithm>

#include "additive/vectors.hpp"

namespace pysmooth {
namespace {

// So many rows of a few columns stay in the nearest caches.
constexpr Index kChunk = 1024;

// Adds the products of some rows where the columns differ from row to row.
void scatter_products(const Bases& bases, const Basis& a, const Basis& b, const double* weights,
                      Index begin, Index end, double* products) {
  for (Index i = begin; i < end; ++i) {
    const Index start = b.first + (b.starts ? b.starts[i] : 0);
    for (int e = 0; e < a.entries; ++e) {
      double* const out = products + a.column(e, i) * bases.width + start;
      const double value = a.values[e * bases.rows + i] * (weights ? weights[i] : 1);
      for (int f = 0; f < b.entries; ++f) out[b.steps[f]] += value * b.values[f * bases.rows + i];
    }
  }
}

}  // namespace

void Bases::cross(const double* weights, double* products, const Run& run) const {
  std::fill_n(products, width * width, 0.0);
  const Index count = std::ssize(list);
  // Each pair of bases has its own part of the result.
  parallel_for(run, count * count, [&](Index pair) {
    if (pair % count > pair / count) return;
    const Basis &a = list[pair / count], &b = list[pair % count];
    for (Index begin = 0; begin < rows; begin += kChunk) {
      const Index size = std::min(kChunk, rows - begin);
      if (a.starts || b.starts) {
        scatter_products(*this, a, b, weights, begin, begin + size, products);
        checkpoint();
        continue;
      }
      for (int e = 0; e < a.entries; ++e) {
        for (int f = 0; f < b.entries; ++f) {
          products[a.column(e, 0) * width + b.column(f, 0)] +=
              PYSMOOTH_DISPATCH(dot)(a.values + e * rows + begin, b.values + f * rows + begin,
                                     weights ? weights + begin : nullptr, size);
        }
      }
    }
  });
  for (Index s = 0; s < width; ++s) {
    for (Index t = 0; t < s; ++t) products[t * width + s] = products[s * width + t];
  }
}

void Bases::project(const double* y, const double* weights, double* sums) const {
  for (const Basis& basis : list) {
    for (int e = 0; e < basis.entries; ++e) {
      const double* const values = basis.values + e * rows;
      if (!basis.starts)
        sums[basis.column(e, 0)] += PYSMOOTH_DISPATCH(dot)(values, y, weights, rows);
      for (Index i = 0; basis.starts && i < rows; ++i)
        sums[basis.column(e, i)] += (weights ? weights[i] * values[i] : values[i]) * y[i];
    }
  }
}

void Bases::combine(const double* coefficients, double factor, double* out) const {
  for (const Basis& basis : list) {
    for (int e = 0; e < basis.entries; ++e) {
      const double* const values = basis.values + e * rows;
      if (!basis.starts)
        PYSMOOTH_DISPATCH(add_multiple)(factor * coefficients[basis.column(e, 0)], values, rows,
                                        out);
      for (Index i = 0; basis.starts && i < rows; ++i)
        out[i] += factor * coefficients[basis.column(e, i)] * values[i];
    }
  }
}

void Bases::forms(const double* matrix, double* out, const Run& run) const {
  Index entries = 0;
  for (const Basis& basis : list) entries += basis.entries;
  parallel_ranges(run, rows, kChunk, [&](Index begin, Index end) {
    const Buffer<Index> columns(entries);
    const Buffer<double> values(entries);
    for (Index i = begin; i < end; ++i) {
      Index k = 0;
      for (const Basis& basis : list) {
        for (int e = 0; e < basis.entries; ++e, ++k)
          columns[k] = basis.column(e, i), values[k] = basis.values[e * rows + i];
      }
      double total = 0;
      for (Index s = 0; s < entries; ++s) {
        const double* const row = matrix + columns[s] * width;
        double below = 0;
        for (Index t = 0; t < s; ++t) below += row[columns[t]] * values[t];
        total += values[s] * (2 * below + row[columns[s]] * values[s]);
      }
      out[i] = total;
    }
  });
}

}  // namespace pysmooth
