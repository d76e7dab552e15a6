#include "fit/finisher.hpp"
#include "fit/summary.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void finish_summary(const Job& job, const Summary& summary, Index begin, Index end) {
  Finisher finisher(job);
  Frame frame(job.dim);
  frame.nearest = Vec{};
  for (int j = 0; j < job.dim; ++j) frame.unit[j] = splat(summary.units[j]);
  Buffer<Vec> at(job.dim), moments(job.moment_count);
  Row rows[kLanes];
  Tile tile;
  for (Index first = begin; first < end; first += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = lesser(first + lane, end - 1);
    const auto gather = [&](const double* matrix, Index width, Vec* out) {
      for (Index i = 0; i < width; ++i)
        out[i] = from_lanes([&](int lane) { return matrix[rows[lane] * width + i]; });
    };
    gather(summary.queries.at, job.dim, at.data());
    gather(summary.centres, job.dim, frame.centre.data());
    gather(summary.moments, job.moment_count, moments.data());
    tile.start(job, rows, lesser<Index>(kLanes, end - first));
    finisher.write_careful(tile, tile.lanes, at.data(), frame, moments.data());
    checkpoint();
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
