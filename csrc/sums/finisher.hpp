// The interface between the routes and the finishers. For *_simd.cpp files only.
//
// A route yields a tile's moments with bounds on their errors. A finisher turns them into results,
// and needs neither the points nor the route, so moments can be added up before it sees them.
#pragma once

#include "runtime/simd.hpp"
#include "sums/output.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The relative rounding error allowed for in a directly summed moment. It covers both the terms and
// their addition.
constexpr double kRounding = 32 * kEpsilon;

// Nearby queries, one per vector lane.
struct Tile {
  const Row* rows;
  Lanes lanes, leave_out;
  Vec squared_radius;
};

struct Moments {
  PYSMOOTH_INLINE explicit Moments(const MomentLayout& layout)
      : sums(layout.count), errors(layout.columns), floors(layout.columns) {}

  Buffer<Vec> sums;
  // Beyond kRounding, a moment of degree k in column c is off by at most errors[c] * growth^k.
  // floors[c] is a lower bound on the sum of K |value|.
  Buffer<Vec> errors, floors;
  double growth = 0;
  // Whether a weight of exactly zero shows an empty window. A Gaussian's may have underflowed.
  bool compact = false;
};

// The careful route's coordinates: monomials are of (x - centre) * unit. A Gaussian's weights are
// relative to that at the squared distance `nearest`, which is 2^log2_factor.
struct Frame {
  PYSMOOTH_INLINE explicit Frame(int dim) : centre(dim), unit(dim) {}

  Buffer<Vec> centre, unit;
  Vec nearest = {}, log2_factor = {};
};

class Finisher {
 public:
  virtual ~Finisher() = default;

  // Writes the lanes whose error bound meets the promised accuracy, and returns the others.
  virtual Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) = 0;
  // Writes every lane from sums that are as good as any can be.
  virtual void write_careful(const Tile& tile, Lanes lanes, const Vec* at, const Frame& frame,
                             const Vec* sums) = 0;
  virtual void write_empty(const Tile& tile, Lanes lanes) = 0;
};

// The finisher for an output's kind. Each task has its own.
class OwnFinisher {
 public:
  explicit OwnFinisher(const Output& output);
  PYSMOOTH_INLINE ~OwnFinisher() { delete finisher_; }
  OwnFinisher(const OwnFinisher&) = delete;
  PYSMOOTH_INLINE Finisher* operator->() const { return finisher_; }

 private:
  Finisher* finisher_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
