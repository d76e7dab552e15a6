#include "sums/series/outskirts.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// In widths: how much farther or nearer two points can be than their cells' centres. Rounding may
// put each a little outside its cell.
constexpr double kPlay = 1.0625;

template <int kDim>
void raise(const Lattice& lattice, const SourceCells sources, const double* position,
           double* log_shares) {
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
  for (Index i = 0; i < sources.count; i += kLanes) least = max(log_sums(i, kPlay), least);
  const double floor = max_lanes(least);
  // In a column of zeros the difference is NaN, which raises nothing.
  for (Index i = 0; i < sources.count; i += kLanes)
    store(log_shares + i, max(log_sums(i, -kPlay) - floor, load(log_shares + i)));
}

}  // namespace

void raise_shares(const Lattice& lattice, const SourceCells& sources, const double* position,
                  double* log_shares) {
  (lattice.dim == 1   ? raise<1>
   : lattice.dim == 2 ? raise<2>
                      : raise<3>)(lattice, sources, position, log_shares);
}

}  // namespace pysmooth::PYSMOOTH_ISA
