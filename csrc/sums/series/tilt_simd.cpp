#include "sums/series/tilt.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void tilt_cell(const Lattice& lattice, const Tilt& tilt, int columns, const Cells& plain,
               Index from, const Cells& tilted, Index to) {
  constexpr int kTogether = 4, kBatch = 16 * kTogether * kLanes;
  const Index begin = plain.starts[from], count = plain.starts[from + 1] - begin;
  double rates[kMostTiltedAxes];
  for (int j = 0; j < lattice.dim; ++j) {
    rates[j] = 2 * kHalfLog2E * tilt.shift(lattice, j) * lattice.half_width[j];
    __builtin_memcpy(&tilted.offsets[j * tilted.points() + tilted.starts[to]],
                     plain.offsets_on(j) + begin, count * sizeof(double));
  }
  const double at_centre = tilt.source_factor(lattice, plain.keys[from]);
  for (Index first = 0; first < count; first += kBatch) {
    if (first % (1024 * kBatch) == 0) checkpoint();
    const Index size = lesser<Index>(kBatch, count - first);
    alignas(Vec) double factors[kBatch];
    for (Index i = 0; i < size; i += kTogether * kLanes) {
      Vec powers[kTogether] = {};
      for (int t = 0; t < kTogether && i + t * kLanes < size; ++t) {
        const Index place = i + t * kLanes;
        for (int j = 0; j < lattice.dim; ++j) {
          const Vec offsets = load(plain.offsets_on(j) + begin + first + place);
          powers[t] += rates[j] * select(first_lanes(size - place), offsets, Vec{});
        }
      }
      exp2_each<kTogether>(powers);
      for (int t = 0; t < kTogether; ++t) store(factors + i + t * kLanes, powers[t] * at_centre);
    }
    for (int c = 0; c < columns; ++c) {
      double* const out = &tilted.values[c * tilted.points() + tilted.starts[to] + first];
      if (c < plain.first_column) {
        __builtin_memcpy(out, factors, size * sizeof(double));
        continue;
      }
      const double* const values =
          &plain.values[(c - plain.first_column) * plain.points() + begin + first];
      for (Index i = 0; i < size; ++i) out[i] = values[i] * factors[i];
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
