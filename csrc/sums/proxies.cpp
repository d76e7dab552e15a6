#include "sums/proxies.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

namespace pysmooth {

Proxies::Proxies(const Space& space, const SortedValues& sorted, int order)
    : first_level(1), sorted_(sorted), tree_(sorted.tree), order_(order) {
  // `varying_axes` would not do here, because it counts a sphere as two axes.
  int axes = 0;
  for (int j = 0; j < space.dim; ++j) axes += space.low[j] < space.high[j];
  if (axes > kMostProxyAxes || order > kMostProxyOrder) {
    first_level = kMostLevels;
    return;
  }
  while (points_per_node(first_level) < 2 * std::pow(order, axes)) ++first_level;
  if (first_level >= tree_.levels) return;
  slots_ = Buffer<Proxy*>(tree_.node_numbers() - tree_.node_number(first_level, 0), nullptr);
  chebyshev_points(order, chebyshev_);
}

Proxies::Proxies(const Proxies& all, const double* widths)
    : first_level(all.first_level),
      sorted_(all.sorted_),
      tree_(all.tree_),
      order_(all.order_),
      all_(&all),
      widths_(widths) {}

const Proxy& Proxies::in_view(int level, Index node) const {
  for (int j = 0; j < tree_.dim; ++j) {
    if (tree_.high(level, node, j) - tree_.low(level, node, j) > widths_[j]) return none_;
  }
  return all_->of(level, node);
}

Proxies::~Proxies() {
  for (Index i = 0; i < slots_.size(); ++i) delete slots_[i];
}

const Proxy& Proxies::make(int level, Index node) const {
  auto proxy = std::make_unique<Proxy>();
  fill(level, node, *proxy);
  Proxy* earlier = nullptr;
  const bool first = __atomic_compare_exchange_n(&slot(level, node), &earlier, proxy.get(), false,
                                                 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return first ? *proxy.release() : *earlier;
}

bool Proxies::lay_out(int level, Index node, ProxyGrid& grid) const {
  grid.order = order_;
  for (int j = 0; j < tree_.dim; ++j) {
    const double low = tree_.low(level, node, j), high = tree_.high(level, node, j);
    if (low == high) continue;
    if (!grid.along[grid.axes].lay_out(low, high, chebyshev_, order_)) return false;
    grid.axis[grid.axes++] = j, grid.size *= order_;
  }
  return true;
}

void Proxies::fill(int level, Index node, Proxy& proxy) const {
  ProxyGrid grid;
  if (!lay_out(level, node, grid)) return;
  if (level > 2) checkpoint();

  Blocks sources[kFan];
  int count = 0;
  const Index end = std::min((node + 1) * kFan, tree_.nodes(level - 1));
  const Index span = points_per_node(level - 1) / kFan;
  for (Index child = node * kFan; child < end; ++child, ++count) {
    // The lowest proxies are often never needed, and save little on the way up.
    sources[count] = level > first_level + 1 ? of(level - 1, child).blocks : Blocks{};
    if (sources[count].count) continue;
    const Index first = child * span;
    sources[count] = {tree_.block(first), sorted_.block(first),
                      std::min(span, tree_.nodes(0) - first)};
  }
  const int dim = tree_.dim, columns = sorted_.columns;
  Buffer<double> weights(columns * grid.size);
  PYSMOOTH_DISPATCH(weigh_proxies)(grid, sources, count, dim, columns, weights.data());

  const Index blocks = ceil_div(grid.size, kFan);
  proxy.storage = Buffer<double>(blocks * kFan * (dim + columns), 0);
  double *coordinates = proxy.storage.data(), *values = coordinates + blocks * kFan * dim;
  proxy.blocks = {coordinates, values, blocks};
  double total = 0, first[kMostProxyAxes] = {}, second[kMostProxyAxes] = {};
  int digits[kMostProxyAxes] = {};
  for (Index point = 0; point < blocks * kFan; ++point) {
    const Index block = point / kFan, i = point % kFan;
    double* place = coordinates + block * dim * kFan + i;
    for (int j = 0; j < dim; ++j) place[j * kFan] = tree_.low(level, node, j);
    if (point >= grid.size) continue;
    for (int c = 0; c < columns; ++c) {
      values[(block * columns + c) * kFan + i] = weights[c * grid.size + point];
    }
    total += weights[point];
    for (int a = 0; a < grid.axes; ++a) {
      const double t = grid.along[a].nodes[digits[a]];
      place[grid.axis[a] * kFan] = grid.along[a].places[digits[a]];
      first[a] += weights[point] * t, second[a] += weights[point] * t * t;
    }
    for (int a = grid.axes - 1; a >= 0 && ++digits[a] == order_; --a) digits[a] = 0;
  }
  // Below order 3 the grid does not hold second moments, and no fit has a slope to get wrong.
  for (int a = 0; a < grid.axes && order_ > 2; ++a) {
    proxy.even &= second[a] * total - first[a] * first[a] >= 0.05 * total * total;
  }
}

}  // namespace pysmooth
