#include "sums/series/gridding.hpp"

namespace pysmooth {

Stencil::Stencil(int cell, int order) : cell(cell), side(cell + order) {
  double even[kMostLagrangeNodes];
  for (int k = 0; k < order; ++k) even[k] = static_cast<double>(k + 1 - order / 2) / cell;
  axis.lay_out(-cell, cell, even, order);
}

}  // namespace pysmooth
