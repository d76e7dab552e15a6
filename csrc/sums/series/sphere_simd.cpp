// The moments at the nodes of the sphere's grid, and their values at its queries.
#include "sums/series/sphere.hpp"

#include "sums/series/chebyshev.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A row of a brick is a row of `multiply_add`.
static_assert(kSphereSide == kOrder);
constexpr int kSide = kSphereSide;
// The error of a weight falls with the squared distance as 2^(kErrorDecay * squared distance).
constexpr double kErrorDecay = 2 * kHalfLog2E / kSphereErrorWidth;

// Sums one brick of moments, one parallel of sources at a time. Lengths are in bandwidths. The
// squared chord between two nodes is that between their latitudes, plus the product of their
// cosines and the squared chord that their longitudes have on the equator.
class Convolution {
 public:
  Convolution(const SpherePass& pass, CellKey brick, double* layers)
      : pass_(pass),
        grid_(pass.grid),
        brick_(brick),
        layers_(layers),
        unit_(__builtin_sqrt(pass.job.windows.squared_radius)),
        rows_(angle_of(pass.reach) / grid_.steps[0]) {
    for (int i = 0; i < kSide; ++i) {
      const double latitude = grid_.latitude(brick, i);
      cosines_[i] = __builtin_cos(latitude), sines_[i] = __builtin_sin(latitude);
    }
    own_ = cosines_between(-1, kSide - 1);
    const Index depth = depth_at(0, cosines_between(-rows_ - 1, kSide + rows_).least);
    wide_ = ceil_div(depth, kSide);
    // The bounds read whole vectors, from one step before the first.
    const Index steps = depth + kLanes + 2;
    east_chords_ = Buffer<double>(steps + 1, 0), east_sines_ = Buffer<double>(steps);
    for (Index k = 0; k < steps; ++k) {
      east_chords_[1 + k] = squared_chord(k * grid_.steps[1]);
      east_sines_[k] = grid_.radius * __builtin_sin(k * grid_.steps[1]);
    }
    north_chords_ = Buffer<double>(2 * (rows_ + kSide) + 1);
    north_sines_ = Buffer<double>(north_chords_.size());
    for (Index i = 0; i < north_chords_.size(); ++i) {
      const double angle = (rows_ + kSide - i) * grid_.steps[0];
      north_chords_[i] = squared_chord(angle);
      north_sines_[i] = grid_.radius * __builtin_sin(angle);
    }
    table_size_ = depth * kSide;
    weights_ = Buffer<double>((pass.job.top_degree + 1) * table_size_);
    folded_ = Buffer<double>(table_size_), line_ = Buffer<double>((2 * wide_ + 1) * kSide);
    east_bounds_ = Buffer<double>(2 * steps), bricks_ = Buffer<const double*>(2 * wide_ + 1);
  }

  void run() {
    const Index layers = pass_.moment_layers + 2 * pass_.job.columns;
    for (Index i = 0; i < layers * kSphereArea; ++i) layers_[i] = 0;
    const Index tall = ceil_div(rows_, kSide);
    for (Index north = -tall; north <= tall; ++north) {
      bool any = false;
      for (Index k = 0; k < bricks_.size(); ++k)
        any |= !!(bricks_[k] = pass_.sources.find(grid_.moved(brick_, north, k - wide_)));
      for (Index i = 0; any && i < kSide; ++i) {
        if (const Index row = north * kSide + i; -rows_ <= row && row < kSide + rows_)
          add_parallel(row, i), checkpoint();
      }
    }
  }

 private:
  struct Extremes {
    double least, most;
  };

  double angle_of(double chord) const { return 2 * __builtin_asin(chord / 2 / grid_.radius); }
  double squared_chord(double angle) const {
    const double chord = 2 * grid_.radius * __builtin_sin(angle / 2);
    return chord * chord;
  }
  // The least and the greatest cosine of the latitudes from row `first` to row `last`.
  Extremes cosines_between(Index first, Index last) const {
    const double south = grid_.latitude(brick_, first), north = grid_.latitude(brick_, last);
    return {__builtin_cos(greater(-south, north)),
            __builtin_cos(greater(greater(south, -north), 0.0))};
  }
  // How many steps east, counting step 0, are in reach on a parallel whose squared distance from
  // the brick is `squared_gap`.
  Index depth_at(double squared_gap, double cosine) const {
    const double rest = greater(pass_.reach * pass_.reach - squared_gap, 0.0);
    return 1 + angle_of(__builtin_sqrt(rest / (own_.least * cosine))) / grid_.steps[1];
  }
  // The index in the north tables of a row of sources, as seen from the brick's first row. The
  // entries for the brick's other rows follow it.
  Index seen_from_brick(Index row) const { return rows_ + kSide - row; }

  // `row` is counted from the brick's first, and `stored` within the sources' own bricks.
  void add_parallel(Index row, Index stored) {
    const Job& job = pass_.job;
    const double cosine = __builtin_cos(grid_.latitude(brick_, row));
    const Index nearest = lesser<Index>(greater<Index>(row, 0), kSide - 1);
    depth_ = depth_at(north_chords_[seen_from_brick(row) + nearest], cosine);
    tabulate_weights(row, cosine), tabulate_bounds(row);
    double* out = layers_;
    for (int c = 0; c < job.columns; ++c) {
      read_line(c, stored);
      for (int east = 0; east <= job.degree(c); ++east) {
        fold(east, cosine);
        for (int north = 0; north + east <= job.degree(c); ++north, out += kSphereArea) {
          multiply_add<kSide>(&weights_[north * table_size_], 1, kSide, folded_.data(), depth_,
                              out);
        }
      }
      read_line(job.columns + c, stored), fold(0, cosine);
      add_bounds(layers_ + (pass_.moment_layers + 2 * c) * kSphereArea);
    }
  }

  // The weight times each power of the offset north, [power][step east][row of the brick].
  void tabulate_weights(Index row, double cosine) {
    const Index first = seen_from_brick(row);
    const int degree = pass_.job.top_degree;
    for (Index k = 0; k < depth_; ++k) {
      const Vec across = splat(cosine * east_chords_[1 + k]), bend = across * (0.5 / grid_.radius);
      for (int i = 0; i < kSide; i += kLanes) {
        const Vec squared = fma(across, load(cosines_ + i), load(&north_chords_[first + i]));
        const Vec north = fma(bend, load(sines_ + i), load(&north_sines_[first + i])) * unit_;
        Vec weight = exp2(kHalfLog2E * squared);
        for (int power = 0; power <= degree; ++power, weight *= north)
          store(&weights_[power * table_size_ + k * kSide + i], weight);
      }
    }
  }

  // Tabulates the upper bound on the error of a weight between two squares, and the lower bound on
  // the weight. Each is a product of one factor for each axis.
  void tabulate_bounds(Index row) {
    const Extremes cosines = cosines_between(row - 1, row);
    const double slowest = kErrorDecay * own_.least * cosines.least;
    const double fastest = kHalfLog2E * own_.most * cosines.most;
    for (Index k = 0; k < depth_; k += kLanes) {
      store(&east_bounds_[k], exp2(slowest * load(&east_chords_[k])));
      store(&east_bounds_[east_bounds_.size() / 2 + k], exp2(fastest * load(&east_chords_[k + 2])));
    }
    for (int i = 0; i < kSide; i += kLanes) {
      const double* const chords = &north_chords_[seen_from_brick(row) + i];
      const Vec before = load(chords - 1), after = load(chords + 1);
      store(north_bounds_[0] + i,
            kSphereError * exp2(kErrorDecay * min(min(before, after), load(chords))));
      store(north_bounds_[1] + i, exp2(kHalfLog2E * max(before, after)));
    }
  }

  void read_line(Index layer, Index row) {
    for (Index k = 0; k < bricks_.size(); ++k) {
      for (int i = 0; i < kSide; i += kLanes) {
        store(&line_[k * kSide + i],
              bricks_[k] ? load(bricks_[k] + layer * kSphereArea + row * kSide + i) : Vec{});
      }
    }
  }

  // Two sources that lie equally far east and west have the same weight. This adds up each such
  // pair, each source times a power of its offset east, as [step east][meridian of the brick].
  void fold(int power, double cosine) {
    const double* const middle = &line_[wide_ * kSide];
    double* const out = folded_.data();
    const Vec sign = splat(power % 2 ? -1 : 1);
    for (Index k = 0, depth = depth_; k < depth; ++k) {
      double factor = k == 0 ? 0.5 : 1;
      for (int p = 0; p < power; ++p) factor *= cosine * east_sines_[k] * unit_;
      for (int i = 0; i < kSide; i += kLanes)
        store(out + k * kSide + i, fma(sign, load(middle + i - k), load(middle + i + k)) * factor);
    }
  }

  void add_bounds(double* out) const {
    double along[2][kSide] = {};
    multiply_add<2>(east_bounds_.data(), east_bounds_.size() / 2, 1, folded_.data(), depth_,
                    along[0]);
    for (int b = 0; b < 2; ++b)
      multiply_add<kSide>(north_bounds_[b], 1, 0, along[b], 1, out + b * kSphereArea);
  }

  const SpherePass& pass_;
  const SphereGrid& grid_;
  const CellKey brick_;
  double* const layers_;
  // A bandwidth in the units of the moments.
  const double unit_;
  // How many rows are in reach to the north, and how many bricks to the east.
  const Index rows_;
  Index wide_;
  // The cosines and sines of the brick's latitudes.
  double cosines_[kSide], sines_[kSide];
  Extremes own_;
  // Squared chords, and the radius times sines, by the difference of two angles in steps. The
  // chords to the east start with an extra 0, and the tables to the north run from north to south.
  Buffer<double> east_chords_, east_sines_, north_chords_, north_sines_;
  Index table_size_;
  // The rest are for the current parallel. Its bricks from west to east, or null:
  Buffer<const double*> bricks_;
  Index depth_ = 0;
  Buffer<double> weights_, east_bounds_, line_, folded_;
  double north_bounds_[2][kSide];
};

// The moments of the nine bricks around a cell, as `read_from_grid` takes them.
Buffer<double> nodes_around(const SpherePass& pass, const SphereBricks& moments, CellKey cell) {
  const Index side = pass.grid.stencil.side;
  Buffer<double> nodes(pass.moment_layers * side * side);
  for (int n = 0; n < 9; ++n) {
    const double* from = moments.find(pass.grid.moved(cell, n / 3 - 1, n % 3 - 1));
    double* out = &nodes[(n / 3 * side + n % 3) * kSide];
    for (Index layer = 0; layer < pass.moment_layers; ++layer, out += side * side) {
      for (int row = 0; row < kSide; ++row, from += kSide)
        __builtin_memcpy(out + row * side, from, kSide * sizeof(double));
    }
  }
  return nodes;
}

// The error bounds of a cell's queries, once the rounding of angles joins the grid's own errors.
struct ChartedBounds {
  ChartedBounds(const SpherePass& pass, CellKey cell) {
    const Lattice& lattice = pass.grid.lattice;
    double squared = 0;
    for (int j = 0; j < 2; ++j) {
      const double bricks = __builtin_fabs(lattice.position(cell, j) + lattice.origin[j]);
      squared += (bricks + 1) * (bricks + 1);
    }
    const double move = kChartRounding * __builtin_sqrt(squared) * kSphereSide * kSphereSpacing;
    const int degree = greater(pass.job.top_degree, 1);
    // A mean of the two growths that covers the highest degree also covers the lower ones.
    const double highest = kSphereError * __builtin_pow(kSphereGrowth, degree) +
                           move * __builtin_pow(kChartGrowth, degree);
    growth = __builtin_pow(highest / (kSphereError + move), 1.0 / degree);
    of_errors = 1 + move / kSphereError;
    of_tails = __builtin_pow(kSphereGrowth / growth, pass.job.top_degree);
  }

  // In bandwidths. It replaces kSphereGrowth.
  double growth;
  // Factors for the bounds that the bricks and the pass hold.
  double of_errors, of_tails;
};

}  // namespace

void convolve_on_sphere(const SpherePass& pass, CellKey brick, double* layers) {
  Convolution(pass, brick, layers).run();
}

void gather_on_sphere(const SpherePass& pass, const SphereBricks& moments, const Cells& queries,
                      Errand& errand, Row* left_over) {
  const Job& job = pass.job;
  const Buffer<double> nodes = nodes_around(pass, moments, errand.key);
  const Buffer<double> values(pass.moment_layers * kReadTogether, 0);
  const double* const bounds =
      moments.find(pass.grid.moved(errand.key, 0, 0)) + pass.moment_layers * kSphereArea;
  Accumulator sums(job);
  sums.moments.sums.fill(Vec{});
  const ChartedBounds charted(pass, errand.key);
  sums.moments.growth = charted.growth * __builtin_sqrt(job.windows.squared_radius);
  const Buffer<Vec> errors(job.columns), floors(job.columns);
  Row* out = left_over + errand.begin;
  for (Index first = errand.begin; first < errand.end; first += kLanes) {
    const Index place = (first - errand.begin) % kReadTogether;
    if (place == 0) {
      read_from_grid(pass.grid.stencil, queries, pass.moment_layers, first,
                     lesser(errand.end, first + kReadTogether), nodes.data(), values.data());
      checkpoint();
    }
    Index squares[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      squares[lane] = SphereGrid::square_of(queries, lesser(first + lane, errand.end - 1));
    for (int c = 0; c < job.columns; ++c) {
      const double* const own = bounds + 2 * c * kSphereArea;
      errors[c] = charted.of_errors * from_lanes([&](int lane) { return own[squares[lane]]; }) +
                  charted.of_tails * pass.tails[c];
      floors[c] = from_lanes([&](int lane) { return own[kSphereArea + squares[lane]]; });
    }
    const Tile tile = start_tile(job, &queries.rows[first], errand.end - first);
    for (Index layer = 0; layer < pass.moment_layers; ++layer)
      sums.moments.sums[pass.moments[layer]] = load(&values[layer * kReadTogether + place]);
    Lanes lanes =
        tile.lanes & at_most(abs(tile.squared_radius - job.windows.squared_radius), Vec{});
    if (lanes) lanes &= ~sums.finish(tile, lanes, floors.data(), errors.data());
    for_each_lane(tile.lanes & ~lanes, [&](int lane) { *out++ = tile.rows[lane]; });
  }
  errand.left_over = out - (left_over + errand.begin);
}

}  // namespace pysmooth::PYSMOOTH_ISA
