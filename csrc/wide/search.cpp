#include "wide/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "wide/copies.hpp"
#include "wide/screen.hpp"

namespace pysmooth {
namespace {

// A panel costs the same however few queries it holds. Up to this many are as cheap to search
// directly.
constexpr Index kDirectQueries = 8;
// Direct searches share batches of rows with about this many entries, which stay in the cache.
constexpr Index kBatchEntries = 1 << 16;

struct Search {
  WideRows x, at;
  Index k;
  double* distances;
  Index* indices;
};

// Steps of this length, modulo the count, reach every tile once and spread out evenly.
Index scattering_step(Index tiles) {
  Index step = 0.618 * tiles;
  while (std::gcd(step, tiles) != 1) ++step;
  return step;
}

// The k nearest of the rows measured so far, by exact distance.
class Nearest {
 public:
  Nearest(const Search& search, Index query) : search_(search), query_(query) {}

  // Infinite until k rows have been measured.
  double kth_squared_distance() const { return kth_; }

  void measure(std::span<const Index> rows) {
    constexpr Index kBatch = 256;
    const Index k = search_.k;
    for (Index first = 0; first < std::ssize(rows); first += kBatch) {
      if (first) checkpoint();
      const Index count = lesser(kBatch, std::ssize(rows) - first);
      double squares[kBatch];
      PYSMOOTH_DISPATCH(squared_distances_to_rows)(search_.at[query_], search_.x, &rows[first],
                                                   count, squares);
      for (Index i = 0; i < count; ++i) {
        if (squares[i] <= kth_) found_.emplace_back(squares[i], rows[first + i]);
      }
      if (std::ssize(found_) >= (first + count < std::ssize(rows) ? 2 * k : k)) keep_nearest();
    }
  }

  // Measures only the rows that a quick bound cannot rule out.
  void screen(std::span<const Index> rows, double* bounds, Index* kept) {
    if (kth_ == kInfinity) return measure(rows);
    PYSMOOTH_DISPATCH(bound_distances_to_rows)(search_.at[query_], search_.x, rows.data(),
                                               rows.size(), bounds);
    std::size_t count = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) kept[count] = rows[i], count += bounds[i] <= kth_;
    measure({kept, count});
  }

  // For a row that was measured elsewhere.
  void offer(double squared_distance, Index row) {
    found_.emplace_back(squared_distance, row);
    if (std::ssize(found_) >= 2 * search_.k) keep_nearest();
  }

  void write() {
    std::ranges::sort(found_);
    for (Index i = 0, k = search_.k; i < k; ++i) {
      search_.distances[query_ * k + i] = distance_of(search_.x.norm, found_[i].first);
      search_.indices[query_ * k + i] = found_[i].second;
    }
  }

 private:
  void keep_nearest() {
    std::ranges::nth_element(found_, found_.begin() + search_.k - 1);
    found_.resize(search_.k);
    kth_ = found_.back().first;
  }

  const Search& search_;
  const Index query_;
  std::vector<std::pair<double, Index>> found_;
  double kth_ = kInfinity;
};

void search_directly(const Search& search, std::span<const Index> queries,
                     std::span<const Index> rows) {
  std::vector<Nearest> nearest;
  for (const Index query : queries) nearest.emplace_back(search, query);
  const Index size = std::clamp<Index>(kBatchEntries / search.x.dim, 8, 256);
  const Buffer<double> bounds(size);
  const Buffer<Index> kept(size);
  // Batches come in a scattered order. On sorted rows, every batch could otherwise replace the
  // nearest found so far.
  const Index batches = ceil_div(rows.size(), size), step = scattering_step(batches);
  for (Index i = 0, batch = 0; i < batches; ++i, batch = (batch + step) % batches) {
    const auto rest = rows.subspan(batch * size);
    for (Nearest& one : nearest) {
      checkpoint();
      one.screen(rest.first(lesser<Index>(size, rest.size())), bounds.data(), kept.data());
    }
  }
  for (Nearest& one : nearest) checkpoint(), one.write();
}

// One pass of a group of queries over the rows. Each query keeps a short list of the rows that its
// bounds cannot rule out, and measures them at the end or when the list cannot be shortened.
class Scan {
 public:
  Scan(const Search& search, std::span<const Index> rows, std::span<const Index> queries,
       const double* centre)
      : k_(search.k),
        capacity_(2 * k_ + 32),
        rows_(rows),
        queries_(queries),
        screen_(search.x, search.at, queries, centre),
        limits_(screen_.panels() * kPanel, kClosed),
        lengths_(queries.size(), 0),
        measured_(queries.size(), 0),
        listed_scores_(queries.size() * capacity_),
        listed_rows_(queries.size() * capacity_) {
    nearest_.reserve(queries.size());
    for (Index q = 0; q < std::ssize(queries); ++q) {
      nearest_.emplace_back(search, queries[q]);
      if (screen_.has_bounds(q)) limits_[q] = kInfinity, ++open_;
    }
  }

  // Writes the results, and returns the queries that were postponed because they need a nearer
  // centre.
  std::vector<Index> finish() {
    // Tiles come in a scattered order. On sorted rows, every tile could otherwise replace the
    // nearest found so far.
    const Index tiles = ceil_div(rows_.size(), kTile), step = scattering_step(tiles);
    for (Index i = 0, tile = 0; i < tiles && open_; ++i, tile = (tile + step) % tiles) {
      const auto rest = rows_.subspan(tile * kTile);
      visit(rest.first(lesser<Index>(kTile, rest.size())));
    }
    std::vector<Index> put_off;
    for (Index q = 0; q < std::ssize(queries_); ++q) {
      checkpoint();
      if (limits_[q] == kClosed) {
        put_off.push_back(queries_[q]);
        continue;
      }
      if (lengths_[q] > k_) shorten(q);
      measure(q);
      nearest_[q].write();
    }
    return put_off;
  }

 private:
  static constexpr float kClosed = -kInfinity;

  void visit(std::span<const Index> tile) {
    checkpoint();
    screen_.load_tile(tile);
    visited_ += tile.size();
    std::uint16_t places[kTile * kPanel];
    for (Index panel = 0; panel < screen_.panels(); ++panel) {
      const float* scores = screen_.score(panel);
      const int found =
          PYSMOOTH_DISPATCH(find_low_scores)(scores, tile.size(), &limits_[panel * kPanel], places);
      for (int i = 0; i < found; ++i) {
        const Index q = panel * kPanel + places[i] % kPanel, slot = q * capacity_ + lengths_[q];
        listed_scores_[slot] = scores[places[i]];
        listed_rows_[slot] = tile[places[i] / kPanel];
        // The limit may have fallen since the tile was scored.
        lengths_[q] += scores[places[i]] < limits_[q];
        if (lengths_[q] == capacity_) make_room(q);
      }
    }
  }

  void make_room(Index q) {
    shorten(q);
    if (lengths_[q] <= (k_ + capacity_) / 2) return;
    measure(q);
    // The first query always stays, so that every scan finishes at least one.
    if (q > 0 && needs_nearer_centre(q)) limits_[q] = kClosed, --open_;
  }

  // A query in a tight cluster far from the centre must measure its whole cluster. Let f be the
  // cluster's share of the rows, and take one query's cost in a scan as the unit. Measuring costs
  // about 30 f for each of the cluster's f * queries, and a separate scan for them about 80 in all
  // (row F4 of the benchmark).
  bool needs_nearer_centre(Index q) const {
    const double share = static_cast<double>(measured_[q]) / visited_;
    const double kth = nearest_[q].kth_squared_distance() * screen_.squared_scale();
    const bool sure = measured_[q] > std::ssize(rows_) / 256 + capacity_ + kTile;
    const bool true_ties = screen_.slack(q) <= 0.02 * kth;
    return sure && !true_ties && 30 * share * share * queries_.size() > 80;
  }

  void shorten(Index q) {
    float* scores = &listed_scores_[q * capacity_];
    Index* rows = &listed_rows_[q * capacity_];
    const Index length = lengths_[q];
    tighten(q, screen_.farthest(q, PYSMOOTH_DISPATCH(bound_kth_score)(scores, length, k_)));
    const float limit = limits_[q];
    Index kept = 0;
    for (Index i = 0; i < length; ++i) {
      const float score = scores[i];
      scores[kept] = score, rows[kept] = rows[i];
      kept += score < limit;
    }
    lengths_[q] = kept;
  }

  void measure(Index q) {
    nearest_[q].measure({&listed_rows_[q * capacity_], static_cast<std::size_t>(lengths_[q])});
    measured_[q] += std::exchange(lengths_[q], 0);
    tighten(q, nearest_[q].kth_squared_distance() * screen_.squared_scale());
  }

  void tighten(Index q, double squared_distance) {
    limits_[q] = lesser(limits_[q], screen_.limit(q, squared_distance));
  }

  const Index k_, capacity_;
  const std::span<const Index> rows_, queries_;
  Screen screen_;
  Buffer<float> limits_;
  Buffer<Index> lengths_, measured_;
  Buffer<float> listed_scores_;
  Buffer<Index> listed_rows_;
  std::vector<Nearest> nearest_;
  Index open_ = 0, visited_ = 0;
};

// Removes from `queries` the first, and those much nearer to it than `centre` is, and returns them.
std::vector<Index> take_cluster(const WideRows& at, const double* centre,
                                std::vector<Index>& queries) {
  const auto measure = PYSMOOTH_DISPATCH(squared_distances_to_rows);
  double to_centre;
  measure(centre, at, queries.data(), 1, &to_centre);
  std::vector<double> to_first(queries.size());
  measure(at[queries[0]], at, queries.data(), queries.size(), to_first.data());
  std::vector<Index> cluster, rest;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    (to_first[i] <= to_centre / 256 ? cluster : rest).push_back(queries[i]);
  }
  queries = std::move(rest);
  return cluster;
}

void search_group(const Search& search, std::span<const Index> rows, std::vector<Index> group) {
  if (std::ssize(group) <= kDirectQueries) return search_directly(search, group, rows);
  const std::vector<double> first_centre = median_centre(search.at, group);
  std::vector<std::pair<std::vector<Index>, const double*>> pending;
  pending.emplace_back(std::move(group), first_centre.data());
  while (!pending.empty()) {
    const auto [queries, centre] = std::move(pending.back());
    pending.pop_back();
    if (std::ssize(queries) <= kDirectQueries || search.x.dim > Screen::kMostColumns) {
      search_directly(search, queries, rows);
      continue;
    }
    for (auto put_off = Scan(search, rows, queries, centre).finish(); !put_off.empty();) {
      const double* next_centre = search.at[put_off[0]];
      pending.emplace_back(take_cluster(search.at, centre, put_off), next_centre);
    }
  }
}

// No product bounds a Manhattan or Chebyshev distance tightly, so every pair is measured.
void search_all_pairs(const Search& search, std::span<const Index> rows) {
  const Index dim = search.x.dim, queries = search.at.count;
  const Index padded = ceil_div(queries, kPairQueries) * kPairQueries;
  // Padding queries keep a limit of -1, which no distance meets.
  const Buffer<double> panels(padded * dim, 0), limits(padded, -1), room(kPairRows * dim);
  std::vector<Nearest> nearest;
  for (Index q = 0; q < queries; ++q) {
    nearest.emplace_back(search, q), limits[q] = kInfinity;
    double* const packed = &panels[(q - q % kPairQueries) * dim + q % kPairQueries];
    for (Index j = 0; j < dim; ++j) packed[j * kPairQueries] = search.at[q][j];
  }
  // Tiles come in a scattered order, as in `search_directly`.
  const Index tiles = ceil_div(rows.size(), kPairRows), step = scattering_step(tiles);
  for (Index i = 0, tile = 0; i < tiles; ++i, tile = (tile + step) % tiles) {
    checkpoint();
    const auto rest = rows.subspan(tile * kPairRows);
    const int count = lesser<Index>(kPairRows, rest.size());
    const double* points[kPairRows];
    for (int r = 0; r < count; ++r)
      points[r] = PYSMOOTH_DISPATCH(read_row)(search.x, rest[r], &room[r * dim]);
    for (Index first = 0; first < padded; first += kPairQueries) {
      Pair pairs[kPairQueries * kPairRows];
      const int found = PYSMOOTH_DISPATCH(measure_pairs)(search.x.norm, &panels[first * dim],
                                                         &limits[first], points, count, dim, pairs);
      for (const Pair& pair : std::span(pairs, found)) {
        const Index q = first + pair.query;
        nearest[q].offer(pair.squared, rest[pair.row]);
        limits[q] = nearest[q].kth_squared_distance();
      }
    }
  }
  for (Nearest& one : nearest) checkpoint(), one.write();
}

// The queries [begin, end) as plain rows, which lie in `room` if the stored ones are not.
WideRows plain_queries(WideRows at, Norm norm, Index begin, Index end, Buffer<double>& room) {
  const Index count = end - begin, dim = at.dim;
  at.count = count, at.norm = norm;
  if (at.singles) {
    at.singles += begin * dim;
  } else {
    at.values += begin * dim;
  }
  if (at.plain()) return {at.values, count, dim};
  room = Buffer<double>(count * dim);
  const Buffer<UnitScale> units(count);
  at.units = units.data();
  for (Index q = 0; q < count; ++q) {
    if (norm == kCosine) units[q] = require_direction(PYSMOOTH_DISPATCH(unit_scale)(at, q));
    PYSMOOTH_DISPATCH(read_row)(at, q, &room[q * dim]);
  }
  return {room.data(), count, dim};
}

// Ties go to the lower row, so only the first k copies of a point can be anyone's neighbours.
std::vector<Index> eligible_rows(const Run& run, const Search& search) {
  std::vector<Index> rows(search.x.count);
  std::iota(rows.begin(), rows.end(), 0);
  if (search.at.count > kDirectQueries) {
    const std::vector<Index> first = first_copies(run, search.x);
    std::vector<Index> copies(rows.size());
    Index kept = 0;
    for (Index row = 0; row < search.x.count; ++row) {
      if (++copies[first[row]] <= search.k) rows[kept++] = row;
    }
    rows.resize(kept);
  }
  return rows;
}

}  // namespace

void find_unit_scales(const Run& run, const WideRows& x, UnitScale* units) {
  parallel_ranges(run, x.count, ceil_div(1 << 18, x.dim), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row)
      units[row] = require_direction(PYSMOOTH_DISPATCH(unit_scale)(x, row));
  });
}

void wide_nearest(const Run& run, const WideRows& x, const WideRows& at, Index k, double* distances,
                  Index* indices) {
  const Search search{x, at, k, distances, indices};
  const std::vector<Index> rows = eligible_rows(run, search);
  const Index size = screen_group_size(at.count, x.dim, run.workers);
  parallel_ranges(run, at.count, size, [&](Index begin, Index end) {
    Buffer<double> room;
    const Search some{x, plain_queries(at, x.norm, begin, end, room), k, distances + begin * k,
                      indices + begin * k};
    if ((x.norm == kManhattan || x.norm == kChebyshev) && end - begin > kDirectQueries)
      return search_all_pairs(some, rows);
    std::vector<Index> group(end - begin);
    std::iota(group.begin(), group.end(), 0);
    search_group(some, rows, std::move(group));
  });
}

void nearest_candidates(const Run& run, const WideRows& x, const WideRows& at,
                        const Index* candidates, Index width, Index k, double* distances,
                        Index* indices) {
  parallel_for(run, at.count, [&](Index query) {
    Buffer<double> room;
    const Search search{x, plain_queries(at, x.norm, query, query + 1, room), k,
                        distances + query * k, indices + query * k};
    Nearest nearest(search, 0);
    nearest.measure({candidates + query * width, static_cast<std::size_t>(width)});
    nearest.write();
  });
}

}  // namespace pysmooth
