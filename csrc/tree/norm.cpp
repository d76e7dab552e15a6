#include "tree/norm.hpp"

#include <stdexcept>

namespace pysmooth {

UnitScale require_direction(UnitScale scale) {
  if (scale.largest > 0) return scale;
  throw std::invalid_argument("a row that is all zeros has no direction, so no cosine distance");
}

Buffer<double> unit_rows(const double* x, Index rows, int dim) {
  Buffer<double> units(rows * dim);
  for (Index first = 0; first < rows * dim; first += dim) {
    const UnitScale scale = require_direction(UnitScale::of_dense(x + first, dim));
    for (Index i = first; i < first + dim; ++i) units[i] = scale(x[i]);
  }
  return units;
}

}  // namespace pysmooth
