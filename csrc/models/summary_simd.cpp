#include "models/summary.hpp"

#include "finish/common.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void finish_summary(const Summary& summary, const double* queries, const Output& output,
                    Index begin, Index end) {
  const OwnFinisher finisher(output);
  const Index dim = summary.dim, width = output.layout.count;
  Frame frame(dim);
  for (int j = 0; j < dim; ++j) frame.unit[j] = splat(summary.units[j]);
  const Buffer<Vec> at(dim), sums(width);
  for (Index first = begin; first < end; first += kLanes) {
    Row rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = first + lane;
    const Tile tile{rows, first_lanes(end - first), 0, Vec{}};
    for (int j = 0; j < dim; ++j) {
      at[j] = gather(tile, queries + j, dim),
      frame.centre[j] = gather(tile, summary.centres + j, dim);
    }
    for (Index m = 0; m < width; ++m) sums[m] = gather(tile, summary.moments + m, width);
    finisher->write_careful(tile, tile.lanes, at.data(), frame, sums.data());
    checkpoint();
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
