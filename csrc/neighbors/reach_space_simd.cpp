#include "neighbors/reach.hpp"
#include "neighbors/shell.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void reach_in_space(const Census& census, const ReachRequest& request, const Tree& order,
                    Index begin, Index end) {
  with_dim(order.dim, [&]<int kDim> {
    Shell<kDim> shell(census);
    for (Index i = begin; i < end; ++i) {
      request.squared[order.rows[i]] =
          greater(shell.squared_reach(order, i, request.rank(census, i)), request.at_least);
    }
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA
