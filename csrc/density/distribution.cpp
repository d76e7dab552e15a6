#include "density/distribution.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <vector>

namespace pysmooth {
namespace {

// Points are grouped into narrow cells, and queries into narrow runs. The cells' moments are
// translated into one Taylor polynomial for each run.
class GaussianDistribution : public Distribution {
 public:
  GaussianDistribution(const double* x, const double* weights, Index size, double bandwidth,
                       const Run& run)
      : Distribution(x, weights, size, bandwidth) {
    Index stored = 0;
    for (Index first = 0, last; first < size; first = last + 1) {
      last = last_within_width(x, first, size);
      cells_.push_back({first, last, stored});
      stored += cells_.back().terms();
    }
    moments_ = Buffer<double>(stored, 0);
    const Index count = cells_.size(), piece = std::max<Index>(1, count * 8192 / size);
    parallel_ranges(run, count, piece, [&](Index begin, Index end) {
      for (Index cell = begin; cell < end; ++cell) expand(cells_[cell]);
    });
  }

 private:
  // All in bandwidths. kWidth is the width of a cell or a run. Phi rounds to 1 above kWhole, and
  // underflows below kNothing.
  static constexpr double kWidth = 0.125, kWhole = 8.5, kNothing = -39;
  // At offset -t, the series' terms decay like Poisson probabilities whose mean is t times the
  // width covered. These numbers of terms leave out less than 1e-14 of the sum, down to kNothing.
  static constexpr int kCellTerms = 30, kMostTerms = 44;
  static int terms_at(double offset) {
    return std::min<int>(16 - 0.7 * std::min(offset, 0.0), kMostTerms);
  }

  struct Cell {
    int terms() const { return first == last ? 1 : kCellTerms; }
    Index first, last, moments;
  };

  Index last_within_width(const double* values, Index first, Index size) const {
    Index last = first;
    while (last + 1 < size && values[last + 1] - values[first] <= kWidth * bandwidth_) ++last;
    return last;
  }

  // Moment k is the sum of weight * s^k / k!, where s is the distance from the right end.
  void expand(const Cell& cell) {
    double sums[kCellTerms] = {};
    for (Index i = cell.first; i <= cell.last; ++i) {
      const double s = (x_[cell.last] - x_[i]) / bandwidth_, square = s * s;
      double even = weights_[i], odd = even * s;
      for (int k = 0; k < cell.terms(); k += 2, even *= square, odd *= square)
        sums[k] += even, sums[k + 1] += odd;
    }
    double factorial = 1;
    for (int k = 0; k < cell.terms(); factorial *= ++k)
      moments_[cell.moments + k] = sums[k] / factorial;
  }

  // Writes up to `wanted` derivatives of the mass at the anchor, and returns how many matter.
  int differentiate(double anchor, int wanted, double* derivatives) const {
    const auto offset = [&](Index point) { return (anchor - x_[point]) / bandwidth_; };
    auto cell = std::ranges::partition_point(
        cells_, [&](const Cell& other) { return offset(other.last) >= kWhole; });
    derivatives[0] = before_[cell == cells_.end() ? size_ : cell->first];
    int count = 1;
    for (; cell != cells_.end() && offset(cell->first) > kNothing; ++cell) {
      const double t = offset(cell->last);
      const int terms = std::min(terms_at(t), cell->terms() + wanted - 1);
      double phi[kMostTerms];
      phi[0] = std::erfc(-t / std::numbers::sqrt2) / 2;
      phi[1] = std::exp(-t * t / 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
      for (int k = 2; k < terms; ++k) phi[k] = -t * phi[k - 1] - (k - 2) * phi[k - 2];
      for (int k = std::min(terms, cell->terms()) - 1; k >= 0; --k) {
        const double moment = moments_[cell->moments + k];
        for (int j = 0; j < std::min(wanted, terms - k); ++j) derivatives[j] += moment * phi[j + k];
      }
      count = std::max(count, std::min(wanted, terms));
      // Each remaining point puts at most 130 phi(t) of its weight below any query of the run.
      if (t < 0 && 130 * phi[1] * before_[size_] < kEpsilon * derivatives[0]) break;
    }
    return count;
  }

  void masses(const double* at, Index count, double* out) const override {
    for (Index first = 0, last; first < count; first = last + 1) {
      last = last_within_width(at, first, count);
      double series[kMostTerms] = {}, factorial = 1;
      const int terms = differentiate(at[first], first == last ? 1 : kMostTerms, series);
      for (int j = 1; j < terms; ++j) series[j] /= factorial *= j;
      for (Index i = first; i <= last; ++i) {
        const double step = (at[i] - at[first]) / bandwidth_;
        double mass = 0;
        for (int j = terms - 1; j >= 0; --j) mass = mass * step + series[j];
        out[i] = mass;
      }
    }
  }

  std::vector<Cell> cells_;
  Buffer<double> moments_;
};

// On either side of a query, a point's mass is a polynomial in its position. A binary tree of power
// sums adds that up over any range of points.
class CompactDistribution : public Distribution {
 public:
  CompactDistribution(const double* x, const double* weights, Index size, Kernel kernel,
                      double bandwidth, const Run& run)
      : Distribution(x, weights, size, bandwidth), terms_(kernel.degree() + 2) {
    if (terms_ > kMostTerms) throw std::invalid_argument("the kernel's degree is too high");
    integrate(kernel);
    levels_.emplace_back(size / kBlock * terms_, 0);
    parallel_ranges(run, size / kBlock, 1024, [&](Index begin, Index end) {
      for (Index i = begin * kBlock; i < end * kBlock; ++i) {
        const double s = (right_end(0, i / kBlock) - x[i]) / bandwidth;
        double power = weights[i], *sums = node(0, i / kBlock);
        for (int k = 0; k < terms_; ++k, power *= s) sums[k] += power;
      }
    });
    for (int level = 1; size / kBlock >> level; ++level) {
      levels_.emplace_back((size / kBlock >> level) * terms_, 0);
      for (Index child = 0; child < 2 * (size / kBlock >> level); ++child)
        add_node(level - 1, child, right_end(level, child / 2), node(level, child / 2));
    }
  }

 private:
  static constexpr int kMostTerms = 11;
  static constexpr Index kBlock = 16;
  using Polynomial = std::array<double, kMostTerms>;

  // The sum over some whole blocks, as a polynomial in the argument of their last point.
  struct Span {
    Index first = 0, end = 0;
    Polynomial sum = {};
  };

  // Turns p(t) into p(t + 1). All coefficients here are small integers, so it is exact.
  void shift_by_one(Polynomial& p) const {
    for (int i = 0; i < terms_; ++i)
      for (int k = terms_ - 2; k >= i; --k) p[k] += p[k + 1];
  }

  void integrate(Kernel kernel) {
    Polynomial from_centre = {1};
    for (int i = 0; i < kernel.exponent; ++i)
      for (int k = terms_ - 1; k >= kernel.power; --k)
        from_centre[k] -= from_centre[k - kernel.power];
    Polynomial from_edge = from_centre;
    shift_by_one(from_edge);
    double area = 0;
    for (int k = 1; k < terms_; ++k) area += 2 * from_centre[k - 1] / k;
    passed_[0] = 0.5;
    for (int k = 1; k < terms_; ++k) {
      passed_[k] = from_centre[k - 1] / (k * area);
      entered_[k] = (k % 2 ? 1 : -1) * from_edge[k - 1] / (k * area);
    }
  }

  double value(const Polynomial& p, double argument) const {
    double sum = 0;
    for (int k = terms_ - 1; k >= 0; --k) sum = sum * argument + p[k];
    return sum;
  }

  // Moments of weight * s^k, with s the distance from the node's right end. Those of a node wider
  // than a bandwidth may overflow, and no query reads them.
  double* node(int level, Index number) const { return &levels_[level][number * terms_]; }
  double right_end(int level, Index number) const {
    return x_[((number + 1) * kBlock << level) - 1];
  }

  void add_node(int level, Index number, double anchor, double* sums) const {
    const double step = (anchor - right_end(level, number)) / bandwidth_;
    Polynomial moved;
    std::copy_n(node(level, number), terms_, moved.begin());
    for (int i = 1; i < terms_; ++i)
      for (int k = terms_ - 1; k >= i; --k) moved[k] += step * moved[k - 1];
    for (int k = 0; k < terms_; ++k) sums[k] += moved[k];
  }

  Span gather(Polynomial p, Index first, Index end) const {
    Span span = {first, end};
    const double anchor = right_end(0, end - 1);
    Polynomial sums = {};
    for (int level = 0; first < end; ++level, first /= 2, end /= 2) {
      if (first % 2) add_node(level, first++, anchor, sums.data());
      if (end % 2) add_node(level, --end, anchor, sums.data());
    }
    // Taylor's formula: p becomes its j-th derivative over j!.
    for (int j = 0; j < terms_; ++j) {
      for (int k = 0; k + j < terms_; ++k) span.sum[k] += p[k] * sums[j];
      for (int k = 1; k + j < terms_; ++k) p[k - 1] = p[k] * k / (j + 1);
    }
    return span;
  }

  // The sum of weight * p((at - x + lead) / bandwidth) over the points [begin, end). Consecutive
  // queries mostly cover the same whole blocks, which `span` remembers.
  double sum(const Polynomial& p, double at, double lead, Index begin, Index end,
             Span& span) const {
    const auto argument = [&](Index i) { return (at - x_[i] + lead) / bandwidth_; };
    double total = 0;
    const auto add_points = [&](Index from, Index to) {
      for (Index i = from; i < to; ++i) total += weights_[i] * value(p, argument(i));
    };
    const Index first_block = ceil_div(begin, kBlock), end_block = end / kBlock;
    if (first_block >= end_block) {
      add_points(begin, end);
      return total;
    }
    if (span.first != first_block || span.end != end_block)
      span = gather(p, first_block, end_block);
    add_points(begin, first_block * kBlock);
    add_points(end_block * kBlock, end);
    return total + value(span.sum, argument(end_block * kBlock - 1));
  }

  // Moves `point` on to the first that is less than `distance` to the left of the query.
  void advance(Index& point, double at, double distance) const {
    const auto behind = [&](double x) { return at - x >= distance; };
    Index stride = 1;
    for (; point + stride <= size_ && behind(x_[point + stride - 1]); stride *= 2) point += stride;
    point = std::partition_point(x_ + point, x_ + std::min(size_, point + stride - 1), behind) - x_;
  }

  void masses(const double* at, Index count, double* out) const override {
    Span left, right;
    for (Index i = 0, low = 0, middle = 0, high = 0; i < count; ++i) {
      advance(low, at[i], bandwidth_), advance(middle, at[i], 0), advance(high, at[i], -bandwidth_);
      out[i] = before_[low] + sum(passed_, at[i], 0, low, middle, left) +
               sum(entered_, at[i], bandwidth_, middle, high, right);
    }
  }

  const int terms_;
  // The share of a point's mass that lies below a query, as polynomials in bandwidths. `passed_` is
  // in the query's distance past the point, and `entered_` in its distance past the support's left
  // end.
  Polynomial passed_ = {}, entered_ = {};
  std::vector<Buffer<double>> levels_;
};

}  // namespace

Distribution::Distribution(const double* x, const double* weights, Index size, double bandwidth)
    : x_(x), weights_(weights), size_(size), bandwidth_(bandwidth), before_(size + 1) {
  // Kahan's summation, since equal weights round the same way at every step.
  double lost = before_[0] = 0;
  for (Index i = 0; i < size; ++i) {
    const double term = weights[i] - lost;
    before_[i + 1] = before_[i] + term;
    lost = (before_[i + 1] - before_[i]) - term;
  }
}

std::unique_ptr<Distribution> Distribution::make(const double* x, const double* weights, Index size,
                                                 Kernel kernel, double bandwidth, const Run& run) {
  if (kernel.gaussian())
    return std::make_unique<GaussianDistribution>(x, weights, size, bandwidth, run);
  return std::make_unique<CompactDistribution>(x, weights, size, kernel, bandwidth, run);
}

void Distribution::evaluate(const double* at, Index count, double* shares, const Run& run) const {
  parallel_ranges(run, count, 2048, [&](Index begin, Index end) {
    masses(at + begin, end - begin, shares + begin);
    for (Index i = begin; i < end; ++i) shares[i] /= before_[size_];
  });
}

}  // namespace pysmooth
