// Searches under each norm and among sparse rows, and the sparse projection.
#include <algorithm>
#include <numeric>

#include "api/point_index.hpp"
#include "check.hpp"
#include "neighbors/sparse_finder.hpp"
#include "subspace/sparse_map.hpp"

namespace pysmooth::check {
namespace {

struct Compressed {
  Compressed(const Vector& dense, int dim) {
    for (std::size_t i = 0; i < dense.size(); ++i) {
      if (dense[i] != 0) columns.push_back(i % dim), values.push_back(dense[i]);
      if ((i + 1) % dim == 0) starts.push_back(values.size());
    }
  }
  SparseRows rows() const {
    return {starts.data(), columns.data(), values.data(), nullptr, std::ssize(starts) - 1};
  }

  std::vector<Index> starts = {0}, columns;
  Vector values;
};

Vector squared_distances(const Case& data, Index q, Norm norm) {
  if (norm == kEuclidean) return data.squared_distances(data.query(q));
  Vector found(kRows);
  for (Index i = 0; i < kRows * data.dim; ++i) {
    const double offset = std::abs(data.x[i] - data.query(q)[i % data.dim]);
    double& distance = found[i / data.dim];
    distance = norm == kManhattan ? distance + offset : std::max(distance, offset);
  }
  for (double& distance : found) distance *= distance;
  return found;
}

}  // namespace

void check_neighbors(const Case& data, Index k) {
  const double radius = 0.3;
  std::vector<Index> counts(kQueries), rows(kQueries * k), order(kRows);
  Vector distances(kQueries * k);
  const auto compare = [&](Norm norm) {
    for (Index q = 0; q < kQueries; q += 3) {
      const Vector squared = squared_distances(data, q, norm);
      const auto inside = [&](double value) { return value <= radius * radius; };
      expect(counts[q] == std::ranges::count_if(squared, inside), "count", data.dim);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + k, {},
                                [&](Index row) { return std::pair(squared[row], row); });
      for (Index i = 0; i < k; ++i) {
        expect(rows[q * k + i] == order[i], "neighbour", data.dim);
        expect(distances[q * k + i] == std::sqrt(squared[order[i]]), "distance", data.dim);
      }
    }
  };
  for (const Norm norm : {kEuclidean, kManhattan, kChebyshev}) {
    const PointIndex index(data.x.data(), nullptr, kRows, data.dim, norm);
    index.count(data.at.data(), kQueries, radius, counts.data(), 2);
    index.nearest(data.at.data(), kQueries, k, distances.data(), rows.data(), 2);
    compare(norm);
  }
  const Compressed x(data.x, data.dim), at(data.at, data.dim);
  const SparseFinder finder(x.rows(), kEuclidean, Run{2});
  finder.count(at.rows(), {&radius, true}, counts.data(), Run{2});
  finder.nearest(at.rows(), k, distances.data(), rows.data(), Run{2});
  compare(kEuclidean);
}

void check_sparse_map(const Case& data) {
  const SparseMap map{.seed = 7, .k = 37, .blocks = 5};
  std::vector<Index> places(data.dim * map.blocks);
  Vector entries(places.size()), mapped(kQueries * map.k), expected(mapped.size());
  sparse_map_entries(map, 0, data.dim, places.data(), entries.data());
  apply_sparse_map(Run{2}, map, {data.at.data(), nullptr, kQueries, data.dim, nullptr, nullptr},
                   mapped.data());
  for (Index q = 0; q < kQueries; ++q) {
    for (std::size_t i = 0; i < places.size(); ++i)
      expected[q * map.k + places[i]] += entries[i] * data.query(q)[i / map.blocks];
  }
  for (std::size_t i = 0; i < mapped.size(); ++i)
    expect(std::abs(mapped[i] - expected[i]) <= 1e-14, "projection", data.dim);
}

}  // namespace pysmooth::check
