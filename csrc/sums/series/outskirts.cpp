#include "sums/series/outskirts.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "sums/series/errands.hpp"
#include "sums/tree_job.hpp"

namespace pysmooth {
namespace {

// The queries in a cube of this many cells a side share a list.
constexpr double kListSide = 2;
// Fewer queries than this do not repay a list.
constexpr Index kFewestListQueries = 8;
// More queries than this are divided among tasks.
constexpr Index kQueriesPerList = 1024;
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
  // `most`. The query cells may be those of a coarser lattice.
  std::vector<Row> points_for(const Lattice& lattice, std::span<const CellKey> keys, Index most,
                              const Run& run) const {
    const Buffer<double> log_shares(padded_, -kInfinity);
    parallel_ranges(run.serial(), std::ssize(keys), 64, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) raise(lattice, keys[i], log_shares.data());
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
  void raise(const Lattice& lattice, CellKey key, double* log_shares) const {
    const double side = lattice.width[0] / lattice_.width[0];
    double position[kMostSeriesAxes];
    for (int j = 0; j < lattice.dim; ++j)
      position[j] = side * (lattice.origin[j] + lattice.position(key, j)) - lattice_.origin[j];
    for (int c = 0; c < columns_; ++c) {
      PYSMOOTH_DISPATCH(raise_shares)(lattice_, {padded_, positions_.data(), &logs_[c * padded_]},
                                      position, side, log_shares);
    }
  }

  const Lattice& lattice_;
  const Cells& cells_;
  const int columns_;
  const Index padded_;
  const Buffer<double> positions_, logs_;
};

// Whether the cells' positions bound their queries, and comparing them all with the sources pays.
bool can_compare(const Job& job, const Expansion& expansion, const Cells& queries) {
  const double pairs = 1.0 * queries.count() * expansion.cells.count() * job.columns;
  return (job.route == kSeries || pairs <= kPairsPerPoint * most_points(job)) &&
         !has_outermost(expansion.lattice, queries);
}

// The lattice whose cells are kListSide times as wide, around the same middle.
Lattice coarsened(Lattice lattice) {
  const double middle = std::ldexp(1.0, lattice.bits() - 1);
  for (int j = 0; j < lattice.dim; ++j) {
    lattice.width[j] *= kListSide;
    lattice.origin[j] = std::round((lattice.origin[j] + middle) / kListSide) - middle;
  }
  return lattice;
}

void sum_from_lists(const Job& job, const Expansion& expansion, const Relevance& relevance,
                    Leftovers& left, const Run& run) {
  const Lattice lattice = coarsened(expansion.lattice);
  const Cells queries = bin_queries(lattice, left.of(job.windows), run);
  if (!can_compare(job, expansion, queries)) return;
  const bool forced = job.route == kSeries;
  const Buffer<Row> refused(left.count);
  std::vector<Errand> errands;
  for (Index cell = 0; cell < queries.count(); ++cell)
    append_errands(queries, cell, kQueriesPerList, errands);
  parallel_for(run, std::ssize(errands), [&](Index task) {
    Errand& errand = errands[task];
    const RowList some{&queries.rows[errand.begin], errand.end - errand.begin};
    std::copy_n(some.rows, errand.left_over = some.count, &refused[errand.begin]);
    if (!forced && some.count < kFewestListQueries) return;
    const Index most = forced ? kMostListed : std::min(kMostListed, kListedPerQuery * some.count);
    const std::vector<Row> points = relevance.points_for(lattice, {&errand.key, 1}, most, Run());
    if (points.empty()) return;
    errand.left_over = PYSMOOTH_DISPATCH(sum_from_list)(job, {points.data(), std::ssize(points)},
                                                        some, &refused[errand.begin]);
  });
  left = gather_leftovers({}, errands, refused);
  count_served(kDirect, refused.size() - left.count);
}

void sum_from_own_tree(const Job& job, const Expansion& expansion, const Relevance& relevance,
                       Leftovers& left, const Run& run) {
  Windows windows = left.of(job.windows);
  const Cells queries = bin_queries(expansion.lattice, windows, run);
  if (!can_compare(job, expansion, queries)) return;
  const Index most = job.route == kSeries ? job.sample.space.size : most_points(job);
  const std::span<const CellKey> keys(queries.keys.data(), queries.count());
  const std::vector<Row> points = relevance.points_for(expansion.lattice, keys, most, run);
  if (points.empty()) return;

  const Space space(job.sample.space, points.data(), std::ssize(points));
  const Sample sample(job.sample, space, points.data(), nullptr);
  windows.queries.own = false;
  const QueryOrder order(space, windows.queries, run, windows.subset);
  sum_in_order(Job(sample, windows, job.output), order.tree(), run);
  left.count = 0;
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
  // One query cell must repay the pass over the source cells.
  if (job.route != kSeries && expansion.cells.count() > kPairsPerPoint * most_points(job)) return;
  if (has_outermost(expansion.lattice, expansion.cells)) return;
  const Relevance relevance(expansion, job.columns);
  sum_from_lists(job, expansion, relevance, left, run);
  if (left.count > 0) sum_from_own_tree(job, expansion, relevance, left, run);
}

}  // namespace pysmooth
