#include "sums/series/outskirts.hpp"

#include "sums/direct.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Rounding may put a point outside its cell, by less than this share of the cell's half-width.
constexpr double kSpill = 0.0625;

template <int kDim>
void raise(const Lattice& lattice, const SourceCells sources, const double* position, double side,
           double* log_shares) {
  // In widths: how much farther or nearer a point and a query can be than their cells' centres.
  const double most_play = (1 + side) / 2 * (1 + kSpill);
  Vec at[kDim], factors[kDim];
  for (int j = 0; j < kDim; ++j) {
    at[j] = splat(position[j]);
    factors[j] = splat(-2 * lattice.half_width[j] * lattice.half_width[j]);
  }
  const auto log_sums = [&](Index first, double play) {
    Vec total = load(sources.log_magnitudes + first);
    for (int j = 0; j < kDim; ++j) {
      const Vec apart = abs(load(sources.positions + j * sources.count + first) - at[j]);
      const Vec gap = max(apart + play, Vec{});
      total = fma(gap * gap, factors[j], total);
    }
    return total;
  };
  Vec least = splat(-kInfinity);
  for (Index i = 0; i < sources.count; i += kLanes) least = max(log_sums(i, most_play), least);
  const double floor = max_lanes(least);
  // In a column of zeros the difference is NaN, which raises nothing.
  for (Index i = 0; i < sources.count; i += kLanes)
    store(log_shares + i, max(log_sums(i, -most_play) - floor, load(log_shares + i)));
}

// Below this, weights that have underflowed could matter to a sum.
constexpr double kLeastSum = 0x1p-800;

// The points that matter to the queries in a box, laid out as in the tree.
class List {
 public:
  List(const Job& job, RowList points, RowList queries)
      : job_(job),
        points_(points),
        padded_(ceil_div(points.count, kFan) * kFan),
        values_(job.columns * padded_, 0),
        weights_(2 * padded_),
        kept_(padded_ + kFan) {
    for (int c = 0; c < job.columns; ++c)
      job.sample.gather(points.rows, points.count, c, &values_[c * padded_]);
    bound_weights(queries);
  }

  // A lower bound on every query's sum of K |value|.
  double floor(int column) const {
    Vec total{};
    for (Index i = 0; i < padded_; i += kLanes)
      total = fma(magnitudes(column, i), load(&weights_[padded_ + i]), total);
    return sum_lanes(total);
  }

  // Leaves out the points that are negligible beside these floors.
  Blocks select_points(const double* floors) {
    Row* end = kept_.data();
    for (Index i = 0; i < padded_; i += kLanes) {
      Lanes matter = 0;
      for (int c = 0; c < job_.columns; ++c) {
        matter |= below(splat(floors[c] * (kNegligibleShare / padded_)),
                        magnitudes(c, i) * load(&weights_[i]));
      }
      end = append_lanes(end, i, matter);
    }
    const Index count = end - kept_.data(), blocks = ceil_div(count, kFan);
    const Index dim = job_.dim, columns = job_.columns;
    blocks_ = Buffer<double>(blocks * kFan * (dim + columns));
    double *const coordinates = blocks_.data(), *const values = coordinates + blocks * kFan * dim;
    for (Index i = 0; i < blocks * kFan; ++i) {
      const Index point = kept_[lesser(i, count - 1)], block = i / kFan, place = i % kFan;
      for (Index j = 0; j < dim; ++j)
        coordinates[(block * dim + j) * kFan + place] = coordinate(point, j);
      for (Index c = 0; c < columns; ++c)
        values[(block * columns + c) * kFan + place] = i < count ? values_[c * padded_ + point] : 0;
    }
    return {coordinates, values, blocks};
  }

 private:
  PYSMOOTH_INLINE double coordinate(Index point, Index axis) const {
    return job_.sample.space.x[Index{points_.rows[point]} * job_.dim + axis];
  }
  PYSMOOTH_INLINE Vec magnitudes(int column, Index first) const {
    return abs(load(&values_[column * padded_ + first]));
  }

  void bound_weights(RowList queries) {
    double low[kMostSeriesAxes], high[kMostSeriesAxes];
    for (int j = 0; j < job_.dim; ++j) {
      low[j] = kInfinity, high[j] = -kInfinity;
      for (Index i = 0; i < queries.count; ++i) {
        const double at = job_.windows.queries.at[Index{queries.rows[i]} * job_.dim + j];
        low[j] = lesser(low[j], at), high[j] = greater(high[j], at);
      }
    }
    const double factor = kHalfLog2E / job_.windows.squared_radius;
    for (Index i = 0; i < padded_; i += kLanes) {
      Vec near{}, far{};
      for (int j = 0; j < job_.dim; ++j) {
        const Vec x = from_lanes(
            [&](int lane) { return coordinate(lesser(i + lane, points_.count - 1), j); });
        const Vec gap = max(max(low[j] - x, x - high[j]), Vec{}) * job_.scale[j];
        const Vec span = max(x - low[j], high[j] - x) * job_.scale[j];
        near = fma(gap, gap, near), far = fma(span, span, far);
      }
      Vec bounds[] = {near * factor, far * factor};
      exp2_each<2>(bounds);
      store(&weights_[i], bounds[0]), store(&weights_[padded_ + i], bounds[1]);
    }
  }

  const Job& job_;
  const RowList points_;
  const Index padded_;
  // [column][point], with zeros past the last point.
  Buffer<double> values_;
  // Each point's highest weight in the box, and then each one's lowest.
  Buffer<double> weights_;
  Buffer<Row> kept_;
  Buffer<double> blocks_;
};

}  // namespace

Index sum_from_list(const Job& job, RowList points, RowList queries, Row* left_over) {
  List list(job, points, queries);
  Accumulator sums(job);
  for (int c = 0; c < job.columns; ++c) {
    sums.floor[c] = list.floor(c), sums.error[c] = 2 * kNegligibleShare * sums.floor[c];
    if (sums.floor[c] >= kLeastSum) continue;
    __builtin_memcpy(left_over, queries.rows, queries.count * sizeof(Row));
    return queries.count;
  }
  const Blocks blocks = list.select_points(sums.floor.data());
  DirectSum direct(job);
  Index refused = 0;
  for (Index first = 0; first < queries.count; first += kLanes) {
    const Tile tile = start_tile(job, queries.rows + first, queries.count - first);
    Vec at[kMostSeriesAxes];
    for (int j = 0; j < job.dim; ++j) {
      at[j] = from_lanes([&](int lane) {
        const Index row = tile.rows[tile.lanes >> lane & 1 ? lane : 0];
        return job.windows.queries.at[row * job.dim + j];
      });
    }
    sums.moments.sums.fill(Vec{});
    direct.add(tile, at, &blocks, 1, sums.moments.sums.data());
    for_each_lane(sums.finish(tile, tile.lanes),
                  [&](int lane) { left_over[refused++] = tile.rows[lane]; });
  }
  return refused;
}

void raise_shares(const Lattice& lattice, const SourceCells& sources, const double* position,
                  double side, double* log_shares) {
  (lattice.dim == 1   ? raise<1>
   : lattice.dim == 2 ? raise<2>
                      : raise<3>)(lattice, sources, position, side, log_shares);
}

}  // namespace pysmooth::PYSMOOTH_ISA
