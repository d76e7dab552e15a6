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
#include "neighbors/met_rows.hpp"
#include "neighbors/sparse_scans.hpp"
#include "tree/lexical_order.hpp"

namespace pysmooth {
namespace {

constexpr auto precedes = [](const Hit& a, const Hit& b) {
  return a.squared < b.squared || (a.squared == b.squared && a.point < b.point);
};

constexpr auto follows = [](const Hit& a, const Hit& b) { return precedes(b, a); };

// For a sorted tail of up to this many hits, sorting everything is faster than merging.
constexpr Index kFewHits = 16;

// Covers what products lose to underflow.
constexpr double kUnderflow = 1e-300;

// A bound on the difference between |a|^2 + |b|^2 - 2 a.b and the sum of squared offsets, relative
// to |a|^2 + |b|^2. `entries` counts both rows. Each entry adds one rounding error to the first
// form, and one up to twice as large to the second.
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
      // Multiplying by the flags avoids a branch that could not be predicted.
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

// One task's workspace, for one query at a time.
class SparseFinder::Search {
 public:
  explicit Search(const SparseFinder& finder) : finder_(finder) {}

  void start(const SparseRows& at, Index query) {
    checkpoint();
    query_.read(at, query, finder_.norm_);
    own_ = query_.squared_length();
    exact_ = finder_.whole_ && query_.is_whole(own_);
    const Index entries = find_lists();
    only_met_ = entries <= finder_.short_share_ * finder_.x_.count;
    only_met_ ? multiply_met_rows(entries) : multiply_all_rows();
    places_.grow(size_);
  }

  // The rows within the radius, unordered. Unless `measured`, a hit's distance may be only an upper
  // bound.
  std::span<Hit> within(double squared_radius, bool measured) {
    const double limit = std::min(squared_radius, kEverywhere);
    hits_.clear();
    collect(0, size_, limit, measured);
    if (only_met_) collect_unmet(limit, measured, finder_.x_.count, true);
    return hits_;
  }

  // The k nearest rows in order, followed by some that tie with the last, or all such with
  // `all_ties`.
  std::span<Hit> nearest(Index k, bool all_ties) {
    const double limit = bound_on_kth(k);
    hits_.clear();
    if (only_met_) {
      collect(0, size_, limit, true);
      collect_unmet(limit, true, k, all_ties);
    } else {
      collect_in_pieces(limit, k, all_ties);
    }
    if (std::ssize(hits_) < k) throw std::logic_error("a sparse search found too few rows");
    if (std::ssize(hits_) > 2 * k) keep_nearest(k);
    // Ties may be very many, and they mostly come last and in order.
    const auto tail = std::is_sorted_until(hits_.rbegin(), hits_.rend(), follows).base();
    if (hits_.end() - tail > kFewHits) {
      std::sort(hits_.begin(), tail, precedes);
      std::inplace_merge(hits_.begin(), tail, hits_.end(), precedes);
    } else {
      std::ranges::sort(hits_, precedes);
    }
    while (hits_.back().squared > hits_[k - 1].squared) hits_.pop_back();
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

  // Finds the lists of the query's columns, and returns their total length. Each step is a separate
  // loop over the columns, so that their cache misses overlap.
  Index find_lists() {
    lists_.clear();
    for (Index i = 0; !finder_.width_ && i < query_.size(); ++i)
      finder_.columns_.prefetch(query_.columns[i]);
    for (Index i = 0; i < query_.size(); ++i) {
      const Index number = finder_.list_of(query_.columns[i]);
      if (number >= 0) lists_.push_back({number, number + 1, query_.values[i]});
    }
    Index entries = 0;
    for (List& list : lists_) {
      list.begin = finder_.list_starts_[list.begin], list.end = finder_.list_starts_[list.end];
      entries += list.end - list.begin;
    }
    return entries;
  }

  // Calls add(row, term) for each term of the query's products.
  template <class Add>
  void for_each_term(const Add& add) const {
    const Entry* const entries = finder_.entries_.data();
    // Most lists are too short for the hardware prefetcher, so they are prefetched here.
    constexpr Index kListsAhead = 8, kEntriesAhead = 96, kEntriesPerLine = 64 / sizeof(Entry);
    for (Index next = 0; next < std::ssize(lists_) + kListsAhead; ++next) {
      if (next < std::ssize(lists_)) {
        const Entry* const first = entries + lists_[next].begin;
        const Index length = std::min(lists_[next].end - lists_[next].begin, kEntriesAhead);
        // The first few lines need no loop, whose end could not be predicted.
        for (Index i = 0; i < 3; ++i)
          __builtin_prefetch(first + std::min(i * kEntriesPerLine, length));
        for (Index i = 3 * kEntriesPerLine; i < length; i += kEntriesPerLine)
          __builtin_prefetch(first + i);
      }
      if (next < kListsAhead) continue;
      const auto [begin, end, value] = lists_[next - kListsAhead];
      for (Index i = begin; i < end; ++i) add(entries[i].row, value * entries[i].value);
    }
  }

  double* clear_products(Index size) {
    products_.grow(size);
    std::fill_n(products_.data(), size, 0.0);
    return products_.data();
  }

  void multiply_all_rows() {
    size_ = finder_.squared_lengths_.size(), squared_lengths_ = finder_.squared_lengths_.data();
    double* const products = clear_products(size_);
    for_each_term([&](Row row, double term) { products[row] += term; });
  }

  void multiply_met_rows(Index entries) {
    const Index most = std::min(entries, finder_.x_.count);
    double* const products = clear_products(most + kScanBlock);
    // The loop is faster on a local object, whose members can stay in registers.
    MetRows met = std::move(met_);
    met.start(most);
    for_each_term([&](Row row, double term) { products[met.insert(row)] += term; });
    met_ = std::move(met);
    size_ = ceil_div(met_.size(), kScanBlock) * kScanBlock;
    met_lengths_.grow(size_);
    for (Index i = 0; i < met_.size(); ++i) met_lengths_[i] = finder_.squared_lengths_[met_[i]];
    std::fill(met_lengths_.data() + met_.size(), met_lengths_.data() + size_, kNaN);
    squared_lengths_ = met_lengths_.data();
  }

  // A squared distance that the k nearest rows lie within.
  double bound_on_kth(Index k) {
    if (size_ < k) return kEverywhere;
    // With four groups for each row wanted, few of those rows share a group.
    const Index groups = std::min(ceil_div(4 * k, kScanBlock) * kScanBlock, size_);
    squares_.grow(groups + kScanBlock);
    PYSMOOTH_DISPATCH(least_bounds)(scan(1, 0, size_), groups, squares_.data());
    const double kth = PYSMOOTH_DISPATCH(kth_least)(squares_.data(), groups, k);
    return rounded(std::min(kth + kUnderflow, kEverywhere));
  }

  // Adds the hits among some of the scanned rows, in their order.
  void collect(Index first, Index size, double squared_radius, bool measured) {
    if (size == 0) return;
    const double limit = step_from(squared_radius, 1) + kUnderflow;
    const Index count =
        PYSMOOTH_DISPATCH(rows_within)(scan(-1, first, size), limit, places_.data());
    for (const Row offset : std::span(places_.data(), count)) {
      const Index place = first + offset;
      offer(only_met_ ? met_[place] : place, products_[place], squared_radius, measured);
    }
  }

  // All rows that share no column with the query may tie. A later row loses such a tie, so once
  // there are plenty of hits, the rest of the scan looks only for nearer ones.
  void collect_in_pieces(double limit, Index k, bool all_ties) {
    constexpr Index kPiece = 16 * kScanBlock;
    for (Index first = 0, plenty = 4 * k; first < size_ && limit >= 0; first += kPiece) {
      collect(first, std::min(kPiece, size_ - first), limit, true);
      if (all_ties || std::ssize(hits_) < plenty) continue;
      const double reach = keep_nearest(k);
      limit = reach > 0 ? step_from(reach, -2) : -1, plenty = 2 * hits_.size();
    }
  }

  // Adds the hits among the rows that share no column with the query, stopping once no more can be
  // among the k nearest of those. Rows that can tie come in row order, so the later ones lose the
  // tie.
  void collect_unmet(double squared_radius, bool measured, Index k, bool all_ties) {
    const double factor = 1 - scan_error(), underflow = exact_ ? 0 : kUnderflow;
    Index found = 0;
    double farthest = 0;
    for (const Index row : std::span(finder_.by_length_.data(), finder_.x_.count)) {
      const double length =
          finder_.norm_ == kCosine ? finder_.least_squared_length_ : finder_.squared_lengths_[row];
      // Neither this row nor any later one is nearer than this.
      const double least = rounded((length + own_) * factor - underflow);
      if (least > squared_radius || (least == squared_radius && found >= k && !all_ties)) return;
      if (met_.holds(row) || !offer(row, 0, squared_radius, measured)) continue;
      farthest = std::max(farthest, hits_.back().squared);
      if (++found == k) squared_radius = farthest;
    }
  }

  // Adds a row to the hits if it lies within the radius, and returns whether it does.
  bool offer(Index row, double product, double squared_radius, bool measured) {
    Bounds found = bounds(row, product, finder_.most_entries_);
    // The row's own number of entries gives tighter bounds, but fetching it may miss the cache.
    if (found.low < found.high)
      found = bounds(row, product, finder_.x_.starts[row + 1] - finder_.x_.starts[row]);
    const auto [low, high] = found;
    const bool settled = low == high || (!measured && high <= squared_radius);
    const double squared = settled ? high : measure(row);
    if (squared <= squared_radius) hits_.push_back({squared, row});
    return squared <= squared_radius;
  }

  // Drops the hits beyond the k-th least squared distance, which it returns.
  double keep_nearest(Index k) {
    squares_.grow(std::ssize(hits_) + kScanBlock);
    std::ranges::transform(hits_, squares_.data(), &Hit::squared);
    const double reach = PYSMOOTH_DISPATCH(kth_least)(squares_.data(), std::ssize(hits_), k);
    std::erase_if(hits_, [&](const Hit& hit) { return hit.squared > reach; });
    return reach;
  }

  // The relative error of a squared distance to any row.
  double scan_error() const {
    return exact_ ? 0 : relative_error(query_.size() + finder_.most_entries_);
  }

  // For upper bounds if `side` is 1, and lower ones if it is -1.
  SparseScan scan(int side, Index first, Index size) const {
    return {squared_lengths_ + first, &products_[first], size, own_, 1 + side * scan_error()};
  }

  // Moves a squared distance by `halves` half-steps, where a step is the gap between the values
  // that it can take. Half of one ulp rounds to no move.
  double step_from(double squared, int halves) const {
    const Index step = finder_.norm_ == kCosine ? kCosineNoise + 1 : 1;
    return std::bit_cast<double>(std::bit_cast<Index>(squared) + halves * step / 2);
  }

  double rounded(double squared) const {
    return finder_.norm_ == kCosine ? round_cosine(squared) : squared;
  }

  // Bounds on the squared distance to a row. They coincide for whole numbers and for most cosines,
  // so the many ties need not be measured.
  Bounds bounds(Index row, double product, Index most_entries) const {
    const Index entries = query_.size() + most_entries;
    const double lengths = finder_.squared_lengths_[row] + own_;
    const double estimate = lengths - 2 * product;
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
  // What the scans go through: all rows, or only those that the query has met.
  bool only_met_ = false;
  MetRows met_;
  Index size_ = 0;
  const double* squared_lengths_ = nullptr;
  Buffer<double> products_, met_lengths_, squares_;
  Buffer<Row> places_;
  std::vector<Hit> hits_;
  std::vector<List> lists_;
};

SparseFinder::SparseFinder(const SparseRows& x, Norm norm, const Run& run, double short_share)
    : x_(x),
      norm_(norm),
      short_share_(short_share),
      units_(x.count),
      squared_lengths_(ceil_div(x.count, kScanBlock) * kScanBlock, kNaN),
      entries_(x.starts[x.count]) {
  const auto for_each_row = [&](const auto& body) {
    parallel_ranges(run.serial(), x.count, 256, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) body(row);
    });
  };
  Point point;
  double largest = 0;
  const Index total = entries_.size();
  for (Index row = 0; row < x.count; ++row) {
    if (x.starts[row + 1] > x.starts[row])
      width_ = std::max(width_, x.columns[x.starts[row + 1] - 1] + 1);
  }
  if (width_ > 2 * total) width_ = 0;
  const Buffer<Index> numbers(width_ ? 0 : total);
  const Index* const lists = width_ ? x.columns : numbers.data();
  for_each_row([&](Index row) {
    point.read(x, row, norm);
    units_[row] = point.unit, squared_lengths_[row] = point.squared_length();
    least_squared_length_ = std::min(least_squared_length_, squared_lengths_[row]);
    whole_ = whole_ && point.is_whole(squared_lengths_[row]);
    most_entries_ = std::max(most_entries_, point.size());
    for (Index i = 0; i < point.size(); ++i) {
      if (!width_) numbers[x.starts[row] + i] = columns_.insert(point.columns[i]);
      largest = std::max(largest, std::abs(point.values[i]));
    }
  });
  if (largest > 0 && largest < 1e-100) {
    throw std::invalid_argument("sparse x is so small that its squares would vanish; rescale it");
  }
  // List i's start is first stored at i + 1. Filling the list advances that entry to the start of
  // list i + 1.
  list_starts_ = Buffer<Index>(width_ + columns_.size() + 2, 0);
  Index* const starts = list_starts_.data();
  for (Index i = 0; i < total; ++i) ++starts[lists[i] + 2];
  std::partial_sum(starts, starts + list_starts_.size(), starts);
  for_each_row([&](Index row) {
    point.read(x, row, norm, &units_[row]);
    for (Index i = 0; i < point.size(); ++i) {
      // Stores that miss the cache would hold each other up, so their lines are fetched ahead.
      constexpr Index kAhead = 16;
      const Index entry = x.starts[row] + i;
      if (entry + 2 * kAhead < total) {
        __builtin_prefetch(starts + lists[entry + 2 * kAhead] + 1, 1);
        __builtin_prefetch(entries_.data() + starts[lists[entry + kAhead] + 1], 1);
      }
      entries_[starts[lists[entry] + 1]++] = {point.values[i], static_cast<Row>(row)};
    }
  });
  order_by_length(run);
}

void SparseFinder::order_by_length(const Run& run) {
  by_length_ = Buffer<Index>(x_.count);
  if (norm_ == kCosine) return std::iota(by_length_.data(), by_length_.data() + x_.count, 0);
  lexical_order(squared_lengths_.data(), x_.count, 1, by_length_.data(), run);
}

Index SparseFinder::list_of(Index column) const {
  return width_ == 0 ? columns_.find(column) : column < width_ ? column : -1;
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
