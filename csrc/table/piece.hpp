// A tensor Chebyshev polynomial on a box.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

constexpr int kMostTableAxes = 3;
// The most Chebyshev polynomials along one axis.
constexpr int kMostPieceSize = 32;

struct Piece {
  // For each response, a C-ordered array of shape `sizes`.
  const double* coefficients = nullptr;
  // (a - low) * scale - 1 lies in [-1, 1]. The scale is 0 on an axis without width.
  double low[kMostTableAxes] = {}, scale[kMostTableAxes] = {};
  int sizes[kMostTableAxes] = {1, 1, 1};

  void set_axis(int axis, double from, double to, int size) {
    const double factor = 2 / (to - from);
    low[axis] = from, scale[axis] = factor < kInfinity ? factor : 0, sizes[axis] = size;
  }

  Index terms() const { return sizes[0] * sizes[1] * sizes[2]; }

  template <int kDim>
  PYSMOOTH_INLINE void evaluate(const double* at, int responses, double* values) const {
    double basis[kDim][kMostPieceSize];
    for (int axis = 0; axis < kDim; ++axis) {
      const double t = (at[axis] - low[axis]) * scale[axis] - 1;
      double now = 1, next = t;
      for (int k = 0; k < sizes[axis]; ++k) {
        basis[axis][k] = now;
        const double after = 2 * t * next - now;
        now = next, next = after;
      }
    }
    const double* term = coefficients;
    for (int response = 0; response < responses; ++response) {
      values[response] = contract<kDim, 0>(basis, term);
    }
  }

 private:
  // Sums over this axis and the later ones, and moves `term` past the coefficients that it used.
  template <int kDim, int kAxis>
  PYSMOOTH_INLINE double contract(const double (*basis)[kMostPieceSize],
                                  const double*& term) const {
    if constexpr (kAxis == kDim) {
      return *term++;
    } else {
      double sum = 0;
      for (int k = 0; k < sizes[kAxis]; ++k) {
        sum += basis[kAxis][k] * contract<kDim, kAxis + 1>(basis, term);
      }
      return sum;
    }
  }
};

// Pieces of one shape that are in no table yet. `low` and `high` have a row of `dim` for each.
struct LoosePieces {
  int dim, responses;
  const double *low, *high, *coefficients;
  const Index* sizes;
};

// The values of piece owners[i] at point i.
void evaluate_pieces(const LoosePieces& pieces, const Index* owners, const double* at, Index count,
                     double* values, const Run& run);

}  // namespace pysmooth
