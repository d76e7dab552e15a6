#include "sums/series/gridded.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sums/series/gridding.hpp"

namespace pysmooth {
namespace {

// Along each axis: the spacings in a cell, the nodes that a point reaches, and those that all the
// points of a cell do.
constexpr int kGriddedCell = 32, kGriddedOrder = kShortStencil;
constexpr int kGriddedSide = kGriddedCell + kGriddedOrder;
// A cell with fewer points than this keeps them as they are.
constexpr Index kCrowded = kGriddedCell * kGriddedCell, kCrowdedIfForced = 64;
constexpr Index kPointsPerTask = 1 << 14, kArea = kGriddedSide * kGriddedSide;
// Only cells within this many of the median cell are gridded, so that a node's number fits in 32
// bits.
constexpr Index kFarthestCell = 1 << 25;

// The weighted points that make up the gridded sample.
struct Points {
  Index size() const { return std::ssize(x) / 2; }

  std::vector<double> x, values;
};

// Some points of one cell.
struct Share {
  CellKey key;
  Index begin, end;
};

Index from_median(const Lattice& lattice, CellKey key, int axis) {
  return lattice.position(key, axis) - (Index{1} << (lattice.bits() - 1));
}

// Appends the nodes that these points reach.
void add_nodes(const Sample& sample, const Lattice& lattice, const Cells& cells,
               const std::vector<Share>& shares, Points& points, const Run& run) {
  constexpr int kBefore = kGriddedOrder / 2 - 1;
  const Stencil stencil(kGriddedCell, kGriddedOrder);
  const int columns = sample.columns;
  const Buffer<double> sums(std::ssize(shares) * columns * kArea, 0);
  parallel_for(run, std::ssize(shares), [&](Index s) {
    PYSMOOTH_DISPATCH(add_to_grid)(stencil, cells, columns, shares[s].begin, shares[s].end,
                                   &sums[s * columns * kArea]);
  });

  // Neighbouring cells share the nodes along their sides.
  HashTable numbers;
  const Index first = points.size();
  parallel_for(run.serial(), std::ssize(shares), [&](Index s) {
    for (Index node = 0; node < kArea; ++node) {
      const double* const values = &sums[s * columns * kArea + node];
      bool reached = false;
      for (int c = 0; c < columns; ++c) reached |= values[c * kArea] != 0;
      if (!reached) continue;
      double place[2];
      CellKey key = 0;
      for (int j = 0; j < 2; ++j) {
        const Index step =
            (j ? node % kGriddedSide : node / kGriddedSide) - kBefore - kGriddedCell / 2;
        const double cell = lattice.origin[j] + lattice.position(shares[s].key, j);
        place[j] = (cell * kGriddedCell + step) * (lattice.width[j] / kGriddedCell);
        const Index number = from_median(lattice, shares[s].key, j) * kGriddedCell + step;
        key = key << 32 | static_cast<std::uint32_t>(number);
      }
      const Index point = first + numbers.insert(key);
      if (point == points.size()) {
        points.x.insert(points.x.end(), place, place + 2);
        points.values.resize(points.size() * columns);
      }
      for (int c = 0; c < columns; ++c)
        points.values[point * columns + c] += values[c * kArea] / sample.factors[c];
    }
  });
}

}  // namespace

std::unique_ptr<Gridded> Gridded::of(const Sample& sample, double spacing, const Run& run) {
  const Space& space = sample.space;
  const bool forced = first_route() == kInterpolated;
  const Index crowded = forced ? kCrowdedIfForced : kCrowded;
  if (space.dim != 2 || space.has_parts() || space.size < 2 * crowded) return nullptr;
  Lattice lattice;
  lattice.dim = 2;
  for (int j = 0; j < 2; ++j) {
    if (!lay_out_exact_axis(space, j, kGriddedCell * spacing / space.scale[j], lattice))
      return nullptr;
  }
  Cells cells;
  bin_points(lattice, space.x, space.size, &sample, space.size, cells, run);

  std::vector<Share> shares;
  std::vector<Row> kept;
  for (Index cell = 0; cell < cells.count(); ++cell) {
    const CellKey key = cells.keys[cell];
    const Index begin = cells.starts[cell], end = cells.starts[cell + 1];
    if (end - begin < crowded || std::abs(from_median(lattice, key, 0)) > kFarthestCell ||
        std::abs(from_median(lattice, key, 1)) > kFarthestCell) {
      kept.insert(kept.end(), &cells.rows[begin], &cells.rows[begin] + (end - begin));
      continue;
    }
    for (Index first = begin; first < end; first += kPointsPerTask)
      shares.push_back({key, first, std::min(end, first + kPointsPerTask)});
  }
  const auto too_many = [&](Index size) { return !forced && size > space.size / 2; };
  if (shares.empty() || too_many(std::ssize(kept))) return nullptr;
  Points points;
  for (const Index row : kept) {
    points.x.insert(points.x.end(), space.x + 2 * row, space.x + 2 * row + 2);
    for (int c = 0; c < sample.columns; ++c)
      points.values.push_back(sample.value(row, c) / sample.factors[c]);
  }
  add_nodes(sample, lattice, cells, shares, points, run);
  if (points.size() == 0 || too_many(points.size())) return nullptr;

  auto made = std::make_unique<Gridded>();
  made->x_ = std::move(points.x), made->values_ = std::move(points.values);
  const double bandwidths[] = {1 / space.scale[0], 1 / space.scale[1]};
  made->space_ = std::make_unique<Space>(made->x_.data(), std::ssize(made->x_) / 2, 2,
                                         Space::Lengths{bandwidths, false});
  std::copy_n(space.scale.data(), 2, made->space_->scale.data());
  made->space_->squared_radius = space.squared_radius;
  made->sample_ =
      std::make_unique<Sample>(*made->space_, false, nullptr, made->values_.data(), sample.columns);
  return made;
}

}  // namespace pysmooth
