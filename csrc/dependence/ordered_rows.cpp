#include "dependence/ordered_rows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "sums/images.hpp"

namespace pysmooth {
namespace {

// Lists the rows of every block that meets any of a few balls.
class NearbyRows {
 public:
  NearbyRows(const Tree& tree, const double* scale) : tree_(tree), scale_(scale) {}

  void add_ball(const double* at, const double* shift, double squared_radius) {
    balls_.push_back({{at, at + tree_.dim}, squared_radius});
    for (int j = 0; j < tree_.dim; ++j) balls_.back().centre[j] += shift[j];
  }

  const std::vector<Row>& ascending() {
    descend(tree_.levels - 1, 0);
    // Marking rows in a bitmap is faster than sorting them, unless it would be nearly empty.
    if (std::ssize(rows_) < tree_.size / 1024) {
      std::sort(rows_.begin(), rows_.end());
      return rows_;
    }
    std::vector<std::uint64_t> marks(ceil_div(tree_.size, 64));
    for (const Row row : rows_) marks[row / 64] |= std::uint64_t{1} << row % 64;
    Row* next = rows_.data();
    for (Index word = 0; word < std::ssize(marks); ++word) {
      for (std::uint64_t bits = marks[word]; bits; bits &= bits - 1)
        *next++ = 64 * word + std::countr_zero(bits);
    }
    return rows_;
  }

 private:
  struct Ball {
    std::vector<double> centre;
    double squared_radius;
  };
  enum Overlap { kNone, kPart, kAll };

  Overlap overlap(int level, Index node) const {
    Overlap most = kNone;
    for (const Ball& ball : balls_) {
      double nearest = 0, farthest = 0;
      for (int j = 0; j < tree_.dim; ++j) {
        const double below = (tree_.low(level, node, j) - ball.centre[j]) * scale_[j],
                     above = (ball.centre[j] - tree_.high(level, node, j)) * scale_[j];
        const double gap = std::max({below, above, 0.0}), span = std::min(below, above);
        nearest += gap * gap, farthest += span * span;
      }
      if (nearest > ball.squared_radius) continue;
      if (level == 0 || farthest <= ball.squared_radius) return kAll;
      most = kPart;
    }
    return most;
  }

  void descend(int level, Index parent) {
    const Index end = std::min((parent + 1) * kFan, tree_.nodes(level));
    for (Index node = parent * kFan; node < end; ++node) {
      const Overlap found = overlap(level, node);
      if (found == kPart) descend(level - 1, node);
      if (found != kAll) continue;
      const Index size = points_per_node(level);
      const Row* all = tree_.rows.data();
      rows_.insert(rows_.end(), all + node * size, all + std::min((node + 1) * size, tree_.size));
    }
  }

  const Tree& tree_;
  const double* scale_;
  std::vector<Ball> balls_;
  std::vector<Row> rows_;
};

}  // namespace

OrderedRows::OrderedRows(const Space& space, const double* x, const double* codes, Index count,
                         double reach, const Run& run)
    : space_(space),
      x_(x),
      codes_(codes),
      reach_(reach),
      tree_(x, nullptr, count, space.dim, space.scale.data(), run) {}

template <class Body>
void OrderedRows::visit(const EquivalentKernels& kernels, const Run& run, const Body& body) const {
  const Windows& windows = kernels.windows;
  if (windows.queries.count == 0) return;
  const QueryOrder order(space_, windows.queries, run);
  const Monomials monomials(space_.dim, kernels.degree);
  parallel_ranges(run, windows.queries.count, kFan, [&](Index begin, Index end) {
    const Row* queries = &order.tree().rows[begin];
    NearbyRows nearby(tree_, space_.scale.data());
    Images images(space_);
    for (Index i = 0; i < end - begin; ++i) {
      // Far from the data, a Gaussian's weights are relative to the nearest point's.
      const double nearest = -2 * std::numbers::ln2 * kernels.equivalent.log2_factors[queries[i]];
      const double factor = windows.kernel.gaussian() ? reach_ * reach_ + nearest : 1;
      const double *at = windows.queries.at + Index{queries[i]} * space_.dim,
                   squared_radius = windows.squared_radius_of(queries[i]);
      images.for_each(at, at, {windows.kernel, squared_radius, std::min(factor, 200.0), true},
                      [&](const double* shift, double) {
                        nearby.add_ball(at, shift, squared_radius * factor * (1 + 1e-9));
                      });
    }
    const std::vector<Row>& rows = nearby.ascending();
    body(Visit{space_, x_, codes_, kernels, monomials, queries, rows.data(), end - begin,
               std::ssize(rows)});
  });
}

void OrderedRows::sum(const EquivalentKernels& kernels, const ClusterSums& sums,
                      const Run& run) const {
  visit(kernels, run, [&](const Visit& some) { PYSMOOTH_DISPATCH(add_clusters)(some, sums); });
}

void OrderedRows::sum(const EquivalentKernels& kernels, const SeriesSums& sums,
                      const Run& run) const {
  visit(kernels, run, [&](const Visit& some) { PYSMOOTH_DISPATCH(add_series)(some, sums); });
}

}  // namespace pysmooth
