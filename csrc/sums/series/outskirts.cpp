#include "sums/series/outskirts.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "sums/series/errands.hpp"
#include "sums/tree_job.hpp"

namespace pysmooth {
namespace {

// A cell with fewer queries than this does not repay a list.
constexpr Index kFewestListQueries = 8;
// The tree is quicker than a list that starts from more points than this for each query.
constexpr Index kListedPerQuery = 128;
// Beyond this many points, the tree's proxies are quicker however many the queries are.
constexpr Index kMostListed = 4096;
// Sorting one point into a tree takes as long as comparing about twice this many pairs of cells.
constexpr Index kPairsPerPoint = 64;

// The most points that get a tree of their own. The tree of all points is kept for later calls and
// this one is not, so it may cost no more than the call's queries do anyway.
Index most_points(const Job& job) {
  const Index size = job.sample.space.size;
  return job.windows.once ? size / 2 : std::min(size / 2, 4 * job.windows.count());
}

// The outermost cells also hold whatever lies beyond them, so their positions bound nothing.
bool has_outermost(const Lattice& lattice, const Cells& cells) {
  const Index last = (Index{1} << lattice.bits()) - 1;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    for (int j = 0; j < lattice.dim; ++j) {
      const Index position = lattice.position(cells.keys[cell], j);
      if (position == 0 || position == last) return true;
    }
  }
  return false;
}

// Finds the source cells that matter to some cells of queries.
class Relevance {
 public:
  Relevance(const Expansion& expansion, int columns)
      : lattice_(expansion.lattice),
        cells_(expansion.cells),
        columns_(columns),
        padded_(ceil_div(cells_.count(), kFan) * kFan),
        positions_(lattice_.dim * padded_, 0),
        logs_(columns * padded_, -kInfinity) {
    for (Index cell = 0; cell < cells_.count(); ++cell) {
      for (int j = 0; j < lattice_.dim; ++j)
        positions_[j * padded_ + cell] = lattice_.position(cells_.keys[cell], j);
      for (int c = 0; c < columns; ++c)
        logs_[c * padded_ + cell] = std::log(expansion.magnitudes[cell * columns + c]);
    }
  }

  // The rows of the cells that matter to any of these query cells, or none if there are more than
  // `most`.
  std::vector<Row> points_for(std::span<const CellKey> keys, Index most, const Run& run) const {
    const Buffer<double> log_shares(padded_, -kInfinity);
    parallel_ranges(run.serial(), std::ssize(keys), 64, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) raise(keys[i], log_shares.data());
    });
    const double negligible = std::log(kNegligibleShare / cells_.count());
    std::vector<Row> points;
    for (Index cell = 0; cell < cells_.count(); ++cell) {
      if (log_shares[cell] < negligible) continue;
      const Index begin = cells_.starts[cell], end = cells_.starts[cell + 1];
      if (std::ssize(points) + end - begin > most) return {};
      points.insert(points.end(), cells_.rows.data() + begin, cells_.rows.data() + end);
    }
    return points;
  }

 private:
  void raise(CellKey key, double* log_shares) const {
    double position[kMostSeriesAxes];
    for (int j = 0; j < lattice_.dim; ++j) position[j] = lattice_.position(key, j);
    for (int c = 0; c < columns_; ++c) {
      PYSMOOTH_DISPATCH(raise_shares)(lattice_, {padded_, positions_.data(), &logs_[c * padded_]},
                                      position, log_shares);
    }
  }

  const Lattice& lattice_;
  const Cells& cells_;
  const int columns_;
  const Index padded_;
  const Buffer<double> positions_, logs_;
};

// Answers the query cells that repay a list of their own. Returns an errand for each cell.
std::vector<Errand> sum_from_lists(const Job& job, const Relevance& relevance, const Cells& queries,
                                   Row* left_over, const Run& run) {
  const bool forced = job.route == kSeries;
  std::vector<Errand> errands(queries.count());
  parallel_ranges(run, queries.count(), 16, [&](Index first, Index last) {
    for (Index cell = first; cell < last; ++cell) {
      const Index begin = queries.starts[cell], end = queries.starts[cell + 1], count = end - begin;
      Errand& errand = errands[cell] = {queries.keys[cell], begin, end, count};
      std::copy_n(&queries.rows[begin], count, left_over + begin);
      if (!forced && count < kFewestListQueries) continue;
      const Index most = forced ? kMostListed : std::min(kMostListed, kListedPerQuery * count);
      const std::vector<Row> points = relevance.points_for({&errand.key, 1}, most, Run());
      if (points.empty()) continue;
      errand.left_over = PYSMOOTH_DISPATCH(sum_from_list)(
          job, {points.data(), std::ssize(points)}, {&queries.rows[begin], count},
          left_over + begin);
    }
  });
  return errands;
}

}  // namespace

bool suits_outskirts(const Job& job, const Expansion& expansion) {
  // A slope can rest on points of any weight, and so can a sum that loses its largest term.
  const bool plain = job.output.kind == Output::kMoments && job.top_degree == 0 &&
                     !job.windows.leave_out && !job.windows.squared_radii;
  // Condensed cells do not list their rows, and giants are missing from the magnitudes.
  return plain && expansion.lattice.condensed == 0 && expansion.giants.blocks == 0;
}

void sum_on_outskirts(const Job& job, const Expansion& expansion, Leftovers& left, const Run& run) {
  const Cells& cells = expansion.cells;
  const Cells queries = bin_queries(expansion.lattice, left.of(job.windows), run);
  const bool forced = job.route == kSeries;
  const Index most = forced ? cells.points() : most_points(job);
  if (!forced && 1.0 * queries.count() * cells.count() * job.columns > kPairsPerPoint * most)
    return;
  if (has_outermost(expansion.lattice, cells) || has_outermost(expansion.lattice, queries)) return;

  const Relevance relevance(expansion, job.columns);
  const Buffer<Row> refused(left.count);
  const std::vector<Errand> errands = sum_from_lists(job, relevance, queries, refused.data(), run);
  left = gather_leftovers({}, errands, refused);
  count_served(kDirect, refused.size() - left.count);

  std::vector<CellKey> keys;
  for (const Errand& errand : errands) {
    if (errand.left_over > 0) keys.push_back(errand.key);
  }
  const std::vector<Row> points = relevance.points_for(keys, most, run);
  if (points.empty()) return;
  const Space space(job.sample.space, points.data(), std::ssize(points));
  const Sample sample(job.sample, space, points.data(), nullptr);
  Windows windows = left.of(job.windows);
  windows.queries.own = false;
  const QueryOrder order(space, windows.queries, run, windows.subset);
  sum_in_order(Job(sample, windows, job.output), order.tree(), run);
  left.count = 0;
}

}  // namespace pysmooth
