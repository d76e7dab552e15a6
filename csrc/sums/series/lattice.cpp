// Lays out the series route and chooses, cell by cell, where it pays.
#include "sums/series/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

#include "sums/caches.hpp"
#include "sums/series/binning.hpp"
#include "sums/series/outskirts.hpp"

namespace pysmooth {
namespace {

// Costs in vector multiply-adds; bench/calibrate.py measures them and checks the choice. Near the
// cross-over both routes cost alike, so being off by a factor of three changes little.
constexpr double kCostOfTile = 900, kCostOfTranslation = 30;
// The costs of a retry on a finer lattice: for its tables, and for each point.
constexpr double kCostOfLattice = 2e6, kCostOfPoint = 150;
// A query that the series has refused costs the tree this many times as much as an ordinary one,
// because it often needs the careful route too.
constexpr double kCostOfDoubt = 4;
// The cells of a retry are narrower than those of the first lattice by at most this factor.
constexpr double kMostFineness = 16;
// With this many points in the average cell, most of a lattice's cost is its pass over the points.
// The first retry then has cells that are four times narrower, instead of two.
constexpr Index kCrowdedCell = 512;
// Queries count as few if there are more than this many points for each query.
constexpr Index kPointsPerQueryIfFew = 16;
// With fewer points than this in the average cell, the tree is cheaper everywhere.
constexpr Index kLeastOccupancy = 4;
constexpr Index kLeastPoints = 128, kLeastRefused = 256;
constexpr Index kQueriesPerTask = 1 << 15, kMostCellsInTurn = 1024;
// All the points beyond the reach together weigh less than exp(-kLogTail) times one point at the
// query.
constexpr double kLogTail = 25;
// This is added to kLogTail in a retry, whose sums may be dominated by heavy cells far away.
constexpr double kLogTailOfDistantCells = 20;

// In bandwidths. Wider cells are cheaper, and higher moments need narrower ones to be certified.
double ideal_half_width(int dim, int degree) {
  const double widest = degree == 0 ? 0.72 : degree <= 2 ? 0.6 : degree <= 4 ? 0.5 : 0.4;
  return dim == 1 ? widest * 0.8 : widest;
}

// Puts the median point in the middle of an axis's range. Returns false if that lies `farthest`
// cells from zero, or more.
bool set_origin(const Space& space, int axis, double farthest, Lattice& lattice) {
  double some[15];
  for (Index i = 0; i < 15; ++i) some[i] = space.x[i * space.size / 15 * space.dim + axis];
  std::nth_element(some, some + 7, some + 15);
  const double middle = std::round(some[7] / lattice.width[axis]);
  lattice.origin[axis] = middle - std::ldexp(1.0, lattice.bits() - 1);
  return std::abs(middle) < farthest;
}

// What one moment's translations cost. Moments share those along the first axes.
double cost_of_translations(const Job& job, double translations) {
  const double tensor = Index{1} << 4 * job.dim;
  return translations * (2 * tensor + kCostOfTranslation) /
         (1 + (job.moment_count > 2) * (job.dim - 1) / 3.0);
}

// Sets `condensed` to the width of condensed cells, or to 0 if the points are taken as they are.
bool lay_out(const Job& job, double fineness, bool wrap, bool may_condense, Lattice& lattice,
             double& condensed) {
  const Space& space = job.sample.space;
  const double deviation = std::sqrt(job.windows.squared_radius);
  lattice.for_distant_cells = fineness > 1;
  const double log_tail = kLogTail + (lattice.for_distant_cells ? kLogTailOfDistantCells : 0);
  const double cutoff = std::sqrt(2 * (std::log(space.size) + log_tail + 1.5 * job.top_degree));
  lattice.dim = job.dim;
  for (int j = 0; j < job.dim; ++j) {
    const double bandwidth = deviation / job.scale[j];
    if (!(bandwidth > 1e-290 && bandwidth < 1e290)) return false;
    int exponent;
    const double fraction =
        std::frexp(2 * ideal_half_width(job.dim, job.top_degree) * bandwidth / fineness, &exponent);
    lattice.width[j] = std::ldexp(std::floor(fraction * 32), exponent - 5);
    condensed =
        may_condense ? Condensed::width_for(space, bandwidth / fineness, job.windows.once) : 0;
    if (condensed > 0) {
      lattice.width[j] = std::floor(lattice.width[j] / condensed / 2) * condensed * 2;
      lattice.condensed = condensed / 2 / bandwidth;
    }
    if (wrap && space.periods[j] > 0) {
      const double cells = std::ceil(space.periods[j] / lattice.width[j]);
      if (!(cells >= 3 && cells <= kMostCellsInTurn)) return false;
      lattice.turn[j] = cells, lattice.width[j] = space.periods[j] / cells;
    }
    lattice.half_width[j] = lattice.width[j] / 2 / bandwidth;
    lattice.reach[j] = std::ceil(cutoff / (2 * lattice.half_width[j]));
    if (!set_origin(space, j, 0x1p46, lattice)) return false;
  }
  return true;
}

CellKey region_of(const Lattice& lattice, CellKey key) {
  CellKey region = 0;
  for (int j = 0; j < lattice.dim; ++j)
    region += lattice.position(key, j) / lattice.reach[j] * lattice.stride(j);
  return region;
}

// Whether the queries are all the points, so that both can share their cells.
bool asks_at_own_points(const Windows& windows) {
  return windows.queries.own && !windows.subset.rows;
}

// On several axes, expanding a point takes long enough to hide the wait for the next point's row.
// So the sort need not move points that have no values, unless they are also the queries. The
// coefficients have the same bits either way.
bool bin_sources(const Job& job, Index most_cells, Expansion& expansion, const Run& run) {
  const Space& space = job.sample.space;
  const bool plain =
      job.columns == job.sample.unit_columns() && !expansion.lattice.for_distant_cells;
  if (job.dim > 1 && plain && !asks_at_own_points(job.windows))
    return bin_rows(expansion.lattice, job.sample, most_cells, expansion.cells, run);
  return bin_points(expansion.lattice, space.x, space.size, &job.sample, most_cells,
                    expansion.cells, run);
}

// With `cells_only` it stops once it has what `Choice` needs.
std::shared_ptr<const Expansion> expand(const Job& job, double fineness, bool wrap, bool cells_only,
                                        const Run& run) {
  auto made = std::make_shared<Expansion>();
  Expansion& expansion = *made;
  const Space& space = job.sample.space;
  Cells& cells = expansion.cells;
  Index most_cells = space.size / kLeastOccupancy;
  // Expanding the points costs about what the tree does for half as many queries as there are
  // cells, or on a line for as many.
  if (job.windows.once) {
    const Index repaid = std::min(job.dim, 2) * job.windows.count();
    most_cells = std::min(most_cells, repaid + space.size / 512);
  }
  if (job.route == kSeries) most_cells = space.size;
  double width = 0;
  Buffer<double> true_magnitudes;
  expansion.giants = Giants(job.sample);
  const bool may_condense = job.dim == 1 && expansion.giants.blocks == 0;
  if (wrap && expansion.giants.blocks) return made;
  if (!lay_out(job, fineness, wrap, may_condense, expansion.lattice, width)) return made;
  if (width > 0) {
    const auto condensed = job.sample.caches->condensed.get(
        width, [&] { return std::make_shared<Condensed>(job.sample, width, run); });
    true_magnitudes = bin_condensed(expansion.lattice, *condensed, job.sample, cells);
    expansion.lattice.rounding = condensed->rounding;
  } else if (!bin_sources(job, most_cells, expansion, run)) {
    return std::make_shared<Expansion>();
  }
  expansion.giants.remove_from(cells);
  const Index count = cells.count(), columns = job.columns,
              size = expansion.tensor_size() * columns;
  const auto occupancy = [&](Index cell) { return cells.starts[cell + 1] - cells.starts[cell]; };
  const Index room = std::max<Index>(8 * space.size * columns, 1 << 24) / size;
  Index fewest = job.dim == 1 ? 1 : kLeastOccupancy;
  for (Index kept = count; kept > room;) {
    fewest *= 2, kept = 0;
    for (Index cell = 0; cell < count; ++cell) kept += occupancy(cell) >= fewest;
  }
  expansion.stored = Buffer<Index>(count);
  expansion.region_points = Buffer<double>(count, 0),
  expansion.region_cells = Buffer<double>(count, 0);
  Index stored = 0;
  for (Index cell = 0; cell < count; ++cell) {
    expansion.stored[cell] = occupancy(cell) >= fewest ? size * stored++ : -1;
    const Index region = expansion.regions.insert(region_of(expansion.lattice, cells.keys[cell]));
    expansion.region_points[region] += occupancy(cell), ++expansion.region_cells[region];
  }
  expansion.usable = true;
  if (cells_only) {
    cells = Cells();
    return made;
  }
  expansion.tensors = Buffer<double>(size * stored);
  expansion.magnitudes = Buffer<double>(count * columns);
  const Index piece = std::max<Index>(1, count * 2048 / space.size);
  parallel_ranges(run, count, piece, [&](Index begin, Index end) {
    for (Index cell = begin; cell < end; ++cell) {
      const Index place = expansion.stored[cell];
      PYSMOOTH_DISPATCH(expand_cell)(job.sample, expansion, cell,
                                     &expansion.magnitudes[cell * columns],
                                     place < 0 ? nullptr : &expansion.tensors[place]);
    }
  });
  if (width > 0) expansion.magnitudes.swap(true_magnitudes);
  expansion.total_magnitudes = Buffer<double>(columns, 0);
  for (Index i = 0; i < count * columns; ++i)
    expansion.total_magnitudes[i % columns] += expansion.magnitudes[i];
  PYSMOOTH_DISPATCH(tabulate)(job, expansion.lattice, expansion.translations);
  // A point may have several copies just beyond the reach.
  for (int j = 0; wrap && j < job.dim; ++j) expansion.translations.tail *= 4;
  return made;
}

// Compares a query cell's cost by the series with its cost by the tree.
class Choice {
 public:
  Choice(const Job& job, const Expansion& expansion, const Cells& queries)
      : job_(job),
        expansion_(expansion),
        lattice_(expansion.lattice),
        query_cells_(queries.count(), 0) {
    for (Index cell = 0; cell < queries.count(); ++cell) {
      ++query_cells_[query_regions_.insert(region_of(lattice_, queries.keys[cell]))];
    }
  }

  bool prefers_series(CellKey key, Index queries) const {
    const int dim = lattice_.dim;
    double region_size = 1;
    for (int j = 0; j < dim; ++j) {
      const Index position = lattice_.position(key, j), margin = 2 * lattice_.reach[j];
      if (position < margin || position >= (Index{1} << lattice_.bits()) - margin) return false;
      region_size *= lattice_.reach[j];
    }
    // Condensed points are unsorted, and no saving on a few queries would repay the tree's sort.
    if (job_.route == kSeries || lattice_.condensed > 0) return true;
    const CellKey region = region_of(lattice_, key);
    const double cells = total_around(region, expansion_.region_cells);
    // Neighbouring query cells share all but the last axis's translations.
    const double line = 2 * lattice_.reach[0] + 1;
    const double loneliness = region_size / query_cells_[query_regions_.find(region)];
    double translations = 0, sharers = 1;
    for (int j = 0; j < dim; ++j, sharers *= line) {
      translations += std::min(cells, line * std::min(sharers, loneliness));
    }
    const double tensor = expansion_.tensor_size(), moments = job_.moment_count;
    const double tiles = ceil_div(queries, kFan);
    const double series = moments * (cost_of_translations(job_, translations) + tiles * tensor);
    return series < cost_by_tree(key, queries) * (lattice_.for_distant_cells ? kCostOfDoubt : 1);
  }

  double cost_by_tree(CellKey key, Index queries) const {
    const int dim = lattice_.dim;
    const double points = total_around(region_of(lattice_, key), expansion_.region_points);
    const double ball_share = dim == 1 ? 0.6 : dim == 2 ? 0.35 : 0.17;
    return std::max(queries / 8.0, 0.5) *
           (kCostOfTile * dim + ball_share * points * (kCostOfPair + job_.moment_count));
  }

 private:
  // The total of `by_region` over a region and the regions that touch it.
  double total_around(CellKey region, const Buffer<double>& by_region) const {
    const int dim = lattice_.dim;
    double total = 0;
    for (int around = 0; around < (dim == 1 ? 3 : dim == 2 ? 9 : 27); ++around) {
      CellKey other = region;
      for (int j = 0, rest = around; j < dim; ++j, rest /= 3)
        other += (rest % 3 - 1) * lattice_.stride(j);
      if (const Index found = expansion_.regions.find(other); found >= 0) total += by_region[found];
    }
    return total;
  }

  const Job& job_;
  const Expansion& expansion_;
  const Lattice& lattice_;
  HashTable query_regions_;
  Buffer<double> query_cells_;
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

// The queries that a lattice tried and could not certify.
struct Refused {
  Index count = 0;
  double cost_by_tree = 0;
};

// As `sum_by_series`, in cells that are narrower by `fineness`. Returns the expansion, or null if
// it answered none.
std::shared_ptr<const Expansion> sum_on_lattice(const Job& job, double fineness, bool wrap,
                                                const Run& run, Leftovers& left, Refused& refused) {
  const Windows& windows = job.windows;
  const std::pair key(windows.squared_radius,
                      4 * job.top_degree + 2 * wrap + (job.route == kSeries));
  const auto find = [&](bool cells_only) {
    const auto make = [&] { return expand(job, fineness, wrap, cells_only, run); };
    const Sample::Caches& caches = *job.sample.caches;
    if (windows.once || fineness > 1) return make();
    return (cells_only ? caches.binned : caches.expansions[job.top_degree > 0]).get(key, make);
  };
  // On three axes the coefficients cost far more than the binning. A small set of queries seldom
  // uses them, so that is checked first.
  if (job.dim == 3 && windows.count() < job.sample.space.size / kPointsPerQueryIfFew &&
      !suits_any_query(job, *find(true), run)) {
    return nullptr;
  }
  const auto expansion = find(false);
  if (!expansion->usable) return nullptr;
  const Lattice& lattice = expansion->lattice;
  const Index count = windows.count();
  const bool own =
      asks_at_own_points(windows) && lattice.condensed == 0 && expansion->cells.offsets.size() > 0;
  const Cells binned = own ? Cells() : bin_queries(lattice, windows, run);
  const Cells& cells = own ? expansion->cells : binned;

  left.rows = Buffer<Row>(count);
  const Choice choice(job, *expansion, cells);
  std::vector<Errand> errands, passed;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    const Index begin = cells.starts[cell], end = cells.starts[cell + 1];
    if (!choice.prefers_series(cells.keys[cell], end - begin)) {
      std::copy(&cells.rows[begin], &cells.rows[end], &left.rows[begin]);
      passed.push_back({cells.keys[cell], begin, end, end - begin});
      continue;
    }
    for (Index first = begin; first < end; first += kQueriesPerTask) {
      errands.push_back({cells.keys[cell], first, std::min(end, first + kQueriesPerTask), 0});
    }
  }
  if (errands.empty()) return nullptr;

  // Cells that share translations go to one task, in the order that reuses them.
  const auto sheet = [&](const Errand& errand) {
    if (job.dim == 1) return std::pair<Index, Index>(0, 0);
    return std::pair(lattice.position(errand.key, job.dim - 1) / column_height(job.dim),
                     lattice.position(errand.key, 0));
  };
  std::sort(errands.begin(), errands.end(), [&](const Errand& a, const Errand& b) {
    return std::tuple(sheet(a), a.key, a.begin) < std::tuple(sheet(b), b.key, b.begin);
  });
  std::vector<Index> starts;
  for (Index i = 0, load = 0; i < std::ssize(errands); ++i) {
    if (i == 0 || sheet(errands[i]) != sheet(errands[i - 1]) ||
        load >= kQueriesPerTask << 2 * (job.dim - 1)) {
      starts.push_back(i), load = 0;
    }
    load += errands[i].end - errands[i].begin;
  }
  starts.push_back(errands.size());
  parallel_for(run, starts.size() - 1, [&](Index task) {
    PYSMOOTH_DISPATCH(sum_errands)(job, *expansion, cells, &errands[starts[task]],
                                   starts[task + 1] - starts[task], left.rows.data());
  });

  for (const Errand& errand : errands) {
    if (errand.left_over == 0) continue;
    refused.count += errand.left_over;
    refused.cost_by_tree += choice.cost_by_tree(errand.key, errand.left_over);
  }
  std::copy_if(errands.begin(), errands.end(), std::back_inserter(passed),
               [](const Errand& errand) { return errand.left_over > 0; });
  std::sort(passed.begin(), passed.end(),
            [](const Errand& a, const Errand& b) { return a.begin < b.begin; });
  for (const Errand& errand : passed) {
    for (Index i = 0; i < errand.left_over; ++i)
      left.rows[left.count++] = left.rows[errand.begin + i];
  }
  count_served(kSeries, count - left.count);
  return expansion;
}

}  // namespace

bool lay_out_exact_axis(const Space& space, int axis, double width, Lattice& lattice) {
  if (!(width > 1e-280 && width < 1e280)) return false;
  int exponent;
  const double fraction = std::frexp(width, &exponent);
  lattice.width[axis] = std::ldexp(std::floor(fraction * 256), exponent - 8);
  return set_origin(space, axis, 0x1p38, lattice);
}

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
      !(job.route == kSeries || (job.route == kCheapest && size >= kLeastPoints))) {
    return false;
  }
  const auto expansion = sum_on_lattice(job, 1, wrap, run, left, refused);
  if (!expansion) return false;
  if (left.count > 0 && !wrap && suits_outskirts(job, *expansion)) {
    sum_on_outskirts(job, *expansion, left, run);
    if (left.count < refused.count)
      refused = {left.count, refused.cost_by_tree * left.count / refused.count};
  }
  // Where heavy cells far away dominate a sum, narrower cells give far tighter error bounds.
  const bool crowded = size >= kCrowdedCell * expansion->cells.count();
  const auto repays_a_lattice = [&] {
    return refused.count >= kLeastRefused + size / 64 ||
           kCostOfDoubt * refused.cost_by_tree > kCostOfLattice + kCostOfPoint * size;
  };
  for (double fineness = crowded ? 4 : 2;
       fineness <= kMostFineness && job.dim < 3 && repays_a_lattice(); fineness *= 2) {
    const Windows rest = left.of(windows);
    const Index before = std::exchange(refused, {}).count;
    Leftovers fewer;
    if (!sum_on_lattice(Job(job.sample, rest, job.output), fineness, wrap, run, fewer, refused))
      break;
    left = std::move(fewer);
    if (2 * refused.count > before) break;
  }
  return true;
}

}  // namespace pysmooth
