#include "sums/series/transfer_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "sums/series/expansion.hpp"

namespace pysmooth {
namespace {

using Range = TransferGrid::Range;

constexpr int kOrder = kGaussianOrder;
// The cost of the matrices, and that of looking for the occupied cells of one block.
constexpr double kCostOfMatrices = 1e5, kCostOfBlock = 1e4;
// The cost of a product with a spreading or gathering matrix, for each node on one side.
constexpr double kCostOfNode = 60;
// The cost of carrying the bounds along one line of cells.
constexpr double kCostOfBounds = 500;

double spacing_on(const Lattice& lattice, int axis) {
  return 2 * lattice.half_width[axis] / kTransferNodes;
}

// The fewest nodes to each side for which those left out add less than kNegligibleWeight.
int side_for(const Lattice& lattice, int top_degree) {
  const double spacing = std::min(spacing_on(lattice, 0), spacing_on(lattice, 1));
  const auto omitted = [&](int side) {
    // In bandwidths, from the cell's edge to the first node that is left out.
    const double gap = (side + 0.5 - kTransferNodes / 2) * spacing;
    return std::exp(-gap * gap) * std::pow(2 * gap / kSeriesGrowth + 1, top_degree);
  };
  int side = 2 * kTransferNodes;
  while (side <= kWidestSide && omitted(side) > kNegligibleWeight) side += 2;
  return side;
}

// The Chebyshev points, and the matrix that turns values there into coefficients, [point][degree].
struct ChebyshevPoints {
  ChebyshevPoints() {
    for (int i = 0; i < kOrder; ++i) {
      points[i] = cosine(2 * i + 1);
      for (int k = 0; k < kOrder; ++k)
        transform[i][k] = cosine(k * (2 * i + 1)) * (k ? 2 : 1) / kOrder;
    }
  }

  // Of `steps` times pi / (2 kOrder). The angle is reduced first, so that symmetries are exact.
  static double cosine(int steps) {
    const int reduced = std::abs(steps % (4 * kOrder) - 2 * kOrder) - kOrder;
    return std::sin(std::numbers::pi * reduced / (2 * kOrder));
  }

  std::array<double, kOrder> coefficients(const std::array<double, kOrder>& values) const {
    std::array<double, kOrder> sums = {};
    for (int i = 0; i < kOrder; ++i) {
      for (int k = 0; k < kOrder; ++k) sums[k] += values[i] * transform[i][k];
    }
    return sums;
  }

  double points[kOrder], transform[kOrder][kOrder];
};

// With v the offset from a query to a node, w that from a point to the node, and He a Hermite
// polynomial, u^p K(u) is sqrt(2 / pi) times the integral of He_p(2v) exp(-v^2) exp(-w^2).
void tabulate_nodes(const Job& job, const Lattice& lattice, TransferGrid& grid) {
  const ChebyshevPoints chebyshev;
  const double deviation = std::sqrt(job.windows.squared_radius);
  grid.powers = job.top_degree + 1;
  grid.matrices = Buffer<double>(Index{2} * (grid.powers + 1) * grid.side * kOrder);
  for (int axis = 0; axis < 2; ++axis) {
    const double spacing = spacing_on(lattice, axis);
    for (int node = 0; node < grid.side; ++node) {
      std::array<double, kOrder> offsets, values, lower = {};
      for (int i = 0; i < kOrder; ++i) {
        offsets[i] = (node + 0.5) * spacing - lattice.half_width[axis] * chebyshev.points[i];
        values[i] = std::exp(-offsets[i] * offsets[i]);
      }
      std::copy_n(chebyshev.coefficients(values).data(), kOrder,
                  grid.spreading(axis) + node * kOrder);
      double factor = std::sqrt(2 / std::numbers::pi) * spacing;
      for (int power = 0; power < grid.powers; ++power, factor *= deviation) {
        const std::array<double, kOrder> coefficients = chebyshev.coefficients(values);
        double* const row = grid.gathering(axis, power) + node * kOrder;
        for (int k = 0; k < kOrder; ++k) row[k / 2 + k % 2 * kOrder / 2] = factor * coefficients[k];
        for (int i = 0; i < kOrder; ++i)
          lower[i] = std::exchange(values[i], 2 * offsets[i] * values[i] - power * lower[i]);
      }
    }
  }
}

using Block = std::array<Index, 2>;

// Numbers the blocks that lie within the lattice's reach of these query cells, and lists them.
std::vector<Block> blocks_in_reach(const Lattice& lattice, std::span<const CellKey> query_cells,
                                   HashTable& numbers) {
  std::vector<Block> blocks;
  for (const CellKey key : query_cells) {
    Block first, last;
    for (int j = 0; j < 2; ++j) {
      first[j] = (lattice.position(key, j) - lattice.reach[j]) / TransferGrid::kBlock[j];
      last[j] = (lattice.position(key, j) + lattice.reach[j]) / TransferGrid::kBlock[j];
    }
    for (Index row = first[0]; row <= last[0]; ++row) {
      for (Index column = first[1]; column <= last[1]; ++column) {
        if (numbers.insert(TransferGrid::block_key(row, column)) == std::ssize(blocks))
          blocks.push_back({row, column});
      }
    }
  }
  return blocks;
}

// Appends a block's occupied cells to `sources`, and returns a layer that just holds their nodes.
// Adds the products that their spreading takes to `products`.
TransferGrid::Layer lay_out(const Expansion& expansion, const TransferGrid& grid, Block block,
                            std::vector<TransferGrid::Source>& sources, double& products) {
  const Lattice& lattice = expansion.lattice;
  const Index begin = std::ssize(sources);
  // Near the lattice's ends, cells would reach nodes that have no number. No query reaches them.
  Range cells[2];
  for (int j = 0; j < 2; ++j) {
    cells[j] = {std::max<Index>(block[j] * TransferGrid::kBlock[j], lattice.reach[j]),
                std::min((block[j] + 1) * TransferGrid::kBlock[j],
                         (Index{1} << lattice.bits()) - lattice.reach[j])};
  }
  Index lowest = cells[1].end, highest = cells[1].begin;
  for (Index row = cells[0].begin; row < cells[0].end; ++row) {
    const Index before = std::ssize(sources);
    for (Index column = cells[1].begin; column < cells[1].end; ++column) {
      const CellKey key = lattice.wrapped(row * lattice.stride(0) + column);
      if (const Index cell = expansion.cells.table.find(key); cell >= 0)
        sources.push_back({cell, {row, column}});
    }
    if (std::ssize(sources) == before) continue;
    const Index low = sources[before].position[1], high = sources.back().position[1];
    products += std::ssize(sources) - before + grid.strips_around(low, high).size();
    lowest = std::min(lowest, low), highest = std::max(highest, high);
  }
  if (std::ssize(sources) == begin) return {};
  return {{begin, std::ssize(sources)},
          grid.nodes_around(sources[begin].position[0], sources.back().position[0]),
          grid.strips_around(lowest, highest),
          0};
}

}  // namespace

bool suits_transfer(const Lattice& lattice, int top_degree) {
  // Under uneven values, weights far below kNegligibleWeight matter.
  if (lattice.dim != 2 || lattice.for_uneven_values) return false;
  // The lattice's margin must also have room for the nodes, whose numbers cannot be negative.
  const Index margin = kTransferNodes * std::min(lattice.reach[0], lattice.reach[1]);
  return side_for(lattice, top_degree) <= std::min<Index>(kWidestSide, margin);
}

TransferCosts::TransferCosts(const Job& job, const Lattice& lattice)
    : columns_(job.columns), moments_(job.moment_count) {
  const int side = side_for(lattice, job.top_degree);
  product_ = kCostOfNode * side, strips_per_cell_ = 2.0 * side / kStripWidth + 1;
  for (int c = 0; c < job.columns; ++c) powers_ += job.degree(c) + 1;
}

double TransferCosts::of_reading(double loneliness) const {
  const double strips = std::min(strips_per_cell_, loneliness * kTransferNodes / kStripWidth);
  const double lines = 1 + strips * kStripWidth / kTransferNodes;
  return product_ * (moments_ + strips * powers_) + kCostOfBounds * lines;
}

double TransferCosts::of_spreading(double occupied, double area) const {
  // A layer's margins add half as many strips again.
  const double strips = 1.5 * area * kTransferNodes / kStripWidth;
  return of_products(occupied + std::min(occupied * strips_per_cell_, strips));
}

std::unique_ptr<TransferGrid> make_transfer_grid(const Job& job, const Expansion& expansion,
                                                 std::span<const CellKey> query_cells,
                                                 double savings, const Run& run) {
  auto made = std::make_unique<TransferGrid>();
  TransferGrid& grid = *made;
  grid.side = side_for(expansion.lattice, job.top_degree);
  const std::vector<Block> blocks = blocks_in_reach(expansion.lattice, query_cells, grid.blocks);
  savings -= kCostOfMatrices + kCostOfBlock * blocks.size();
  if (savings <= 0) return nullptr;

  grid.layers = Buffer<TransferGrid::Layer>(std::ssize(blocks));
  std::vector<TransferGrid::Source> sources;
  double products = 0;
  Index size = 0;
  parallel_ranges(run.serial(), grid.layers.size(), 256, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      TransferGrid::Layer& layer = grid.layers[i];
      layer = lay_out(expansion, grid, blocks[i], sources, products);
      layer.start = size;
      size += job.columns * layer.strips.size() * layer.rows.size() * kStripWidth;
    }
  });
  if (TransferCosts(job, expansion.lattice).of_products(products) > savings ||
      size > most_stored(job)) {
    return nullptr;
  }

  grid.sources = Buffer<TransferGrid::Source>(std::ssize(sources));
  std::copy(sources.begin(), sources.end(), grid.sources.data());
  grid.values = Buffer<double>(size);
  tabulate_nodes(job, expansion.lattice, grid);
  parallel_for(run, grid.layers.size(), [&](Index i) {
    PYSMOOTH_DISPATCH(spread_block)(job.sample, expansion, grid, grid.layers[i]);
  });
  return made;
}

}  // namespace pysmooth
