#include "sums/series/gridding.hpp"

#include "sums/lagrange_basis.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Stencils are padded with zeros, so that they start at a multiple of this many rows and at an
// aligned vector along the rows. Many points then share one padded stencil, which is their block.
constexpr int kBlockRows = 4;

// From half-widths around a cell's centre to spacings from its edge.
PYSMOOTH_INLINE Vec in_spacings(const Stencil& stencil, Vec offsets) {
  return (offsets + 1) * (0.5 * stencil.cell);
}

PYSMOOTH_INLINE Vec first_nodes(const Stencil& stencil, Vec places) {
  return min(max(places - 0.5 + kRounder - kRounder, Vec{}), splat(stencil.cell));
}

// Where a padded stencil starts on an axis.
template <int kMultiple>
PYSMOOTH_INLINE Index rounded_down(const Stencil& stencil, Index node) {
  return lesser<Index>(node / kMultiple * kMultiple, stencil.cell - kMultiple);
}

// The Lagrange weights of the nodes, for one vector of points.
template <int kNodes>
class Shares {
 public:
  static constexpr int kWide = kNodes / kLanes + 1;

  // `point(lane)` is each lane's place in `cells`.
  template <class Point>
  PYSMOOTH_INLINE void find(const Stencil& stencil, const Cells& cells, const Point& point) {
    Vec starts[2], along[kMostLagrangeNodes];
    for (int j = 0; j < 2; ++j) {
      const double* const offsets = cells.offsets_on(j);
      const Vec places =
          in_spacings(stencil, from_lanes([&](int lane) { return offsets[point(lane)]; }));
      starts[j] = first_nodes(stencil, places);
      lagrange(stencil.axis, places - starts[j], j ? along : across_ + kBlockRows);
    }
    for (int k = 0; k < kBlockRows; ++k) across_[k] = across_[kBlockRows + kNodes + k] = Vec{};
    for (int k = 0; k < kNodes; k += kLanes) transpose(along + k);
    for (int lane = 0; lane < kLanes; ++lane) {
      const Index start = starts[1][lane], aligned = rounded_down<kLanes>(stencil, start);
      first_rows_[lane] = starts[0][lane], first_columns_[lane] = aligned;
      double* const line = lines_[lane];
      store(line, Vec{}), store(line + kNodes, Vec{});
      for (int k = 0; k < kNodes; k += kLanes) store(line + (start - aligned) + k, along[k + lane]);
    }
  }

  // For one lane: where its rows and its padded lines start, the weight of a row of nodes, and the
  // weights along a row. A row may lie up to kBlockRows outside the stencil.
  PYSMOOTH_INLINE Index first_row(int lane) const { return first_rows_[lane]; }
  PYSMOOTH_INLINE Index first_column(int lane) const { return first_columns_[lane]; }
  PYSMOOTH_INLINE double of_row(int lane, Index row) const {
    return across_[kBlockRows + row][lane];
  }
  PYSMOOTH_INLINE const double* line(int lane) const { return lines_[lane]; }

 private:
  Vec across_[kMostLagrangeNodes + 2 * kBlockRows];
  alignas(Vec) double lines_[kLanes][kNodes + kLanes];
  Index first_rows_[kLanes], first_columns_[kLanes];
};

constexpr Index kAddedTogether = 32;

// Adds up to kAddedTogether points of one block, whose first row is `top` and whose first node is
// `corner`. Each node is stored once for all of them.
template <int kNodes>
void add_block(const Stencil& stencil, const Cells& cells, int columns, const Index* points,
               Index count, Index top, double* corner) {
  constexpr int kWide = Shares<kNodes>::kWide;
  Shares<kNodes> all[kAddedTogether / kLanes];
  for (Index i = 0; i < count; i += kLanes)
    all[i / kLanes].find(stencil, cells,
                         [&](int lane) { return points[lesser(i + lane, count - 1)]; });
  const Index side = stencil.side;
  alignas(Vec) double of_rows[kAddedTogether][kNodes + kBlockRows];
  const double* lines[kAddedTogether];
  for (Index p = 0; p < count; ++p) {
    const Shares<kNodes>& shares = all[p / kLanes];
    const int lane = p % kLanes;
    lines[p] = shares.line(lane);
    for (int i = 0; i < kNodes + kBlockRows; ++i)
      of_rows[p][i] = shares.of_row(lane, top + i - shares.first_row(lane));
  }
  for (int c = 0; c < columns; ++c) {
    double values[kAddedTogether];
    for (Index p = 0; p < count; ++p) values[p] = cells.value(points[p], c);
    double* out = corner + c * side * side;
    for (int i = 0; i < kNodes + kBlockRows; ++i, out += side) {
      Vec sums[kWide] = {};
      for (Index p = 0; p < count; ++p) {
        const Vec share = splat(values[p] * of_rows[p][i]);
#pragma GCC unroll 17
        for (int k = 0; k < kWide; ++k) sums[k] = fma(share, load(lines[p] + k * kLanes), sums[k]);
      }
#pragma GCC unroll 17
      for (int k = 0; k < kWide; ++k) store(out + k * kLanes, load(out + k * kLanes) + sums[k]);
    }
  }
}

}  // namespace

void add_to_grid(const Stencil& stencil, const Cells& cells, int columns, Index begin, Index end,
                 double* nodes) {
  // A counting sort by block.
  const Index count = end - begin, across = stencil.cell / kLanes;
  const Index blocks = stencil.cell / kBlockRows * across;
  const Buffer<Index> block_of(count), ends(blocks + 1, 0), sorted(count);
  for (Index i = 0; i < count; i += kLanes) {
    Vec starts[2];
    for (int j = 0; j < 2; ++j) {
      const Vec offsets =
          select(first_lanes(count - i), load(cells.offsets_on(j) + begin + i), Vec{});
      starts[j] = first_nodes(stencil, in_spacings(stencil, offsets));
    }
    for (int lane = 0; lane < kLanes && i + lane < count; ++lane) {
      block_of[i + lane] =
          rounded_down<kBlockRows>(stencil, starts[0][lane]) / kBlockRows * across +
          rounded_down<kLanes>(stencil, starts[1][lane]) / kLanes;
      ++ends[block_of[i + lane] + 1];
    }
  }
  for (Index block = 0; block < blocks; ++block) ends[block + 1] += ends[block];
  for (Index i = 0; i < count; ++i) sorted[ends[block_of[i]]++] = begin + i;

  const auto add =
      stencil.axis.order == kShortStencil ? add_block<kShortStencil> : add_block<kLongStencil>;
  for (Index block = 0, first = 0; block < blocks; first = ends[block++]) {
    const Index top = block / across * kBlockRows;
    double* const corner = nodes + top * stencil.side + block % across * kLanes;
    for (; first < ends[block]; first += kAddedTogether) {
      const Index size = lesser(kAddedTogether, ends[block] - first);
      add(stencil, cells, columns, &sorted[first], size, top, corner);
    }
  }
}

void read_from_grid(const Stencil& stencil, const Cells& cells, Index columns, Index begin,
                    Index end, const double* nodes, double* out) {
  constexpr int kWide = Shares<kLongStencil>::kWide;
  const Index side = stencil.side, count = end - begin;
  Shares<kLongStencil> all[kReadTogether / kLanes];
  for (Index i = 0; i < count; i += kLanes)
    all[i / kLanes].find(stencil, cells,
                         [&](int lane) { return lesser(begin + i + lane, end - 1); });
  // One column's nodes stay in the first-level cache for all the queries.
  for (Index c = 0; c < columns; ++c) {
    for (Index query = 0; query < count; ++query) {
      const Shares<kLongStencil>& shares = all[query / kLanes];
      const int lane = query % kLanes;
      const double* from =
          nodes + (c * side + shares.first_row(lane)) * side + shares.first_column(lane);
      Vec sums[kWide] = {}, total{};
      for (int i = 0; i < kLongStencil; ++i, from += side) {
        const Vec share = splat(shares.of_row(lane, i));
#pragma GCC unroll 17
        for (int k = 0; k < kWide; ++k) sums[k] = fma(share, load(from + k * kLanes), sums[k]);
      }
#pragma GCC unroll 17
      for (int k = 0; k < kWide; ++k)
        total = fma(sums[k], load(shares.line(lane) + k * kLanes), total);
      out[c * kReadTogether + query] = sum_lanes(total);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
