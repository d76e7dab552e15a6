#include "table/piece.hpp"

#include "runtime/dispatch.hpp"

namespace pysmooth {

void evaluate_pieces(const LoosePieces& pieces, const Index* owners, const double* at, Index count,
                     double* values, const Run& run) {
  const int responses = pieces.responses;
  with_dim(pieces.dim, [&]<int kDim>() {
    if constexpr (kDim > 0) {
      parallel_ranges(run, count, 1024, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
          Piece piece;
          for (int axis = 0; axis < kDim; ++axis) {
            const Index entry = owners[i] * kDim + axis;
            piece.set_axis(axis, pieces.low[entry], pieces.high[entry], pieces.sizes[axis]);
          }
          piece.coefficients = pieces.coefficients + owners[i] * responses * piece.terms();
          piece.evaluate<kDim>(at + i * kDim, responses, values + i * responses);
        }
      });
    }
  });
}

}  // namespace pysmooth
