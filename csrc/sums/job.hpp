// One pass of the routes, with what all of its tasks share.
#pragma once

#include "runtime/dispatch.hpp"
#include "sums/accumulate.hpp"
#include "sums/proxies.hpp"
#include "sums/route.hpp"

namespace pysmooth {

// Chebyshev points per axis in an approximation of the Gaussian.
constexpr int kGaussianOrder = 16;

struct Job {
  Job(const Sample& sample, const Windows& windows, const Output& output);

  PYSMOOTH_INLINE int degree(int column) const { return output.layout.degree(column); }
  PYSMOOTH_INLINE Index offset(int column) const { return output.layout.offset(column); }

  const Sample& sample;
  const Windows& windows;
  const Output& output;
  const Route route;
  // Copies of fields of the objects above, for the inner loops.
  const int dim, columns, top_degree;
  const double* const scale;
  const Metric metric;
  const Monomials& monomials;
  const Index moment_count;
  // Set once a query needs the tree.
  const SortedValues* sorted = nullptr;
  const Proxies* proxies = nullptr;
};

// Sums the windows as balls of straight offsets, whatever the space's geometry.
void sum_in_one_pass(const Sample& sample, const Windows& windows, const Output& output,
                     const Run& run);

// Shares out the queries of `order` among tasks.
Index queries_per_sum(const Tree& order);

// Both answer the queries [begin, end) of `order`; the second needs one axis and a compact kernel.
PYSMOOTH_PER_ISA(void sum_by_tree(const Job& job, const Tree& order, Index begin, Index end);
                 void sum_by_sliding(const Job& job, const Tree& order, Index begin, Index end);)

}  // namespace pysmooth
