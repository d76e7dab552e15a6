// The passes that take each row by itself.
#include "splines/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA::splines {
namespace {

// The passes that use a matrix take one pair of quads at a time, over this many rows. That pair's
// part of the matrix is then fetched once, and stays in the cache.
constexpr Index kLargeTile = 2056;

// Calls body(tile, first row, number of rows) for consecutive tiles.
template <class Body>
void for_each_tile(const Design& design, const double* response, Index begin, Index end,
                   Index tile_rows, const Body& body) {
  Tile tile(design, lesser(tile_rows, end - begin));
  for (Index first = begin; first < end; first += tile.capacity) {
    const Index count = lesser(tile.capacity, end - first);
    tile.fill(response, first, count);
    body(tile, first, count);
  }
}

// Adds the 4 by 4 outer product of each row's two quads to the block that starts at corner(row).
// The block's rows are `step` apart.
template <class Corner>
PYSMOOTH_INLINE void add_outer_products(const double* left, const double* right, Index count,
                                        Index step, const Corner corner) {
  for (Index i = 0; i < count; ++i) {
    double* const first = corner(i);
    const Quad values = quad_at(right + 4 * i);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) quad_at(first + k * step) += values * left[4 * i + k];
  }
}

// The same for the first quad with itself. All rows share that block, so it stays in registers.
void add_first_products(const double* left, const double* right, Index count, double* block) {
  Quad sums[4];
  for (int k = 0; k < 4; ++k) sums[k] = quad_at(block + 4 * k);
  for (Index i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) sums[k] += quad_at(right + 4 * i) * left[4 * i + k];
  }
  for (int k = 0; k < 4; ++k) quad_at(block + 4 * k) = sums[k];
}

// Writes the products of kRows rows of a tile, from `row` on, with the coefficients.
template <int kRows>
PYSMOOTH_INLINE void multiply_some(const Tile& tile, Index row, const double* coefficients,
                                   double* out) {
  Quad sums[kRows] = {};
  for (int a = 0; a < tile.quads; ++a) {
    const double* const values = tile.values(a) + 4 * row;
    const std::int32_t* const columns = tile.columns(a) + row;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      sums[i] += quad_at(values + 4 * i) * quad_at(coefficients + columns[i]);
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) out[row + i] = sum_of(sums[i]);
}

}  // namespace

void add_products(const Design& design, const double* response, const double* weights, Index begin,
                  Index end, double* out) {
  const Index stride = padded_width(design);
  // A load that partly overlaps a recent store must wait for it. That would happen constantly in a
  // quad's products with itself and with the first quad, so those are summed in separate buffers.
  // `with_itself` has a 4 by 4 block for each starting column, and `with_first` a quad for each
  // column.
  const Buffer<double> with_itself(16 * stride, 0), with_first(4 * stride, 0);
  Buffer<double> weighted;
  for_each_tile(
      design, response, begin, end, kLargeTile, [&](const Tile& tile, Index first, Index count) {
        weighted.grow(4 * count);
        for (int a = 0; a < tile.quads; ++a) {
          const double* left = tile.values(a);
          if (weights) {
            for (Index i = 0; i < count; ++i)
              quad_at(&weighted[4 * i]) = quad_at(left + 4 * i) * weights[first + i];
            left = weighted.data();
          }
          if (a == 0) {
            add_first_products(left, tile.values(0), count, with_first.data());
            continue;
          }
          const std::int32_t* const rows = tile.columns(a);
          add_outer_products(left, tile.values(0), count, 4,
                             [=, sums = with_first.data()](Index i) { return sums + 4 * rows[i]; });
          add_outer_products(
              left, tile.values(a), count, 4,
              [=, sums = with_itself.data()](Index i) { return sums + 16 * rows[i]; });
          for (int b = a + 1; b < tile.quads; ++b) {
            const std::int32_t* const columns = tile.columns(b);
            add_outer_products(left, tile.values(b), count, stride,
                               [=](Index i) { return out + rows[i] * stride + columns[i]; });
          }
        }
      });
  for (Index column = 0; column < design.width; ++column) {
    for (int k = 0; k < 4; ++k) {
      out[k * stride + column] += with_first[4 * column + k];
      quad_at(out + (column + k) * stride + column) += quad_at(&with_itself[16 * column + 4 * k]);
    }
  }
}

void add_column_sums(const Design& design, const double* values, Index begin, Index end,
                     double* out) {
  double* const squares = out + padded_width(design);
  for_each_tile(design, nullptr, begin, end, kSmallTile,
                [&](const Tile& tile, Index first, Index count) {
                  const double* const own = values + first;
                  // All rows share the first quad's columns, so their sums stay in registers.
                  Quad first_sums = quad_at(out), first_squares = quad_at(squares);
                  for (Index i = 0; i < count; ++i) {
                    const Quad products = quad_at(tile.values(0) + 4 * i) * own[i];
                    first_sums += products, first_squares += products * products;
                  }
                  quad_at(out) = first_sums, quad_at(squares) = first_squares;
                  for (int a = 1; a < tile.quads; ++a) {
                    const double* const entries = tile.values(a);
                    const std::int32_t* const columns = tile.columns(a);
                    for (Index i = 0; i < count; ++i) {
                      const Quad products = quad_at(entries + 4 * i) * own[i];
                      const Index column = columns[i];
                      quad_at(out + column) += products;
                      quad_at(squares + column) += products * products;
                    }
                  }
                });
}

void multiply_rows(const Design& design, const double* coefficients, Index begin, Index end,
                   double* out) {
  for_each_tile(design, nullptr, begin, end, kSmallTile,
                [&](const Tile& tile, Index first, Index count) {
                  Index i = 0;
                  for (; i + 4 <= count; i += 4)
                    multiply_some<4>(tile, i, coefficients, out + first);
                  for (; i < count; ++i) multiply_some<1>(tile, i, coefficients, out + first);
                });
}

void row_forms(const Design& design, const double* matrix, Index begin, Index end, double* out) {
  const Index stride = padded_width(design);
  for_each_tile(
      design, nullptr, begin, end, kLargeTile, [&](const Tile& tile, Index first, Index count) {
        for (Index i = 0; i < count; ++i) out[first + i] = 0;
        for (int a = 0; a < tile.quads; ++a) {
          for (int b = a; b < tile.quads; ++b) {
            const double *const left = tile.values(a), *const right = tile.values(b);
            const std::int32_t *const rows = tile.columns(a), *const columns = tile.columns(b);
            const double copies = a == b ? 1 : 2;
            for (Index i = 0; i < count; ++i) {
              const double* const corner = matrix + rows[i] * stride + columns[i];
              Quad sums = quad_at(corner) * left[4 * i];
#pragma GCC unroll 4
              for (int k = 1; k < 4; ++k) sums += quad_at(corner + k * stride) * left[4 * i + k];
              out[first + i] += copies * sum_of(sums * quad_at(right + 4 * i));
            }
          }
        }
      });
}

}  // namespace pysmooth::PYSMOOTH_ISA::splines
