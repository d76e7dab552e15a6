#include "sums/proxies.hpp"

#include "sums/lagrange_basis.hpp"
#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void weigh_proxies(const ProxyGrid& grid, const Blocks* sources, int count, int dim, int columns,
                   double* weights) {
  Buffer<Vec> sums(columns * grid.size, Vec{});
  // The axes of the grid fill the last places; the others have the single polynomial 1.
  Vec basis[kMostProxyAxes][kMostProxyOrder];
  int sizes[kMostProxyAxes];
  const int unused = kMostProxyAxes - grid.axes;
  for (int a = 0; a < kMostProxyAxes; ++a) {
    basis[a][0] = splat(1), sizes[a] = a < unused ? 1 : grid.order;
  }
  for (const Blocks* source = sources; source < sources + count; ++source) {
    for (Index i = 0; i < source->count * kFan; i += kLanes) {
      const double* x = source->coordinates + i / kFan * dim * kFan + i % kFan;
      const double* v = source->values + i / kFan * columns * kFan + i % kFan;
      for (int a = 0; a < grid.axes; ++a) {
        lagrange(grid.along[a], load(x + grid.axis[a] * kFan), basis[unused + a]);
      }
      Vec* sum = sums.data();
      for (int c = 0; c < columns; ++c) {
        for (int k0 = 0; k0 < sizes[0]; ++k0) {
          for (int k1 = 0; k1 < sizes[1]; ++k1) {
            const Vec outer = load(v + c * kFan) * basis[0][k0] * basis[1][k1];
            for (int k2 = 0; k2 < sizes[2]; ++k2, ++sum) *sum = fma(outer, basis[2][k2], *sum);
          }
        }
      }
    }
  }
  for (Index i = 0; i < sums.size(); ++i) weights[i] = sum_lanes(sums[i]);
}

}  // namespace pysmooth::PYSMOOTH_ISA
