#include "finish/kept.hpp"

#include "finish/common.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void finish_kept(const KeptMoments& kept, const double* queries, const Output& output, Index begin,
                 Index end) {
  const OwnFinisher finisher(output);
  const Index dim = output.layout.dim, width = output.layout.count;
  Frame frame(dim);
  for (int j = 0; j < dim; ++j) frame.unit[j] = splat(kept.units[j]);
  const Buffer<Vec> at(dim), sums(width);
  for (Index first = begin; first < end; first += kLanes) {
    Row rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = first + lane;
    const Tile tile{rows, first_lanes(end - first), 0, Vec{}};
    for (int j = 0; j < dim; ++j) {
      at[j] = gather(tile, queries + j, dim),
      frame.centre[j] = gather(tile, kept.centres + j, kept.shared ? 0 : dim);
    }
    for (Index m = 0; m < width; ++m)
      sums[m] = gather(tile, kept.moments + m, kept.shared ? 0 : width);
    finisher->write_careful(tile, tile.lanes, at.data(), frame, sums.data());
    checkpoint();
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
