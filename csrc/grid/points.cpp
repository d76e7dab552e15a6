#include "grid/points.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "runtime/cached.hpp"

namespace pysmooth {

bool all_finite(const double* values, Index count, double* copy) {
  // Only an exponent of all ones carries into the sign bit.
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52, kOne = std::uint64_t{1} << 52;
  std::uint64_t carries = 0;
  for (Index i = 0; i < count; ++i) {
    carries |= (std::bit_cast<std::uint64_t>(values[i]) & kExponent) + kOne;
    if (copy) copy[i] = values[i];
  }
  return carries >> 63 == 0;
}

void column_bounds(const double* x, Index size, int dim, double* low, double* high) {
  // Several rows side by side, so that the comparisons do not wait for each other.
  const Index width = dim * std::clamp<Index>(64 / dim, 1, size), total = size * dim;
  Buffer<double> lows(width, kInfinity), highs(width, -kInfinity);
  for (Index start = 0; start < total; start += width) {
    for (Index i = 0, end = std::min(width, total - start); i < end; ++i) {
      lows[i] = lesser(lows[i], x[start + i]), highs[i] = greater(highs[i], x[start + i]);
    }
  }
  for (int j = 0; j < dim; ++j) {
    low[j] = kInfinity, high[j] = -kInfinity;
    for (Index i = j; i < width; i += dim) {
      low[j] = lesser(low[j], lows[i]), high[j] = greater(high[j], highs[i]);
    }
  }
}

struct Points::Caches {
  Cached<Tree> tree;
};

Points::Points(const double* x, Index size, int dim, const double* column_scale)
    : x(x), size(size), dim(dim), scale(dim), low(dim), high(dim) {
  if (size < 1 || size > kMostRows) throw std::invalid_argument("x must have 1 to 2e9 rows");
  std::copy_n(column_scale, dim, scale.data());
  column_bounds(x, size, dim, low.data(), high.data());
  check_range(high.data(), 1);
  caches_ = new Caches;
}

Points::~Points() { delete caches_; }

const Tree& Points::tree(const Run& run) const {
  return *caches_->tree.get(
      0, [&] { return std::make_shared<Tree>(x, nullptr, size, dim, scale.data(), run); });
}

void Points::order(Index* rows, const Run& run) const {
  std::copy_n(tree(run).rows.data(), size, rows);
}

void Points::check_range(const double* at, Index count) const {
  if (!at || count == 0) return;
  if (count > kMostRows) throw std::invalid_argument("at must have at most 2e9 rows");
  Buffer<double> bounds(2 * dim);
  column_bounds(at, count, dim, &bounds[0], &bounds[dim]);
  for (int j = 0; j < dim; ++j) {
    if (!(std::max(high[j] - bounds[j], bounds[dim + j] - low[j]) * scale[j] < 1e150)) {
      throw std::invalid_argument(
          "squared distances would overflow: some points lie more than 1e150 bandwidths (or "
          "typical distances) apart; remove the extreme values or use a larger bandwidth");
    }
  }
}

QueryOrder::QueryOrder(const Points& points, Queries queries, const Run& run, const Row* subset,
                       Index count)
    : owned_(queries.at || subset) {
  tree_ = !owned_ ? &points.tree(run)
                  : new Tree(queries.at ? queries.at : points.x, subset,
                             subset ? count : queries.count, points.dim, points.scale.data(), run);
}

QueryOrder::~QueryOrder() {
  if (owned_) delete tree_;
}

}  // namespace pysmooth
