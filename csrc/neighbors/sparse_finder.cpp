#include "neighbors/sparse_finder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "neighbors/hits.hpp"
#include "neighbors/sparse_scans.hpp"

namespace pysmooth {
namespace {

constexpr auto precedes = [](const Hit& a, const Hit& b) {
  return a.squared < b.squared || (a.squared == b.squared && a.point < b.point);
};

// Covers what products lose to underflow.
constexpr double kUnderflow = 1e-300;

// How far |a|^2 + |b|^2 - 2 a.b can lie from the sum of squared offsets, as a share of
// |a|^2 + |b|^2, for two rows with so many entries in all. Each entry costs a rounding in the
// first, and one in the second, which is up to twice as large.
double relative_error(Index entries) { return (3 * entries + 16) * (kEpsilon / 2); }

// One row as a point, which under the cosine has unit length.
struct Point {
  void read(const SparseRows& x, Index row, Norm norm, const UnitScale* known = nullptr) {
    const Index first = x.starts[row], count = x.starts[row + 1] - first;
    columns = x.columns + first;
    if (x.singles) {
      values.assign(x.singles + first, x.singles + first + count);
    } else {
      values.assign(x.values + first, x.values + first + count);
    }
    if (norm != kCosine) return;
    unit = known ? *known : require_direction(UnitScale::of_sparse(values.data(), columns, count));
    for (double& value : values) value = unit(value);
  }

  Index size() const { return values.size(); }

  double squared_length() const {
    const double total = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    if (total < 1e300) return total;
    throw std::invalid_argument("the squared length of a sparse row overflows; rescale the rows");
  }

  bool is_whole(double squared_length) const {
    return squared_length < 0x1p50 &&
           std::ranges::all_of(values, [](double v) { return v == static_cast<Index>(v); });
  }

  double squared_distance(const Point& other) const {
    double total = 0;
    Index i = 0, j = 0;
    while (i < size() && j < other.size()) {
      // Products, since a branch here could not be predicted.
      const bool mine = columns[i] <= other.columns[j], theirs = other.columns[j] <= columns[i];
      const double offset = mine * values[i] - theirs * other.values[j];
      total += offset * offset, i += mine, j += theirs;
    }
    for (; i < size(); ++i) total += values[i] * values[i];
    for (; j < other.size(); ++j) total += other.values[j] * other.values[j];
    return total;
  }

  const Index* columns = nullptr;
  std::vector<double> values;
  UnitScale unit{};
};

}  // namespace

// One task's room, for one query at a time.
class SparseFinder::Search {
 public:
  explicit Search(const SparseFinder& finder)
      : finder_(finder), products_(finder.squared_lengths_.size()), rows_(products_.size()) {}

  void start(const SparseRows& at, Index query) {
    checkpoint();
    query_.read(at, query, finder_.norm_);
    own_ = query_.squared_length();
    exact_ = finder_.whole_ && query_.is_whole(own_);
    find_lists();
    std::fill_n(products_.data(), products_.size(), 0.0);
    const Row* const rows = finder_.list_rows_.data();
    const double* const values = finder_.list_values_.data();
    double* const products = products_.data();
    // Most lists are too short for the processor to notice that they are read in order.
    constexpr Index kListsAhead = 4, kEntriesAhead = 96;
    for (Index next = 0; next < std::ssize(lists_) + kListsAhead; ++next) {
      if (next < std::ssize(lists_)) {
        const Index begin = lists_[next].begin;
        const Index last = std::min(lists_[next].end, begin + kEntriesAhead) - 1;
        for (Index i = begin; i < last + 8; i += 8) {
          __builtin_prefetch(rows + std::min(i, last));
          __builtin_prefetch(values + std::min(i, last));
        }
      }
      if (next < kListsAhead) continue;
      const auto [begin, end, value] = lists_[next - kListsAhead];
      for (Index i = begin; i < end; ++i) products[rows[i]] += value * values[i];
    }
  }

  // In order of rows. Unless `measured`, a distance may be only a bound within the radius.
  std::span<Hit> within(double squared_radius, bool measured) {
    hits_.clear();
    collect(0, products_.size(), std::min(squared_radius, kEverywhere), measured);
    return hits_;
  }

  // The k nearest rows in order, and after them some that tie with the last; with `all_ties`, all.
  std::span<Hit> nearest(Index k, bool all_ties) {
    // With four groups for each row wanted, few of those rows share a group.
    const Index size = products_.size();
    squares_.resize(std::min(ceil_div(4 * k, kScanBlock) * kScanBlock, size));
    PYSMOOTH_DISPATCH(least_bounds)(scan(1, 0, size), squares_.size(), squares_.data());
    double limit = rounded(std::max(kth_square(k), 0.0) + kUnderflow);
    hits_.clear();
    // All rows that share no column with the query may tie. A later row loses such a tie, so once
    // there are plenty of hits, the rest of the scan looks only for nearer ones.
    constexpr Index kPiece = 16 * kScanBlock;
    for (Index first = 0, plenty = 4 * k; first < size && limit >= 0; first += kPiece) {
      collect(first, std::min(kPiece, size - first), limit, true);
      if (all_ties || std::ssize(hits_) < plenty) continue;
      const double reach = keep_nearest(k);
      limit = reach > 0 ? step_from(reach, -2) : -1, plenty = 2 * hits_.size();
    }
    if (std::ssize(hits_) < k) throw std::logic_error("a sparse search found too few rows");
    const double reach = keep_nearest(k);
    // Those at the reach are in order of rows already.
    tied_.clear();
    std::erase_if(hits_, [&](const Hit& hit) {
      if (hit.squared == reach) tied_.push_back(hit);
      return hit.squared == reach;
    });
    std::ranges::sort(hits_, precedes);
    hits_.insert(hits_.end(), tied_.begin(), tied_.end());
    return hits_;
  }

 private:
  struct Bounds {
    double low, high;
  };
  struct List {
    Index begin, end;
    double value;
  };

  // In steps that each go through all the query's columns, so that their cache misses overlap.
  void find_lists() {
    lists_.clear();
    for (Index i = 0; i < query_.size(); ++i) finder_.columns_.prefetch(query_.columns[i]);
    for (Index i = 0; i < query_.size(); ++i) {
      const Index number = finder_.columns_.find(query_.columns[i]);
      if (number >= 0) lists_.push_back({number, number + 1, query_.values[i]});
    }
    for (List& list : lists_)
      list.begin = finder_.list_starts_[list.begin], list.end = finder_.list_starts_[list.end];
  }

  // Adds the hits among some of the rows, in their order.
  void collect(Index first, Index size, double squared_radius, bool measured) {
    const double limit = step_from(squared_radius, 1) + kUnderflow;
    const Index count = PYSMOOTH_DISPATCH(rows_within)(scan(-1, first, size), limit, rows_.data());
    for (const Row place : std::span(rows_.data(), count)) {
      const auto [low, high] = bounds(first + place);
      const bool settled = low == high || (!measured && high <= squared_radius);
      const double squared = settled ? high : measure(first + place);
      if (squared <= squared_radius) hits_.push_back({squared, first + place});
    }
  }

  double kth_square(Index k) {
    std::ranges::nth_element(squares_, squares_.begin() + k - 1);
    return squares_[k - 1];
  }

  // Drops the hits beyond the k-th least squared distance, which it returns.
  double keep_nearest(Index k) {
    squares_.resize(hits_.size());
    std::ranges::transform(hits_, squares_.begin(), &Hit::squared);
    const double reach = kth_square(k);
    std::erase_if(hits_, [&](const Hit& hit) { return hit.squared > reach; });
    return reach;
  }

  // For upper bounds if `side` is 1, and lower ones if it is -1.
  SparseScan scan(int side, Index first, Index size) const {
    const double error = exact_ ? 0 : relative_error(query_.size() + finder_.most_entries_);
    return {&finder_.squared_lengths_[first], &products_[first], size, own_, 1 + side * error};
  }

  // Moves by halves of the step between the values that a squared distance can take. Half of one
  // ulp counts as none.
  double step_from(double squared, int halves) const {
    const Index step = finder_.norm_ == kCosine ? kCosineNoise + 1 : 1;
    return std::bit_cast<double>(std::bit_cast<Index>(squared) + halves * step / 2);
  }

  double rounded(double squared) const {
    return finder_.norm_ == kCosine ? round_cosine(squared) : squared;
  }

  // They are equal for whole numbers and for most cosines, which spares measuring the many ties.
  Bounds bounds(Index row) const {
    const Index entries = query_.size() + finder_.x_.starts[row + 1] - finder_.x_.starts[row];
    const double lengths = finder_.squared_lengths_[row] + own_;
    const double estimate = lengths - 2 * products_[row];
    const double error = exact_ ? 0 : relative_error(entries) * lengths + kUnderflow;
    return {rounded(std::max(estimate - error, 0.0)), rounded(estimate + error)};
  }

  double measure(Index row) {
    if (++measured_ % 4096 == 0) checkpoint();
    row_.read(finder_.x_, row, finder_.norm_, &finder_.units_[row]);
    return rounded(query_.squared_distance(row_));
  }

  const SparseFinder& finder_;
  Point query_, row_;
  double own_ = 0;
  bool exact_ = false;
  Index measured_ = 0;
  Buffer<double> products_;
  Buffer<Row> rows_;
  std::vector<Hit> hits_, tied_;
  std::vector<List> lists_;
  std::vector<double> squares_;
};

SparseFinder::SparseFinder(const SparseRows& x, Norm norm, const Run& run)
    : x_(x),
      norm_(norm),
      units_(x.count),
      squared_lengths_(ceil_div(x.count, kScanBlock) * kScanBlock, kNaN),
      list_rows_(x.starts[x.count]),
      list_values_(x.starts[x.count]) {
  const auto for_each_row = [&](const auto& body) {
    parallel_ranges(run.serial(), x.count, 256, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) body(row);
    });
  };
  Point point;
  double largest = 0;
  const Buffer<Index> lists(x.starts[x.count]);
  for_each_row([&](Index row) {
    point.read(x, row, norm);
    units_[row] = point.unit, squared_lengths_[row] = point.squared_length();
    whole_ = whole_ && point.is_whole(squared_lengths_[row]);
    most_entries_ = std::max(most_entries_, point.size());
    for (Index i = 0; i < point.size(); ++i) {
      lists[x.starts[row] + i] = columns_.insert(point.columns[i]);
      largest = std::max(largest, std::abs(point.values[i]));
    }
  });
  if (largest > 0 && largest < 1e-100) {
    throw std::invalid_argument("sparse x is so small that its squares would vanish; rescale it");
  }
  // Each list's start is one place late, and moves on to the next one's as the list fills.
  list_starts_ = Buffer<Index>(columns_.size() + 2, 0);
  Index* const starts = list_starts_.data();
  for (Index i = 0; i < lists.size(); ++i) ++starts[lists[i] + 2];
  std::partial_sum(starts, starts + list_starts_.size(), starts);
  for_each_row([&](Index row) {
    point.read(x, row, norm, &units_[row]);
    for (Index i = 0; i < point.size(); ++i) {
      const Index place = starts[lists[x.starts[row] + i] + 1]++;
      list_rows_[place] = row, list_values_[place] = point.values[i];
    }
  });
}

template <class Body>
void SparseFinder::for_each_query(const SparseRows& at, const Run& run, const Body& body) const {
  const Index piece = std::clamp<Index>(at.count / 64, 4, 256);
  parallel_ranges(run, at.count, piece, [&](Index begin, Index end) {
    Search search(*this);
    for (Index query = begin; query < end; ++query) search.start(at, query), body(search, query);
  });
}

double SparseFinder::squared(Finder::Radii radii, Index query) const {
  return squared_of(norm_, radii.lengths[radii.shared ? 0 : query]);
}

void SparseFinder::count(const SparseRows& at, Finder::Radii radii, Index* counts,
                         const Run& run) const {
  for_each_query(at, run, [&](Search& search, Index query) {
    counts[query] = search.within(squared(radii, query), false).size();
  });
}

void SparseFinder::within(const SparseRows& at, Finder::Radii radii, const Index* offsets,
                          double* distances, Index* rows, const Run& run) const {
  for_each_query(at, run, [&](Search& search, Index query) {
    const std::span<Hit> hits = search.within(squared(radii, query), true);
    Index place = offsets[query];
    if (std::ssize(hits) != offsets[query + 1] - place) {
      throw std::logic_error("a search found other rows than were counted");
    }
    std::ranges::sort(hits, precedes);
    for (const Hit& hit : hits)
      distances[place] = distance_of(norm_, hit.squared), rows[place++] = hit.point;
  });
}

void SparseFinder::nearest(const SparseRows& at, Index k, double* distances, Index* rows,
                           const Run& run) const {
  for_each_query(at, run, [&](Search& search, Index query) {
    Index place = query * k;
    for (const Hit& hit : search.nearest(k, false).first(k))
      distances[place] = distance_of(norm_, hit.squared), rows[place++] = hit.point;
  });
}

Index SparseFinder::cover(double radius, Index* chosen, const Run& run) const {
  Search search(*this);
  Buffer<bool> covered(x_.count, false);
  Index count = 0;
  parallel_for(run.serial(), x_.count, [&](Index row) {
    if (covered[row]) return;
    chosen[count++] = row;
    search.start(x_, row);
    for (const Hit& hit : search.within(squared_of(norm_, radius), false))
      covered[hit.point] = true;
  });
  return count;
}

void SparseFinder::add_up(const SparseRows& at, const Totals& totals, const Run& run) const {
  const int columns = totals.columns;
  for_each_query(at, run, [&](Search& search, Index query) {
    const Index left_out = totals.labels ? totals.own_counts[query] : 0;
    const Index rank = std::min(totals.ks[totals.k_count - 1] + left_out, x_.count);
    const std::span<Hit> found = search.nearest(rank, true);
    const auto is_own = [&](const Hit& one) {
      return totals.labels && totals.labels[one.point] == totals.own_labels[query];
    };
    const Hit* hit = found.data();
    const Hit* const end = std::remove_if(found.data(), found.data() + found.size(), is_own);
    std::vector<double> nearer(columns), tied(columns);
    Index nearer_rows = 0, tied_rows = 0;
    double distance = 0;
    for (Index i = 0; i < totals.k_count; ++i) {
      const Index k = totals.ks[i];
      while (nearer_rows + tied_rows < k && hit < end) {
        for (int c = 0; c < columns; ++c) nearer[c] += std::exchange(tied[c], 0);
        nearer_rows += std::exchange(tied_rows, 0);
        for (distance = hit->squared; hit < end && hit->squared == distance; ++hit, ++tied_rows) {
          for (int c = 0; c < columns; ++c) tied[c] += totals.values[hit->point * columns + c];
        }
      }
      const double share =
          k - nearer_rows < tied_rows ? static_cast<double>(k - nearer_rows) / tied_rows : 1;
      double* const sums = totals.sums + (query * totals.k_count + i) * (columns + 1);
      for (int c = 0; c < columns; ++c) sums[c] = nearer[c] + share * tied[c];
      sums[columns] = distance == 0 ? share : 1;
    }
  });
}

}  // namespace pysmooth
