#include "sums/series/expansion.hpp"

#include <algorithm>
#include <cmath>

#include "sums/caches.hpp"
#include "sums/series/binning.hpp"
#include "sums/series/survey.hpp"

namespace pysmooth {
namespace {

// With fewer points than this in the average cell, the tree is cheaper everywhere.
constexpr Index kLeastOccupancy = 4;
constexpr Index kMostCellsInTurn = 1024;
// All the points beyond the reach together weigh less than exp(-kLogTail) times one point at the
// query.
constexpr double kLogTail = 25;
// This is added to kLogTail where the cells far away may be much heavier than the near ones.
constexpr double kLogTailOfUnevenValues = 20;

// Puts the median point in the middle of an axis's range. Returns false if that lies `farthest`
// cells from zero, or more.
bool set_origin(const Space& space, int axis, double farthest, Lattice& lattice) {
  const double middle = std::round(rough_median(space, axis) / lattice.width[axis]);
  lattice.origin[axis] = middle - std::ldexp(1.0, lattice.bits() - 1);
  return std::abs(middle) < farthest;
}

void set_reach(const Job& job, Lattice& lattice) {
  const double log_tail = kLogTail + (lattice.for_uneven_values ? kLogTailOfUnevenValues : 0);
  const double cutoff =
      std::sqrt(2 * (std::log(job.sample.space.size) + log_tail + 1.5 * job.top_degree));
  for (int j = 0; j < job.dim; ++j)
    lattice.reach[j] = std::ceil(cutoff / (2 * lattice.half_width[j]));
}

// Sets `condensed` to the width of condensed cells, or to 0 if the points are taken as they are.
bool lay_out(const Job& job, double fineness, bool wrap, bool may_condense, Lattice& lattice,
             double& condensed) {
  const Space& space = job.sample.space;
  const double deviation = std::sqrt(job.windows.squared_radius);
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
    if (!set_origin(space, j, 0x1p46, lattice)) return false;
  }
  set_reach(job, lattice);
  return true;
}

// On several axes, expanding a point takes long enough to hide the wait for the next point's row.
// So the sort need not move points that have no values, unless they are also the queries. The
// coefficients have the same bits either way.
bool bin_sources(const Job& job, Contents contents, Index most_cells, Expansion& expansion,
                 const Run& run) {
  const Space& space = job.sample.space;
  const bool bare = job.columns == job.sample.unit_columns() && contents != Contents::kPoints;
  if (job.dim > 1 && bare && !asks_at_own_points(job.windows))
    return bin_rows(expansion.lattice, job.sample, most_cells, expansion.cells, run);
  return bin_points(expansion.lattice, space.x, space.size, &job.sample, most_cells,
                    expansion.cells, run);
}

void count_regions(Expansion& expansion) {
  const Cells& cells = expansion.cells;
  expansion.region_points = Buffer<double>(cells.count(), 0);
  expansion.region_cells = Buffer<double>(cells.count(), 0);
  for (Index cell = 0; cell < cells.count(); ++cell) {
    const Index region = expansion.regions.insert(region_of(expansion.lattice, cells.keys[cell]));
    expansion.region_points[region] += cells.starts[cell + 1] - cells.starts[cell];
    ++expansion.region_cells[region];
  }
}

}  // namespace

double rough_median(const Space& space, int axis) {
  double some[15];
  for (Index i = 0; i < 15; ++i) some[i] = space.x[i * space.size / 15 * space.dim + axis];
  std::nth_element(some, some + 7, some + 15);
  return some[7];
}

bool lay_out_exact_axis(const Space& space, int axis, double width, Lattice& lattice) {
  if (!(width > 1e-280 && width < 1e280)) return false;
  int exponent;
  const double fraction = std::frexp(width, &exponent);
  lattice.width[axis] = std::ldexp(std::floor(fraction * 256), exponent - 8);
  return set_origin(space, axis, 0x1p38, lattice);
}

double ideal_half_width(int dim, int degree) {
  const double widest = degree == 0 ? 0.72 : degree <= 2 ? 0.6 : degree <= 4 ? 0.5 : 0.4;
  return dim == 1 ? widest * 0.8 : widest;
}

CellKey region_of(const Lattice& lattice, CellKey key) {
  CellKey region = 0;
  for (int j = 0; j < lattice.dim; ++j)
    region += lattice.position(key, j) / lattice.reach[j] * lattice.stride(j);
  return region;
}

void expand_cells(const Job& job, Expansion& expansion, const Run& run) {
  const Cells& cells = expansion.cells;
  const Index count = cells.count(), columns = job.columns, points = job.sample.space.size,
              size = expansion.tensor_size() * columns;
  const auto occupancy = [&](Index cell) { return cells.starts[cell + 1] - cells.starts[cell]; };
  const Index room = most_stored(job) / size;
  Index fewest = job.dim == 1 ? 1 : kLeastOccupancy;
  for (Index kept = count; kept > room;) {
    fewest *= 2, kept = 0;
    for (Index cell = 0; cell < count; ++cell) kept += occupancy(cell) >= fewest;
  }
  expansion.stored = Buffer<Index>(count);
  Index stored = 0;
  for (Index cell = 0; cell < count; ++cell)
    expansion.stored[cell] = occupancy(cell) >= fewest ? size * stored++ : -1;
  expansion.tensors = Buffer<double>(size * stored);
  expansion.magnitudes = Buffer<double>(count * columns);
  const Index piece = std::max<Index>(1, count * 2048 / points);
  parallel_ranges(run, count, piece, [&](Index begin, Index end) {
    for (Index cell = begin; cell < end; ++cell) {
      const Index place = expansion.stored[cell];
      PYSMOOTH_DISPATCH(expand_cell)(job.sample, expansion, cell,
                                     &expansion.magnitudes[cell * columns],
                                     place < 0 ? nullptr : &expansion.tensors[place]);
    }
  });
}

std::shared_ptr<const Expansion> expand(const Job& job, double fineness, bool wrap,
                                        Contents contents, const Run& run) {
  auto made = std::make_shared<Expansion>();
  Expansion& expansion = *made;
  Lattice& lattice = expansion.lattice;
  const Space& space = job.sample.space;
  Cells& cells = expansion.cells;
  Index most_cells = space.size / kLeastOccupancy;
  // Expanding the points costs about what the tree does for half as many queries as there are
  // cells, or on a line for as many.
  if (job.windows.once) {
    const Index repaid = std::min(job.dim, 2) * job.windows.count();
    most_cells = std::min(most_cells, repaid + space.size / 512);
  }
  if (forces_series(job)) most_cells = space.size;
  double width = 0;
  Buffer<double> true_magnitudes;
  expansion.giants = Giants(job.sample);
  const bool may_condense =
      job.dim == 1 && contents != Contents::kPoints && expansion.giants.blocks == 0;
  if (wrap && expansion.giants.blocks) return made;
  if (!lay_out(job, fineness, wrap, may_condense, lattice, width)) return made;
  if (width > 0) {
    const auto condensed = job.sample.caches->condensed.get(
        width, [&] { return std::make_shared<Condensed>(job.sample, width, run); });
    true_magnitudes = bin_condensed(lattice, *condensed, job.sample, cells);
    lattice.rounding = condensed->rounding;
  } else if (!bin_sources(job, contents, most_cells, expansion, run)) {
    return std::make_shared<Expansion>();
  }
  expansion.giants.remove_from(cells);
  if (contents == Contents::kCoefficients) {
    expand_cells(job, expansion, run);
    if (width > 0) expansion.magnitudes.swap(true_magnitudes);
    expansion.total_magnitudes = Buffer<double>(job.columns, 0);
    for (Index i = 0; i < expansion.magnitudes.size(); ++i)
      expansion.total_magnitudes[i % job.columns] += expansion.magnitudes[i];
  }
  // Masses need the points' offsets. Bare rows have none, but their values are never uneven.
  if (contents == Contents::kPoints ||
      (job.dim <= kMostTiltedAxes && width == 0 && has_uneven_values(expansion))) {
    lattice.for_uneven_values = true, set_reach(job, lattice);
    expansion.masses = find_masses(lattice, cells, job.columns, run);
  }
  count_regions(expansion);
  expansion.usable = true;
  if (contents == Contents::kCounts) cells = Cells();
  if (contents != Contents::kCoefficients) return made;
  PYSMOOTH_DISPATCH(tabulate)(job, lattice, expansion.translations);
  // A point may have several copies just beyond the reach.
  for (int j = 0; wrap && j < job.dim; ++j) expansion.translations.tail *= 4;
  return made;
}

}  // namespace pysmooth
