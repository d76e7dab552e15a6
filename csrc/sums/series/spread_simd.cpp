// Spreads points over the grid, and gathers each query's moments from it.
#include "sums/series/spread.hpp"

#include "sums/series/chebyshev.hpp"
#include "sums/series/spread_cells.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Each of the two Gaussians, at a distance in bandwidths.
PYSMOOTH_INLINE Vec narrow_gaussian(Vec distance) {
  return exp2(2 * kHalfLog2E * distance * distance);
}

// The least squared distance, in bandwidths, from a cell to any of `count` nodes on one axis. The
// nodes are numbered from the cell's first.
PYSMOOTH_INLINE double squared_gap(int first, int count = 1) {
  const double spacings = greater(first + 0.5 - kNodesAcrossCell, -(first + count - 0.5));
  const double gap = greater(spacings, 0.0) * kLeastNodeSpacing;
  return gap * gap;
}

// Adds batches of one cell's points to one brick, as small matrix products.
class Spreader {
 public:
  static constexpr int kBatch = 64;

  // The brick's first node is `start` nodes from the cell's first.
  void add(const Bricks& bricks, const int* start, Index first, int count, int columns,
           double* nodes) {
    const Cells& cells = bricks.cells;
    find_factors(bricks, start, first, count);
    for (int c = 0; c < columns; ++c, nodes += kBrickNodes) {
      const Index stored = c - cells.first_column;
      for (int i = 0; i < kBrickSide; ++i) {
        for (int j = 0; j < kBrickSide; j += kLanes) {
          const double room =
              kSpreadReach - squared_gap(start[0] + i) - squared_gap(start[1] + j, kLanes);
          if (room < squared_gap(start[2], kBrickSide)) continue;
          for (int p = 0; p < count; p += kLanes) {
            const Vec value =
                stored < 0 ? splat(1) : load(&cells.values[stored * cells.points() + first + p]);
            const Vec once = value * load(across_[0][i] + p);
#pragma GCC unroll 8
            for (int line = 0; line < kLanes; ++line)
              store(shares_[line] + p, once * load(across_[1][j + line] + p));
          }
          for (int k = 0; k < kBrickSide; k += kWide) {
            if (squared_gap(start[2] + k, kWide) <= room)
              add_block(count, k, nodes + (i * kBrickSide + j) * kBrickSide + k);
          }
        }
      }
    }
  }

 private:
  // A block is kLanes lines of so many nodes.
  static constexpr int kWide = 8;

  void find_factors(const Bricks& bricks, const int* start, Index first, int count) {
    for (int j = 0; j < 3; ++j) {
      const double half = bricks.lattice.half_width[j], spacing = 2 * half / kNodesAcrossCell;
      const double node = (start[j] + 0.5) * spacing - half;
      const double* const offsets = bricks.cells.offsets_on(j) + first;
      for (int p = 0; j < 2 && p < count; p += kLanes) {
        const Vec from = node - half * select(first_lanes(count - p), load(offsets + p), Vec{});
#pragma GCC unroll 4
        for (int i = 0; i < kBrickSide; ++i)
          store(across_[j][i] + p, narrow_gaussian(from + i * spacing));
      }
      for (int p = 0; j == 2 && p < count; ++p) {
        const Vec from = node - half * offsets[p] + lane_numbers() * spacing;
#pragma GCC unroll 4
        for (int k = 0; k < kBrickSide; k += kLanes)
          store(along_[p] + k, narrow_gaussian(from + k * spacing));
      }
    }
  }

  PYSMOOTH_INLINE void add_block(int count, int k, double* out) const {
    constexpr int kVectors = kWide / kLanes;
    Vec sums[kLanes * kVectors] = {};
    for (int p = 0; p < count; ++p) {
      Vec along[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) along[v] = load_once(along_[p] + k + v * kLanes);
#pragma GCC unroll 8
      for (int n = 0; n < kLanes * kVectors; ++n)
        sums[n] = fma(splat(shares_[n / kVectors][p]), along[n % kVectors], sums[n]);
    }
#pragma GCC unroll 8
    for (int n = 0; n < kLanes * kVectors; ++n) {
      double* const place = out + n / kVectors * kBrickSide + n % kVectors * kLanes;
      store(place, load(place) + sums[n]);
    }
  }

  // The Gaussian's factors on the first two axes, [node][point], and on the last, [point][node].
  alignas(Vec) double across_[2][kBrickSide][kBatch], along_[kBatch][kBrickSide];
  // The values times the first two factors, [line][point].
  alignas(Vec) double shares_[kLanes][kBatch];
};

// Adds the errors that a source cell causes in a brick's cells. It lies `at` cells from the first.
void add_errors(const PairErrors& pairs, const int* at, const Mass* masses, int columns,
                double* errors) {
  constexpr int kSide = kCellsAcrossBrick;
  for (int n = 0; n < kBrickCells; ++n) {
    const int i = __builtin_abs(n / kSide / kSide - at[0]),
              j = __builtin_abs(n / kSide % kSide - at[1]), k = __builtin_abs(n % kSide - at[2]);
    if (greater(i, greater(j, k)) > kBoundedCells) continue;
    for (int c = 0; c < columns; ++c)
      errors[c * kBrickCells + n] += pairs.between[i][j][k] * masses[c].total;
  }
}

class Gatherer {
 public:
  Gatherer(const Job& job, const Bricks& bricks, const SpreadValues& spread, const Cells& queries)
      : job_(job),
        bricks_(bricks),
        lattice_(bricks.lattice),
        spread_(spread),
        queries_(queries),
        deviation_(__builtin_sqrt(job.windows.squared_radius)),
        series_(bricks, spread, job.columns),
        factors_(3 * kMostCellOrder * kPowers),
        places_(job.monomials.up_to(job.top_degree)),
        floors_(job.columns),
        sums_(job) {
    sums_.moments.growth = kSpreadGrowth * deviation_;
    for (Index m = 0; m < places_.size(); ++m) {
      places_[m] = 0;
      for (int j = 0; j < 3; ++j) places_[m] = places_[m] * kPowers + job.monomials.exponent(m, j);
    }
  }

  // Serves the first errands, as many as there is room for, and returns their number.
  Index serve(Errand* errands, Index count, Row* left_over) {
    Index taken = 0, size = 0;
    for (; taken < count && size < kMostMoments; ++taken) size += moments_of(errands[taken]);
    moments_.grow(size);
    // One column is taken at a time, so that the cells can share its planes.
    for (int c = 0; c < job_.columns; ++c) {
      series_.start(c, kCellOrders[job_.degree(c)]);
      Vec* out = moments_.data() + job_.offset(c);
      for (const Errand* errand = errands; errand < errands + taken; ++errand) {
        series_.expand(errand->key), checkpoint();
        for (Index first = errand->begin; first < errand->end; first += kLanes) {
          find_offsets(first, errand->end), gather(job_.degree(c), out);
          out += job_.moment_count;
        }
      }
    }
    const Vec* from = moments_.data();
    for (Index i = 0; i < taken; from += moments_of(errands[i++]))
      finish(errands[i], from, left_over);
    return taken;
  }

 private:
  static constexpr int kPowers = kMostSpreadDegree + 1;
  // Errands are taken together until they have this many vectors of moments.
  static constexpr Index kMostMoments = 1 << 16;

  PYSMOOTH_INLINE Index moments_of(const Errand& errand) const {
    return ceil_div(errand.end - errand.begin, kLanes) * job_.moment_count;
  }

  void finish(Errand& errand, const Vec* from, Row* left_over) {
    Index cell = 0;
    for (int j = 0; j < 3; ++j)
      cell = cell * kCellsAcrossBrick + lattice_.position(errand.key, j) % kCellsAcrossBrick;
    const Index brick = bricks_.numbers.find(bricks_.brick_of(errand.key));
    for (int c = 0; c < job_.columns; ++c)
      sums_.error[c] = spread_.errors[(brick * job_.columns + c) * kBrickCells + cell];
    Row* out = left_over + errand.begin;
    for (Index first = errand.begin; first < errand.end; first += kLanes) {
      const Tile tile = start_tile(job_, &queries_.rows[first], errand.end - first);
      Lanes lanes =
          tile.lanes & at_most(abs(tile.squared_radius - job_.windows.squared_radius), Vec{});
      for (Index m = 0; m < job_.moment_count; ++m) sums_.moments.sums[m] = *from++;
      find_offsets(first, errand.end), find_floors(errand.key);
      if (lanes) lanes &= ~sums_.finish(tile, lanes, floors_.data());
      for_each_lane(tile.lanes & ~lanes, [&](int lane) { *out++ = tile.rows[lane]; });
    }
    errand.left_over = out - (left_over + errand.begin);
  }

  PYSMOOTH_INLINE void find_offsets(Index first, Index end) {
    for (int j = 0; j < 3; ++j) {
      offsets_[j] = lattice_.half_width[j] *
                    select(first_lanes(end - first), load(queries_.offsets_on(j) + first), Vec{});
    }
  }

  // By Jensen's inequality, a cell's mean weight is at least that at its mean squared distance.
  void find_floors(CellKey key) {
    floors_.fill(Vec{});
    for (int n = 0; n < 27; ++n) {
      const int steps[] = {n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1};
      const Index cell = bricks_.cells.table.find(bricks_.moved(key, steps[0], steps[1], steps[2]));
      for (int c = 0; cell >= 0 && c < job_.columns; ++c) {
        const Mass& mass = spread_.masses[cell * job_.columns + c];
        Vec squared = splat(mass.variance);
        for (int j = 0; j < 3; ++j) {
          const Vec u = 2 * steps[j] * lattice_.half_width[j] + mass.mean[j] - offsets_[j];
          squared = fma(u, u, squared);
        }
        floors_[c] = fma(splat(mass.total), exp2(kHalfLog2E * squared), floors_[c]);
      }
    }
  }

  void gather(int degree, Vec* moments) {
    switch (degree) {
      case 0:
        return gather<1>(moments);
      case 1:
        return gather<2>(moments);
      case 2:
        return gather<3>(moments);
      case 3:
        return gather<4>(moments);
      default:
        return gather<kPowers>(moments);
    }
  }

  // A Gaussian times u^k is P_k(D) of that Gaussian, where D is the derivative along the query and
  // P_k(D) is the mean of (D + Z)^k for a standard normal Z. This applies each P_k to the Chebyshev
  // polynomials, by their recurrence and the product rule.
  template <int kCount>
  PYSMOOTH_INLINE void find_factors(int axis, Vec* factors) const {
    const double half_width = lattice_.half_width[axis], step = deviation_ / half_width;
    const Vec t = offsets_[axis] / half_width;
    for (int k = 0; k < kCount; ++k)
      factors[k] = k < 2 ? splat(k == 0) : (k - 1) * deviation_ * deviation_ * factors[k - 2];
    for (int degree = 1; degree < kMostCellOrder; ++degree, factors += kCount) {
#pragma GCC unroll 8
      for (int k = 0; k < kCount; ++k) {
        const Vec once = k ? fma(t, factors[k], k * step * factors[k - 1]) : t * factors[k];
        factors[kCount + k] = degree > 1 ? once + once - factors[k - kCount] : once;
      }
    }
  }

  // Evaluates the cell's series along one axis at a time, with `kCount` powers on each.
  template <int kCount>
  void gather(Vec* moments) {
    // As many lines at a time as the registers hold.
    constexpr int kLines = kCount == 1 ? 8 : kCount <= 3 ? 4 : 2;
    constexpr int kOrder = kCellOrders[kCount - 1];
    Vec* factors[3];
    for (int j = 0; j < 3; ++j)
      find_factors<kCount>(j, factors[j] = &factors_[j * kMostCellOrder * kPowers]);
    Vec totals[kPowers * kPowers * kPowers];
    for (Index m = 0; m < job_.monomials.up_to(kCount - 1); ++m) totals[places_[m]] = Vec{};
    for (int i = 0; i < kOrder; ++i) {
      Vec plane[kCount][kCount] = {};
      for (int j = 0; i + j < kOrder; j += kLines) {
        const double* const terms = series_.terms(i, j);
        Vec lines[kLines * kCount] = {};
        for (int k = 0; i + j + k < kOrder; ++k) {
          Vec along[kCount];
#pragma GCC unroll 8
          for (int r = 0; r < kCount; ++r)
            along[r] = load_once(reinterpret_cast<const double*>(factors[2] + k * kCount + r));
#pragma GCC unroll 16
          for (int n = 0; n < kLines * kCount; ++n) {
            lines[n] =
                fma(splat(terms[k * CellSeries::kWide + n / kCount]), along[n % kCount], lines[n]);
          }
        }
#pragma GCC unroll 16
        for (int n = 0; n < kLines * kCount; ++n) {
#pragma GCC unroll 8
          for (int q = 0; q + n % kCount < kCount; ++q) {
            Vec& sum = plane[q][n % kCount];
            sum = fma(lines[n], factors[1][(j + n / kCount) * kCount + q], sum);
          }
        }
      }
      for (int p = 0; p < kCount; ++p) {
        for (int q = 0; p + q < kCount; ++q) {
          for (int r = 0; p + q + r < kCount; ++r) {
            Vec& total = totals[(p * kPowers + q) * kPowers + r];
            total = fma(plane[q][r], factors[0][i * kCount + p], total);
          }
        }
      }
    }
    for (Index m = 0; m < job_.monomials.up_to(kCount - 1); ++m) moments[m] = totals[places_[m]];
  }

  const Job& job_;
  const Bricks& bricks_;
  const Lattice& lattice_;
  const SpreadValues& spread_;
  const Cells& queries_;
  // The bandwidth in the space's scale.
  const double deviation_;
  CellSeries series_;
  // [axis][degree][power], and the errands' [tile][moment].
  Buffer<Vec> factors_, moments_;
  // Each monomial's place in a cube of powers.
  Buffer<Row> places_;
  Buffer<Vec> floors_;
  Accumulator sums_;
  // The tile's queries from their cell's centre, in bandwidths.
  Vec offsets_[3];
};

}  // namespace

void spread_to_brick(const Bricks& bricks, Index brick, int columns, const PairErrors& errors,
                     const SpreadValues& spread) {
  constexpr int kSide = kCellsAcrossBrick + 2 * kBoundedCells;
  const Cells& cells = bricks.cells;
  double* const nodes = &spread.nodes[brick * columns * kBrickNodes];
  for (Index i = 0; i < columns * kBrickNodes; ++i) nodes[i] = 0;
  Spreader spreader;
  for (int n = 0; n < kSide * kSide * kSide; ++n) {
    const int at[] = {n / kSide / kSide - kBoundedCells, n / kSide % kSide - kBoundedCells,
                      n % kSide - kBoundedCells};
    const Index cell = cells.table.find(bricks.moved(bricks.keys[brick], at[0], at[1], at[2]));
    if (cell < 0) continue;
    add_errors(errors, at, &spread.masses[cell * columns], columns,
               &spread.errors[brick * columns * kBrickCells]);
    int start[3];
    double squared = 0;
    for (int j = 0; j < 3; ++j)
      start[j] = -at[j] * kNodesAcrossCell, squared += squared_gap(start[j], kBrickSide);
    if (squared > kSpreadReach) continue;
    const Index end = cells.starts[cell + 1];
    for (Index first = cells.starts[cell]; first < end; first += Spreader::kBatch) {
      spreader.add(bricks, start, first, lesser<Index>(Spreader::kBatch, end - first), columns,
                   nodes);
      checkpoint();
    }
  }
}

void gather_errands(const Job& job, const Bricks& bricks, const SpreadValues& spread,
                    const Cells& queries, Errand* errands, Index count, Row* left_over) {
  Gatherer gatherer(job, bricks, spread, queries);
  for (Index i = 0; i < count;) i += gatherer.serve(errands + i, count - i, left_over);
}

}  // namespace pysmooth::PYSMOOTH_ISA
