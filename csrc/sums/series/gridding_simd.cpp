#include "sums/series/gridding.hpp"

#include "sums/lagrange_basis.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void add_to_grid(const LagrangeAxis& stencil, const Cells& cells, int columns, Index begin,
                 Index end, double* nodes) {
  constexpr int kWide = kGriddedOrder / kLanes;
  for (Index first = begin; first < end; first += kLanes) {
    Vec bases[2][kMostLagrangeNodes], starts[2];
    for (int j = 0; j < 2; ++j) {
      const Vec offsets =
          select(first_lanes(end - first), load(cells.offsets_on(j) + first), Vec{});
      const Vec place = (offsets + 1) * (kGriddedCell / 2);
      starts[j] = min(max(place - 0.5 + kRounder - kRounder, Vec{}), splat(kGriddedCell));
      lagrange(stencil, place - starts[j], bases[j]);
    }
    for (int k = 0; k < kGriddedOrder; k += kLanes) transpose(bases[1] + k);
    for (int lane = 0; lane < kLanes && first + lane < end; ++lane) {
      Vec line[kWide];
      for (int k = 0; k < kWide; ++k) line[k] = bases[1][k * kLanes + lane];
      const Index corner = starts[0][lane] * kGriddedSide + starts[1][lane];
      for (int c = 0; c < columns; ++c) {
        const double value = cells.values[c * cells.points() + first + lane];
        double* out = nodes + c * kGriddedSide * kGriddedSide + corner;
        for (int i = 0; value != 0 && i < kGriddedOrder; ++i, out += kGriddedSide) {
          const Vec share = splat(value * bases[0][i][lane]);
#pragma GCC unroll 12
          for (int k = 0; k < kWide; ++k)
            store(out + k * kLanes, fma(share, line[k], load(out + k * kLanes)));
        }
      }
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
