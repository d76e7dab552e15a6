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
          const std::int32_t* const rows = tile.columns(a);
          add_outer_products(left, tile.values(0), count, 4,
                             [=, sums = with_first.data()](Index i) { return sums + 4 * rows[i]; });
          if (a == 0) continue;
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
                  for (int a = 0; a < tile.quads; ++a) {
                    const double* const entries = tile.values(a);
                    const std::int32_t* const columns = tile.columns(a);
                    for (Index i = 0; i < count; ++i) {
                      const Quad products = quad_at(entries + 4 * i) * values[first + i];
                      const Index column = columns[i];
                      quad_at(out + column) += products;
                      quad_at(squares + column) += products * products;
                    }
                  }
                });
}

void multiply_rows(const Design& design, const double* coefficients, Index begin, Index end,
                   double* out) {
  for_each_tile(
      design, nullptr, begin, end, kSmallTile, [&](const Tile& tile, Index first, Index count) {
        for (Index i = 0; i < count; ++i) {
          Quad sums = {};
          for (int a = 0; a < tile.quads; ++a)
            sums += quad_at(tile.values(a) + 4 * i) * quad_at(coefficients + tile.columns(a)[i]);
          out[first + i] = sum_of(sums);
        }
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
