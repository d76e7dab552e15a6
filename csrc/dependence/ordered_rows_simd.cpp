#include "dependence/row_weights.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// kColumns is 1, which keeps the sums in registers, or 0 for any number.
template <int kColumns>
void add_tile(RowWeights& weights, const ClusterSums& sums) {
  const int columns = kColumns ? kColumns : sums.columns;
  const Buffer<Vec> storage(2 * columns, Vec{});
  Vec registers[2] = {};
  Vec *const within = kColumns ? registers : storage.data(), *const totals = within + columns;
  const Vec inverse_norm = 1 / gather(weights.tile, sums.norms, 1);
  Vec squares{}, squared_shares{};
  const auto close_cluster = [&] {
    const Vec share = squares * inverse_norm, growth = 1 / (1 - share);
    squared_shares = fma(share, share, squared_shares), squares = Vec{};
    for (int c = 0; c < columns; ++c) {
      const Vec held_out = within[c] * growth;
      totals[c] = fma(held_out, held_out, totals[c]), within[c] = Vec{};
    }
  };
  Index cluster = -1;
  weights.for_each_row([&](Index row, Vec w) {
    if (sums.clusters[row] != cluster) close_cluster(), cluster = sums.clusters[row];
    const double* values = sums.values + row * (1 + columns);
    const Vec weighted = w * values[0];
    squares = fma(weighted, weighted, squares);
    for (int c = 0; c < columns; ++c) within[c] = fma(w, splat(values[1 + c]), within[c]);
  });
  close_cluster();
  const Tile& tile = weights.tile;
  for (int c = 0; c < columns; ++c)
    scatter(tile, tile.lanes, totals[c], sums.results + c, columns + 1);
  scatter(tile, tile.lanes, squared_shares, sums.results + columns, columns + 1);
}

// After this many time steps without a row, the earlier rows count as independent of the later.
constexpr Index kLongestPause = 256;

// One column's sum so far. With u = w * size, `past` is the sum over k >= 1 of rho(k) * u[i - k],
// which follows the same recursion as rho does.
struct Running {
  Vec total, u[2], past[2];
  // The sum of u over the rows of the current step.
  Vec next;

  PYSMOOTH_INLINE void close_step(const SeriesSums::Recursion& rho) {
    const Vec earlier = fma(splat(rho.second), u[1] + past[1], rho.at_lag_one * u[0]);
    past[1] = past[0], past[0] = fma(splat(rho.first), past[0], earlier);
    u[1] = u[0], u[0] = next;
    total = fma(next, next + (past[0] + past[0]), total), next = Vec{};
  }
};

template <int kColumns>
void add_tile(RowWeights& weights, const SeriesSums& sums) {
  const int columns = kColumns ? kColumns : sums.columns;
  const Buffer<Running> storage(columns, Running{});
  Running only{};
  Running* const running = kColumns ? &only : storage.data();
  Index step = -1;
  const auto advance = [&](Index steps) {
    for (int c = 0; c < columns; ++c) {
      for (Index i = steps > kLongestPause ? 1 : steps; i > 0; --i)
        running[c].close_step(sums.recursions[c]);
      for (int i = 0; steps > kLongestPause && i < 2; ++i)
        running[c].u[i] = running[c].past[i] = Vec{};
    }
  };
  weights.for_each_row([&](Index row, Vec w) {
    advance(sums.steps[row] - step), step = sums.steps[row];
    for (int c = 0; c < columns; ++c)
      running[c].next = fma(w, splat(sums.sizes[row * columns + c]), running[c].next);
  });
  advance(1);
  for (int c = 0; c < columns; ++c)
    scatter(weights.tile, weights.tile.lanes, running[c].total, sums.results + c, columns);
}

template <class Sums>
void add_tiles(const Visit& visit, const Sums& sums) {
  for (Index first = 0; first < visit.query_count; first += kLanes) {
    RowWeights weights(visit, first);
    sums.columns == 1 ? add_tile<1>(weights, sums) : add_tile<0>(weights, sums);
  }
}

}  // namespace

void add_clusters(const Visit& visit, const ClusterSums& sums) { add_tiles(visit, sums); }
void add_series(const Visit& visit, const SeriesSums& sums) { add_tiles(visit, sums); }

}  // namespace pysmooth::PYSMOOTH_ISA
