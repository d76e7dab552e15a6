#include "sums/series/binning.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Calls body(first, coordinates) for each vector of points. Lanes past the end repeat the last.
template <int kDim, class Body>
PYSMOOTH_INLINE void for_each_vector(const double* x, Index count, const Body& body) {
  Vec coordinates[kDim];
  Index first = 0;
  for (; first + kLanes <= count; first += kLanes) {
    for (int j = 0; j < kDim; ++j) {
      __builtin_prefetch(x + (first + kBinnedAtOnce) * kDim + j * kLanes);
      coordinates[j] = from_lanes([&](int lane) { return x[(first + lane) * kDim + j]; });
    }
    body(first, coordinates);
  }
  if (first == count) return;
  for (int j = 0; j < kDim; ++j) {
    coordinates[j] =
        from_lanes([&](int lane) { return x[lesser(first + lane, count - 1) * kDim + j]; });
  }
  body(first, coordinates);
}

template <int kDim>
void keys_of(const Lattice& lattice, const double* x, Index count, CellKey* keys) {
  const int bits = lattice.bits();
  const Vec last = splat((CellKey{1} << bits) - 1);
  Vec inverse[kDim], turn[kDim], origin[kDim];
  for (int j = 0; j < kDim; ++j) {
    inverse[j] = splat(1 / lattice.width[j]), turn[j] = splat(lattice.turn[j]);
    origin[j] = splat(lattice.origin[j]);
  }
  for_each_vector<kDim>(x, count, [&](Index first, const Vec* coordinates) PYSMOOTH_INLINED {
    Bits key{};
    for (int j = 0; j < kDim; ++j) {
      Vec whole = coordinates[j] * inverse[j] + kRounder - kRounder;
      // On a cycle, the cell one period from zero is the same as the cell at zero.
      if (kDim > 1) whole = (Vec)((Mask)whole & (whole != turn[j]));
      const Vec position = min(max(whole - origin[j], Vec{}), last);
      key = key << bits | ((Bits)(position + kRounder) - (Bits)splat(kRounder));
    }
    __builtin_memcpy(keys + first, &key, sizeof key);
  });
}

template <int kDim>
void offsets_of(const Lattice& lattice, const double* x, Index count, double* offsets) {
  Vec width[kDim], inverse[kDim];
  for (int j = 0; j < kDim; ++j) width[j] = splat(lattice.width[j]), inverse[j] = 1 / width[j];
  for_each_vector<kDim>(x, count, [&](Index first, const Vec* coordinates) PYSMOOTH_INLINED {
    for (int j = 0; j < kDim; ++j) {
      const Vec whole = coordinates[j] * inverse[j] + kRounder - kRounder;
      store(offsets + j * kBinnedAtOnce + first,
            (coordinates[j] - whole * width[j]) * inverse[j] * 2);
    }
  });
}

}  // namespace

void find_keys(const Lattice& lattice, const double* x, Index count, CellKey* keys) {
  const int dim = lattice.dim;
  (dim == 1 ? keys_of<1> : dim == 2 ? keys_of<2> : keys_of<3>)(lattice, x, count, keys);
}

void find_offsets(const Lattice& lattice, const double* x, Index count, double* offsets) {
  const int dim = lattice.dim;
  (dim == 1 ? offsets_of<1> : dim == 2 ? offsets_of<2> : offsets_of<3>)(lattice, x, count, offsets);
}

}  // namespace pysmooth::PYSMOOTH_ISA
