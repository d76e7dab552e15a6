#include "tree/tree.hpp"

#include <algorithm>
#include <numeric>

#include "tree/spatial_order.hpp"

namespace pysmooth {
namespace {

// Sets a node's box from its eight points or children, whose arrays are `stride` apart per axis.
void enclose(const Tree& tree, int level, Index node, const double* lows, const double* highs,
             Index stride) {
  double* box = tree.boxes_under(level, node / kFan) + node % kFan;
  for (int j = 0; j < tree.dim; ++j, lows += stride, highs += stride, box += 2 * kFan) {
    double low = lows[0], high = highs[0];
    for (int i = 1; i < kFan; ++i) low = lesser(low, lows[i]), high = greater(high, highs[i]);
    // The last node's box also stands in for the siblings that it lacks.
    const Index copies = node + 1 == tree.nodes(level) ? kFan - node % kFan : 1;
    for (Index i = 0; i < copies; ++i) box[i] = low, box[kFan + i] = high;
  }
}

}  // namespace

Tree::Tree(const double* x, const Row* subset, Index size, int dim, const double* scale,
           const Run& run)
    : size(size), dim(dim) {
  do {
    first_parent[levels + 1] = first_parent[levels] + nodes(levels + 1);
  } while (nodes(levels++) > kFan);

  const Buffer<double> records = spatial_order(x, subset, size, dim, scale, run);
  coordinates = Buffer<double>(nodes(0) * kFan * dim);
  rows = Buffer<Row>(nodes(0) * kFan);
  boxes = Buffer<double>(node_numbers() * 2 * dim);
  parallel_ranges(run, nodes(0), 4096, [&](Index begin, Index end) {
    for (Index node = begin; node < end; ++node) {
      double* out = coordinates.data() + node * kFan * dim;
      for (int i = 0; i < kFan; ++i) {
        const double* record = &records[lesser(node * kFan + i, size - 1) * (dim + 1)];
        for (int j = 0; j < dim; ++j) out[j * kFan + i] = record[j];
        rows[node * kFan + i] = static_cast<Row>(record[dim]);
      }
      enclose(*this, 0, node, out, out, kFan);
    }
  });
  for (int level = 1; level < levels; ++level) {
    for (Index node = 0; node < nodes(level); ++node) {
      const double* children = boxes_under(level - 1, node);
      enclose(*this, level, node, children, children + kFan, 2 * kFan);
    }
  }
}

void add_up_levels(const Tree& tree, double* totals) {
  for (int level = 0; level < tree.levels; ++level) {
    double* here = totals + tree.node_number(level, 0);
    for (Index node = 0; level > 0 && node < tree.nodes(level); ++node) {
      const double* children = totals + tree.node_number(level - 1, node * kFan);
      here[node] = std::accumulate(children, children + kFan, 0.0);
    }
    std::fill(here + tree.nodes(level), totals + tree.node_number(level + 1, 0), 0.0);
  }
}

}  // namespace pysmooth
