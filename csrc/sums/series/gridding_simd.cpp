#include "sums/series/gridding.hpp"

#include "sums/lagrange_basis.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The Lagrange weights of the nodes, for one vector of points.
template <int kNodes>
class Shares {
 public:
  static constexpr int kWide = kNodes / kLanes;

  PYSMOOTH_INLINE void find(const Stencil& stencil, const Cells& cells, Index first, Index end) {
    Vec starts[2];
    for (int j = 0; j < 2; ++j) {
      const Vec offsets =
          select(first_lanes(end - first), load(cells.offsets_on(j) + first), Vec{});
      const Vec place = (offsets + 1) * (0.5 * stencil.cell);
      starts[j] = min(max(place - 0.5 + kRounder - kRounder, Vec{}), splat(stencil.cell));
      lagrange(stencil.axis, place - starts[j], bases_[j]);
    }
    for (int k = 0; k < kNodes; k += kLanes) transpose(bases_[1] + k);
    corners_ = fma(starts[0], splat(stencil.side), starts[1]);
  }

  // For one lane: its first node, the weight of a row of nodes, and vector k of the weights along a
  // row.
  PYSMOOTH_INLINE Index corner(int lane) const { return corners_[lane]; }
  PYSMOOTH_INLINE double of_row(int lane, int row) const { return bases_[0][row][lane]; }
  PYSMOOTH_INLINE Vec along_row(int lane, int k) const { return bases_[1][k * kLanes + lane]; }

 private:
  Vec bases_[2][kMostLagrangeNodes], corners_;
};

template <int kNodes>
void add(const Stencil& stencil, const Cells& cells, int columns, Index begin, Index end,
         double* nodes) {
  constexpr int kWide = Shares<kNodes>::kWide;
  const Index side = stencil.side;
  constexpr Index kBatch = 32;
  Shares<kNodes> all[kBatch / kLanes];
  for (Index first = begin; first < end; first += kBatch) {
    const Index count = lesser(kBatch, end - first);
    for (Index i = 0; i < count; i += kLanes) all[i / kLanes].find(stencil, cells, first + i, end);
    // One column's nodes stay in the first-level cache for the whole batch.
    for (int c = 0; c < columns; ++c) {
      for (Index point = 0; point < count; ++point) {
        const Shares<kNodes>& shares = all[point / kLanes];
        const int lane = point % kLanes;
        Vec line[kWide];
        for (int k = 0; k < kWide; ++k) line[k] = shares.along_row(lane, k);
        const double value = cells.value(first + point, c);
        double* out = nodes + c * side * side + shares.corner(lane);
        for (int i = 0; value != 0 && i < kNodes; ++i, out += side) {
          const Vec share = splat(value * shares.of_row(lane, i));
#pragma GCC unroll 16
          for (int k = 0; k < kWide; ++k)
            store(out + k * kLanes, fma(share, line[k], load(out + k * kLanes)));
        }
      }
    }
  }
}

}  // namespace

void add_to_grid(const Stencil& stencil, const Cells& cells, int columns, Index begin, Index end,
                 double* nodes) {
  const auto loop = stencil.axis.order == kShortStencil ? add<kShortStencil> : add<kLongStencil>;
  loop(stencil, cells, columns, begin, end, nodes);
}

void read_from_grid(const Stencil& stencil, const Cells& cells, Index columns, Index begin,
                    Index end, const double* nodes, double* out) {
  constexpr int kWide = Shares<kLongStencil>::kWide;
  const Index side = stencil.side, count = end - begin;
  Shares<kLongStencil> all[kReadTogether / kLanes];
  for (Index i = 0; i < count; i += kLanes) all[i / kLanes].find(stencil, cells, begin + i, end);
  // One column's nodes stay in the first-level cache for all the queries.
  for (Index c = 0; c < columns; ++c) {
    for (Index query = 0; query < count; ++query) {
      const Shares<kLongStencil>& shares = all[query / kLanes];
      const int lane = query % kLanes;
      const double* from = nodes + c * side * side + shares.corner(lane);
      Vec sums[kWide] = {}, total{};
      for (int i = 0; i < kLongStencil; ++i, from += side) {
        const Vec share = splat(shares.of_row(lane, i));
#pragma GCC unroll 16
        for (int k = 0; k < kWide; ++k) sums[k] = fma(share, load(from + k * kLanes), sums[k]);
      }
#pragma GCC unroll 16
      for (int k = 0; k < kWide; ++k) total = fma(sums[k], shares.along_row(lane, k), total);
      out[c * kReadTogether + query] = sum_lanes(total);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
