#include "neighbors/census.hpp"

#include <algorithm>
#include <numeric>

namespace pysmooth {

Census::Census(const Space& space, const Index* counts, const Run& run)
    : space(space), tree(space.tree(run)), counts(counts) {
  rows = counts ? std::accumulate(counts, counts + space.size, Index{0}) : space.size;
  if (space.dim == 1) {
    if (!counts) return;
    repeated_ = Buffer<double>(rows);
    double* out = repeated_.data();
    for (Index i = 0; i < tree.size; ++i) {
      out = std::fill_n(out, counts[tree.rows[i]], tree.coordinates[i]);
    }
    return;
  }
  of_point = Buffer<double>(tree.nodes(0) * kFan, 0);
  for (Index i = 0; i < tree.size; ++i) of_point[i] = counts ? counts[tree.rows[i]] : 1;
  of_node = Buffer<double>(tree.node_numbers());
  for (Index block = 0; block < tree.nodes(0); ++block) {
    of_node[block] = std::accumulate(&of_point[block * kFan], &of_point[block * kFan] + kFan, 0.0);
  }
  add_up_levels(tree, of_node.data());
}

}  // namespace pysmooth
