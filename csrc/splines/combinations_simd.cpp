// The passes over linear combinations of rows.
#include "splines/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA::splines {
namespace {

// A sum of rows. It lists the groups of four columns that it uses, in ascending order.
struct SparseSum {
  explicit SparseSum(Index width) : values(width, 0), marks(width / 4, 0), groups(width / 4) {}

  void add(const Tile& tile, Index row, double factor) {
    for (int a = 0; a < tile.quads; ++a) {
      const Index column = tile.columns(a)[row];
      quad_at(&values[column]) += quad_at(tile.values(a) + 4 * row) * factor;
      use(column / 4), use((column + 3) / 4);
    }
  }

  void use(Index group) {
    if (marks[group]) return;
    marks[group] = 1;
    Index place = count++;
    for (; place > 0 && groups[place - 1] > group; --place) groups[place] = groups[place - 1];
    groups[place] = group;
  }

  void clear() {
    for (Index g = 0; g < count; ++g)
      quad_at(&values[4 * groups[g]]) = Quad{}, marks[groups[g]] = 0;
    count = 0;
  }

  Buffer<double> values;
  Buffer<std::uint8_t> marks;
  Buffer<Index> groups;
  Index count = 0;
};

// Calls body(combination, its sum) for each.
template <class Body>
void for_each_sum(const Design& design, const double* response, const Combinations& combinations,
                  Index begin, Index end, const Body& body) {
  Tile tile(design, kSmallTile);
  SparseSum sum(padded_width(design));
  // The tile holds the entries from `first` up to `filled`.
  Index first = 0, filled = combinations.starts[begin];
  for (Index c = begin; c < end; ++c) {
    for (Index entry = combinations.starts[c]; entry < combinations.starts[c + 1]; ++entry) {
      if (entry == filled) {
        first = entry, filled = lesser(first + tile.capacity, combinations.starts[end]);
        tile.fill_listed(response, combinations.rows + first, filled - first);
      }
      sum.add(tile, entry - first, combinations.factors[entry]);
    }
    body(c, sum);
    sum.clear();
  }
}

}  // namespace

void add_combined_products(const Design& design, const double* response,
                           const Combinations& combinations, Index begin, Index end, double* out) {
  const Index stride = padded_width(design);
  for_each_sum(design, response, combinations, begin, end, [&](Index, const SparseSum& sum) {
    for (Index a = 0; a < sum.count; ++a) {
      const Quad left = quad_at(&sum.values[4 * sum.groups[a]]);
      for (Index b = a; b < sum.count; ++b) {
        double* const corner = out + 4 * (sum.groups[a] * stride + sum.groups[b]);
        const Quad right = quad_at(&sum.values[4 * sum.groups[b]]);
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) quad_at(corner + k * stride) += right * left[k];
      }
    }
  });
}

void combined_forms(const Design& design, const double* matrix, const Combinations& combinations,
                    Index begin, Index end, double* out) {
  const Index stride = padded_width(design);
  for_each_sum(design, nullptr, combinations, begin, end, [&](Index c, const SparseSum& sum) {
    Quad total = {};
    for (Index a = 0; a < sum.count; ++a) {
      const Quad left = quad_at(&sum.values[4 * sum.groups[a]]);
      for (Index b = a; b < sum.count; ++b) {
        const double* const corner = matrix + 4 * (sum.groups[a] * stride + sum.groups[b]);
        Quad sums = quad_at(corner) * left[0];
#pragma GCC unroll 4
        for (int k = 1; k < 4; ++k) sums += quad_at(corner + k * stride) * left[k];
        total += sums * quad_at(&sum.values[4 * sum.groups[b]]) * (a == b ? 1.0 : 2.0);
      }
    }
    out[c] = sum_of(total);
  });
}

void write_combinations(const Design& design, const Combinations& combinations, Index begin,
                        Index end, double* out) {
  for_each_sum(design, nullptr, combinations, begin, end, [&](Index c, const SparseSum& sum) {
    for (Index j = 0; j < design.width; ++j) out[c * design.width + j] = sum.values[j];
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA::splines
