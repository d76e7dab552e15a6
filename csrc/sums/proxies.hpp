// A node's moments, held as a small grid of weighted points that stand in for all of its own.
//
// With `order` Chebyshev points on each axis, weighted by the sums of their Lagrange polynomials,
// the grid sums any polynomial of lower degree exactly as the node's points do. It is independent
// of the bandwidth and the query, is centred on its node, and goes through the direct loop as it
// is.
#pragma once

#include "runtime/dispatch.hpp"
#include "sums/lagrange.hpp"
#include "sums/sample.hpp"

namespace pysmooth {

constexpr int kMostProxyOrder = kMostLagrangeNodes, kMostProxyAxes = 3;

struct Proxy {
  // No blocks if the node has no proxy.
  Blocks blocks{};
  // Whether the weights of column 0 fill the box. If not, rounding errors could be mistaken for
  // spread among the points.
  bool even = true;
  Buffer<double> storage;
};

// The grid of one node: on each axis, how many points and where.
struct ProxyGrid {
  int axes = 0, order = 0;
  // The axes along which the node has extent; it has one point along the others.
  int axis[kMostProxyAxes];
  LagrangeAxis along[kMostProxyAxes];
  Index size = 1;
};

class Proxies {
 public:
  Proxies(const Space& space, const SortedValues& sorted, int order);
  // A view of `all` in which a node that is wider than `widths`, by axis, has no proxy.
  Proxies(const Proxies& all, const double* widths);
  ~Proxies();

  // Made on first use, from any thread.
  PYSMOOTH_INLINE const Proxy& of(int level, Index node) const {
    if (all_) return in_view(level, node);
    const Proxy* made = __atomic_load_n(&slot(level, node), __ATOMIC_ACQUIRE);
    return made ? *made : make(level, node);
  }

  // Nodes below this level are cheaper as they are.
  int first_level;

 private:
  PYSMOOTH_INLINE Proxy*& slot(int level, Index node) const {
    return slots_[tree_.node_number(level, node) - tree_.node_number(first_level, 0)];
  }
  const Proxy& in_view(int level, Index node) const;
  const Proxy& make(int level, Index node) const;
  bool lay_out(int level, Index node, ProxyGrid& grid) const;
  void fill(int level, Index node, Proxy& proxy) const;

  const SortedValues& sorted_;
  const Tree& tree_;
  const int order_;
  double chebyshev_[kMostProxyOrder];
  Buffer<Proxy*> slots_;
  const Proxies* all_ = nullptr;
  const double* widths_ = nullptr;
  const Proxy none_;
};

// Writes the grid's weights, [column][point], for the given points.
PYSMOOTH_PER_ISA(void weigh_proxies(const ProxyGrid& grid, const Blocks* sources, int count,
                                    int dim, int columns, double* weights);)

}  // namespace pysmooth
