// Chooses, cell by cell, where the series and the tilted series pay, and runs them.
#include "sums/series/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "sums/caches.hpp"
#include "sums/series/errands.hpp"
#include "sums/series/expansion.hpp"
#include "sums/series/outskirts.hpp"
#include "sums/series/tilt_groups.hpp"
#include "sums/series/transfer_plan.hpp"

namespace pysmooth {
namespace {

// Costs in vector multiply-adds; bench/calibrate.py measures them and checks the choice. Near the
// cross-over both routes cost alike, so being off by a factor of three changes little.
constexpr double kCostOfTile = 900, kCostOfTranslation = 30;
// The costs of a retry on a finer lattice: for its tables, and for each point.
constexpr double kCostOfLattice = 2e6, kCostOfPoint = 150;
// The cost of tilting and expanding one value of a point.
constexpr double kCostOfTilting = 60;
// A query that the series has refused costs the tree this many times as much as an ordinary one,
// because it often needs the careful route too.
constexpr double kCostOfDoubt = 4;
// The cells of the first retry are narrower than those of the first lattice by this factor, which
// leaves only rounding errors. Those of later retries are narrower by at most kMostFineness.
constexpr double kFirstFineness = 1.4, kMostFineness = 16;
// With this many points in the average cell, most of a lattice's cost is its pass over the points.
// The first retry then has cells that are half as wide again.
constexpr Index kCrowdedCell = 2048;
// In bandwidths: a window whose centre of mass lies farther than this from its query is steep. It
// is seldom certified without a tilt.
constexpr double kSteepOffset = 2;
// Queries count as few if there are more than this many points for each query.
constexpr Index kPointsPerQueryIfFew = 16;
// Fewer cells of queries than this never repay a transfer grid.
constexpr Index kLeastTransferredCells = 8;
constexpr Index kLeastPoints = 128, kLeastRefused = 256;
constexpr Index kQueriesPerTask = 1 << 15, kSurveyedPerTask = 32;

// What one moment's translations cost. Moments share those along the first axes.
double cost_of_translations(const Job& job, double translations) {
  const double tensor = Index{1} << 4 * job.dim;
  return translations * (2 * tensor + kCostOfTranslation) /
         (1 + (job.moment_count > 2) * (job.dim - 1) / 3.0);
}

// Compares a query cell's cost by the series with its cost by the tree.
class Choice {
 public:
  Choice(const Job& job, const Expansion& expansion, const Cells& queries)
      : job_(job), expansion_(expansion), lattice_(expansion.lattice) {
    for (int j = 0; j < lattice_.dim; ++j) region_size_ *= lattice_.reach[j];
    for (Index cell = 0; cell < queries.count(); ++cell) {
      const CellKey region = region_of(lattice_, queries.keys[cell]);
      const Index number = query_regions_.insert(region);
      if (number == std::ssize(regions_)) regions_.push_back(look_around(region));
      ++regions_[number].query_cells;
    }
  }

  // Whether the cell lies far enough from the lattice's ends for the series to serve it.
  bool is_inside(CellKey key) const {
    for (int j = 0; j < lattice_.dim; ++j) {
      const Index position = lattice_.position(key, j), margin = 2 * lattice_.reach[j];
      if (position < margin || position >= (Index{1} << lattice_.bits()) - margin) return false;
    }
    return true;
  }

  // The tree is taken to cost `doubt` times as much as usual.
  bool prefers_series(CellKey key, Index queries, double doubt = 1) const {
    if (!is_inside(key)) return false;
    // Condensed points are unsorted, and no saving on a few queries would repay the tree's sort.
    if (forces_series(job_) || lattice_.condensed > 0) return true;
    const Region& region = region_at(key);
    return cost_by_translating(region, queries) < cost_by_tree(region, queries) * doubt;
  }

  double cost_by_tree(CellKey key, Index queries) const {
    return cost_by_tree(region_at(key), queries);
  }

  // What a cell saves by reading a transfer grid that exists already. It is 0 unless the saving
  // repays the cell's share of the spreading around it.
  double saving_by_grid(CellKey key, Index queries, const TransferCosts& costs) const {
    const Region& region = region_at(key);
    const double saving =
        std::min(cost_by_translating(region, queries), cost_by_tree(region, queries)) -
        costs.of_reading(loneliness(region)) - cost_of_evaluating(queries);
    const double spreading = costs.of_spreading(region.cells / regions_around(), region_size_);
    return saving * region.query_cells > spreading ? saving : 0;
  }

 private:
  // A region that holds queries.
  struct Region {
    // The points and the occupied cells in this region and in those that touch it.
    double points = 0, cells = 0;
    double query_cells = 0;
  };

  int regions_around() const { return lattice_.dim == 1 ? 3 : lattice_.dim == 2 ? 9 : 27; }
  const Region& region_at(CellKey key) const {
    return regions_[query_regions_.find(region_of(lattice_, key))];
  }
  // The number of cells for each that holds queries.
  double loneliness(const Region& region) const { return region_size_ / region.query_cells; }

  Region look_around(CellKey key) const {
    Region region;
    for (int around = 0; around < regions_around(); ++around) {
      CellKey other = key;
      for (int j = 0, rest = around; j < lattice_.dim; ++j, rest /= 3)
        other += (rest % 3 - 1) * lattice_.stride(j);
      if (const Index found = expansion_.regions.find(other); found >= 0) {
        region.points += expansion_.region_points[found];
        region.cells += expansion_.region_cells[found];
      }
    }
    return region;
  }

  double cost_of_evaluating(Index queries) const {
    return 1.0 * job_.moment_count * ceil_div(queries, kFan) * expansion_.tensor_size();
  }

  double cost_by_translating(const Region& region, Index queries) const {
    // Neighbouring query cells share all but the last axis's translations.
    const double line = 2 * lattice_.reach[0] + 1;
    double translations = 0, sharers = 1;
    for (int j = 0; j < lattice_.dim; ++j, sharers *= line)
      translations += std::min(region.cells, line * std::min(sharers, loneliness(region)));
    return job_.moment_count * cost_of_translations(job_, translations) +
           cost_of_evaluating(queries);
  }

  double cost_by_tree(const Region& region, Index queries) const {
    const int dim = lattice_.dim;
    const double ball_share = dim == 1 ? 0.6 : dim == 2 ? 0.35 : 0.17;
    return std::max(queries / 8.0, 0.5) *
           (kCostOfTile * dim + ball_share * region.points * (kCostOfPair + job_.moment_count));
  }

  const Job& job_;
  const Expansion& expansion_;
  const Lattice& lattice_;
  double region_size_ = 1;
  HashTable query_regions_;
  std::vector<Region> regions_;
};

// Whether the series would take any of the queries. It needs only the counts of the binned points.
bool suits_any_query(const Job& job, const Expansion& binned, const Run& run) {
  if (!binned.usable) return false;
  const Cells cells = bin_queries(binned.lattice, job.windows, run);
  const Choice choice(job, binned, cells);
  for (Index cell = 0; cell < cells.count(); ++cell) {
    if (choice.prefers_series(cells.keys[cell], cells.starts[cell + 1] - cells.starts[cell]))
      return true;
  }
  return false;
}

// The queries that a lattice could not certify.
struct Refused {
  bool repays_a_lattice(const Job& job) const {
    const Index size = job.sample.space.size;
    return count >= kLeastRefused + size / 64 ||
           kCostOfDoubt * cost_by_tree > kCostOfLattice + kCostOfPoint * size;
  }

  Index count = 0;
  double cost_by_tree = 0;
};

// The queries on one lattice, and what has become of them.
class LatticePass {
 public:
  LatticePass(const Job& job, const Expansion& expansion, const Run& run)
      : job_(job),
        expansion_(expansion),
        lattice_(expansion.lattice),
        run_(run),
        own_(asks_at_own_points(job.windows) && lattice_.condensed == 0 &&
             expansion.cells.offsets.size() > 0),
        binned_(own_ ? Cells() : bin_queries(lattice_, job.windows, run)),
        queries_(own_ ? expansion.cells : binned_),
        choice_(job, expansion, queries_),
        rows_(job.windows.count()),
        transferred_(queries_.count()) {}

  // Sums the cells for which a transfer grid is cheapest. Returns false if no grid pays.
  bool sum_through_grid() {
    if (queries_.count() < kLeastTransferredCells || !suits_transfer(lattice_, job_.top_degree))
      return false;
    const TransferCosts costs(job_, lattice_);
    std::vector<CellKey> cells;
    double savings = 0;
    for (Index cell = 0; cell < queries_.count(); ++cell) {
      const CellKey key = queries_.keys[cell];
      if (!choice_.is_inside(key)) continue;
      const double saving =
          forces_series(job_) ? kInfinity : choice_.saving_by_grid(key, size_of(key), costs);
      if (saving > 0) cells.push_back(key), savings += saving;
    }
    const std::unique_ptr<TransferGrid> grid =
        make_transfer_grid(job_, expansion_, cells, savings, run_);
    if (!grid) return false;
    for (const CellKey key : cells) transferred_[queries_.table.find(key)] = true;
    sum(expansion_, nullptr, cells, grid.get());
    return true;
  }

  // Of the cells that remain, returns those for which the series is cheapest, and leaves the others
  // over.
  std::vector<CellKey> choose(double doubt) {
    std::vector<CellKey> chosen;
    for (Index cell = 0; cell < queries_.count(); ++cell) {
      if (transferred_[cell]) continue;
      const CellKey key = queries_.keys[cell];
      const Index size = queries_.starts[cell + 1] - queries_.starts[cell];
      choice_.prefers_series(key, size, doubt) ? chosen.push_back(key) : leave_over(key);
    }
    return chosen;
  }

  // Sums the cells from the expansion's own coefficients.
  void sum_untilted(const std::vector<CellKey>& cells) {
    if (!lattice_.for_uneven_values) return sum(expansion_, nullptr, cells);
    const Survey survey(job_, expansion_);
    std::vector<CellKey> mild, steep;
    for (const auto& [key, centre] : find_centres(survey, cells))
      (std::hypot(centre[0], centre[1]) > kSteepOffset ? steep : mild).push_back(key);
    // Steep windows are tried only if they are too few to get a retry.
    const bool retried = job_.route != kSeries && as_refused(steep).repays_a_lattice(job_);
    for (const CellKey key : steep) retried ? refuse(key) : mild.push_back(key);
    sum_surveyed(survey, expansion_, {}, mild);
  }

  // Sums the cells in groups, each from its own expansion of the tilted points.
  void sum_tilted(const std::vector<CellKey>& cells) {
    const Survey survey(job_, expansion_);
    std::vector<CentredCell> centred = find_centres(survey, cells);
    std::vector<TiltGroup> groups;
    interruptibly([&] { groups = group_by_tilt(lattice_, std::move(centred)); });
    Expansion tilted;
    tilted.lattice = lattice_, tilted.giants = Giants(job_.sample);
    PYSMOOTH_DISPATCH(tabulate)(job_, lattice_, tilted.translations);
    for (const TiltGroup& group : groups) {
      std::vector<Index> sources;
      interruptibly([&] { sources = survey.in_reach(group.cells, group.tilt); });
      if (!forces_series(job_) && !repays_tilting(group, sources)) {
        for (const CellKey key : group.cells) leave_over(key);
        continue;
      }
      tilted.cells = Cells();
      tilted.cells =
          tilt_cells(lattice_, group.tilt, job_.columns, expansion_.cells, sources, run_);
      expand_cells(job_, tilted, run_);
      sum_surveyed(survey, tilted, group.tilt, group.cells);
    }
  }

  // Ends the pass, and credits the route with the queries that are not left over.
  Leftovers finish(Route route) {
    std::sort(unanswered_.begin(), unanswered_.end(),
              [](const Errand& a, const Errand& b) { return a.begin < b.begin; });
    Leftovers left{std::move(rows_)};
    for (const Errand& errand : unanswered_) {
      for (Index i = 0; i < errand.left_over; ++i)
        left.rows[left.count++] = left.rows[errand.begin + i];
    }
    count_served(route, job_.windows.count() - left.count);
    return left;
  }

  Refused refused;

 private:
  template <class Body>
  void interruptibly(const Body& body) const {
    parallel_for(run_.serial(), 1, [&](Index) { body(); });
  }

  Index size_of(CellKey key) const {
    const Index cell = queries_.table.find(key);
    return queries_.starts[cell + 1] - queries_.starts[cell];
  }

  void tally(CellKey key, Index count, Refused& total) const {
    total.count += count, total.cost_by_tree += choice_.cost_by_tree(key, count);
  }

  Refused as_refused(const std::vector<CellKey>& cells) const {
    Refused total;
    for (const CellKey key : cells) tally(key, size_of(key), total);
    return total;
  }

  void leave_over(CellKey key) {
    const Index begin = queries_.starts[queries_.table.find(key)], size = size_of(key);
    std::copy_n(&queries_.rows[begin], size, &rows_[begin]);
    unanswered_.push_back({key, begin, begin + size, size});
  }

  void refuse(CellKey key) { leave_over(key), tally(key, size_of(key), refused); }

  // Leaves over the cells that have no centre of mass.
  std::vector<CentredCell> find_centres(const Survey& survey, const std::vector<CellKey>& cells) {
    std::vector<std::optional<Survey::Offset>> centres(cells.size());
    parallel_ranges(run_, std::ssize(cells), kSurveyedPerTask, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) centres[i] = survey.centre_of_mass(cells[i]);
    });
    std::vector<CentredCell> centred;
    for (std::size_t i = 0; i < cells.size(); ++i)
      centres[i] ? centred.push_back({cells[i], *centres[i]}) : leave_over(cells[i]);
    return centred;
  }

  bool repays_tilting(const TiltGroup& group, const std::vector<Index>& sources) const {
    const Buffer<Index>& starts = expansion_.cells.starts;
    double points = 0;
    for (const Index cell : sources) points += starts[cell + 1] - starts[cell];
    // Groups share no translations. On two axes, the cells between the two steps number about the
    // geometric mean of the sources and the query cells, whether those lie together or apart.
    const double cells = group.cells.size();
    const double between = job_.dim > 1 ? std::sqrt(cells * sources.size()) : 0;
    const double translations = (2 * lattice_.reach[0] + 1) * (between + cells);
    return as_refused(group.cells).cost_by_tree >
           kCostOfTilting * points * job_.columns +
               job_.moment_count * cost_of_translations(job_, translations);
  }

  void sum_surveyed(const Survey& survey, const Expansion& expansion, Tilt tilt,
                    const std::vector<CellKey>& cells) {
    surroundings_.grow(queries_.count() * job_.columns);
    parallel_ranges(run_, std::ssize(cells), kSurveyedPerTask, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        survey.find_surroundings(cells[i], tilt,
                                 &surroundings_[queries_.table.find(cells[i]) * job_.columns]);
      }
    });
    tilt.surroundings = surroundings_.data();
    sum(expansion, &tilt, cells);
  }

  // Sorts the errands, and returns the first of each task and then their number. Cells that share
  // translations go to one task, in the order that reuses them.
  std::vector<Index> divide_into_tasks(std::vector<Errand>& errands) const {
    const auto sheet = [&](const Errand& errand) {
      if (job_.dim == 1) return std::pair<Index, Index>(0, 0);
      return std::pair(lattice_.position(errand.key, job_.dim - 1) / column_height(job_.dim),
                       lattice_.position(errand.key, 0));
    };
    std::sort(errands.begin(), errands.end(), [&](const Errand& a, const Errand& b) {
      return std::tuple(sheet(a), a.key, a.begin) < std::tuple(sheet(b), b.key, b.begin);
    });
    std::vector<Index> starts;
    for (Index i = 0, load = 0; i < std::ssize(errands); ++i) {
      if (i == 0 || sheet(errands[i]) != sheet(errands[i - 1]) ||
          load >= kQueriesPerTask << 2 * (job_.dim - 1)) {
        starts.push_back(i), load = 0;
      }
      load += errands[i].end - errands[i].begin;
    }
    starts.push_back(errands.size());
    return starts;
  }

  void sum(const Expansion& expansion, const Tilt* tilt, const std::vector<CellKey>& cells,
           const TransferGrid* grid = nullptr) {
    std::vector<Errand> errands;
    for (const CellKey key : cells)
      append_errands(queries_, queries_.table.find(key), kQueriesPerTask, errands);
    const std::vector<Index> starts = divide_into_tasks(errands);
    parallel_for(run_, starts.size() - 1, [&](Index task) {
      PYSMOOTH_DISPATCH(sum_errands)(job_, expansion, tilt, grid, queries_, &errands[starts[task]],
                                     starts[task + 1] - starts[task], rows_.data());
    });
    for (const Errand& errand : errands) {
      if (errand.left_over > 0)
        unanswered_.push_back(errand), tally(errand.key, errand.left_over, refused);
    }
  }

  const Job& job_;
  const Expansion& expansion_;
  const Lattice& lattice_;
  const Run& run_;
  // Whether the queries are the expansion's own points, which are binned already.
  const bool own_;
  const Cells binned_;
  const Cells& queries_;
  const Choice choice_;
  // The rows that an errand leaves over start at rows_[errand.begin].
  Buffer<Row> rows_;
  // By query cell: whether it was summed through a transfer grid.
  std::vector<bool> transferred_;
  std::vector<Errand> unanswered_;
  Buffer<Surroundings> surroundings_;
};

// The first attempt of `sum_by_series`. Returns the expansion, or null if it took no query.
std::shared_ptr<const Expansion> sum_on_lattice(const Job& job, bool wrap, const Run& run,
                                                Leftovers& left, Refused& refused) {
  const Windows& windows = job.windows;
  const std::pair key(windows.squared_radius, 4 * job.top_degree + 2 * wrap + forces_series(job));
  const auto find = [&](Contents contents) {
    const auto make = [&] { return expand(job, 1, wrap, contents, run); };
    const Sample::Caches& caches = *job.sample.caches;
    if (windows.once) return make();
    return (contents == Contents::kCounts ? caches.binned : caches.expansions[job.top_degree > 0])
        .get(key, make);
  };
  // On three axes the coefficients cost far more than the binning. A small set of queries seldom
  // uses them, so that is checked first.
  if (job.dim == 3 && windows.count() < job.sample.space.size / kPointsPerQueryIfFew &&
      !suits_any_query(job, *find(Contents::kCounts), run)) {
    return nullptr;
  }
  const auto expansion = find(Contents::kCoefficients);
  if (!expansion->usable) return nullptr;
  LatticePass pass(job, *expansion, run);
  const bool transferred = pass.sum_through_grid();
  const std::vector<CellKey> chosen = pass.choose(1);
  if (chosen.empty() && !transferred) return nullptr;
  pass.sum_untilted(chosen);
  left = pass.finish(kSeries), refused = pass.refused;
  return expansion;
}

// The tilted route, in cells that are narrower by `fineness`. Returns false if it took no query.
bool sum_on_tilted_lattice(const Job& job, double fineness, bool wrap, const Run& run,
                           Leftovers& left, Refused& refused) {
  const auto expansion = expand(job, fineness, wrap, Contents::kPoints, run);
  if (!expansion->usable) return false;
  LatticePass pass(job, *expansion, run);
  const std::vector<CellKey> chosen = pass.choose(kCostOfDoubt);
  if (chosen.empty()) return false;
  pass.sum_tilted(chosen);
  left = pass.finish(kTilted), refused = pass.refused;
  return true;
}

}  // namespace

double cost_of_dense_series(const Job& job, double side, Index queries) {
  // In bandwidths: about how far the series reaches.
  constexpr double kReach = 9;
  const double width = 2 * ideal_half_width(job.dim, job.top_degree);
  const double translations = job.dim * (2 * kReach / width + 1) * std::pow(side / width, job.dim);
  return job.moment_count * (kFan * cost_of_translations(job, translations) +
                             queries * std::pow(kGaussianOrder, job.dim));
}

bool sum_by_series(const Job& job, const Run& run, Leftovers& left, bool wrap) {
  const Windows& windows = job.windows;
  const Index size = job.sample.space.size;
  Refused refused;
  if (job.dim > kMostSeriesAxes || !windows.have_common_radius() ||
      !(windows.squared_radius > 1e-300 && windows.squared_radius < 1e300) ||
      !(forces_series(job) || (job.route == kCheapest && size >= kLeastPoints))) {
    return false;
  }
  const bool may_tilt = job.dim <= kMostTiltedAxes;
  if (job.route == kTilted)
    return may_tilt && sum_on_tilted_lattice(job, kFirstFineness, wrap, run, left, refused);
  const auto expansion = sum_on_lattice(job, wrap, run, left, refused);
  if (!expansion) return false;
  if (left.count > 0 && !wrap && suits_outskirts(job, *expansion)) {
    sum_on_outskirts(job, *expansion, left, run);
    if (left.count < refused.count)
      refused = {left.count, refused.cost_by_tree * left.count / refused.count};
  }
  const bool crowded = size >= kCrowdedCell * expansion->cells.count();
  for (double fineness = kFirstFineness * (crowded ? 2 : 1);
       fineness <= kMostFineness && may_tilt && refused.repays_a_lattice(job); fineness *= 2) {
    const Windows rest = left.of(windows);
    const Index before = refused.count;
    if (!sum_on_tilted_lattice(Job(job.sample, rest, job.output), fineness, wrap, run, left,
                               refused))
      break;
    if (2 * refused.count > before) break;
  }
  return true;
}

}  // namespace pysmooth
