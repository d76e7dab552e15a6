// Some rows of a model matrix, evaluated. For *_simd.cpp files only.
//
// A cubic B-spline has four adjacent entries in a row. So every row is held as a list of quads,
// which are four values and the column of the first. A surface has four quads, a category fills one
// place of a quad, and adjacent lines share one.
#pragma once

#include "runtime/simd.hpp"
#include "splines/design.hpp"

namespace pysmooth::PYSMOOTH_ISA::splines {

using pysmooth::splines::Basis;

// Four doubles. It needs no more alignment than a double, and may alias plain doubles.
typedef double Quad __attribute__((vector_size(32), aligned(8), may_alias));

PYSMOOTH_INLINE Quad& quad_at(double* first) { return *reinterpret_cast<Quad*>(first); }
PYSMOOTH_INLINE const Quad& quad_at(const double* first) {
  return *reinterpret_cast<const Quad*>(first);
}
PYSMOOTH_INLINE double sum_of(const Quad& quad) {
  return (quad[0] + quad[2]) + (quad[1] + quad[3]);
}

// The rows of a tile that should stay in the first level of the cache. It is not a power of two, so
// that the quads of one row do not compete for the same lines.
constexpr Index kSmallTile = 104;

class Tile {
 public:
  // It holds at least `wanted` rows, unless they are very wide.
  Tile(const Design& design, Index wanted)
      : design_(design),
        most_quads_(count_quads(design)),
        capacity(in_whole_vectors(lesser(greater(kMostQuads / most_quads_, kFewestRows), wanted))),
        values_(4 * (most_quads_ + 1) * capacity),
        columns_((most_quads_ + 1) * capacity),
        offsets_(capacity) {
    // Every row starts with the response and the intercept.
    fill_constant(0, 0, capacity, 0, 1);
  }

  // Evaluates the `count` rows from `first` on. The response is null in all calls, or in none.
  void fill(const double* response, Index first, Index count) {
    fill_rows(response, count, [=](Index i) { return first + i; });
  }
  // Evaluates the `count` rows that are listed.
  void fill_listed(const double* response, const Index* rows, Index count) {
    fill_rows(response, count, [=](Index i) { return rows[i]; });
  }

  // By row of the tile: the four values of one quad, and the column of their first.
  double* values(int quad) const { return &values_[4 * quad * capacity]; }
  std::int32_t* columns(int quad) const { return &columns_[quad * capacity]; }

 private:
  static constexpr Index kMostQuads = 1 << 15, kFewestRows = 64;
  // A spline is held constant beyond this many lengths of a piece, so that no product overflows.
  static constexpr double kFarthest = 1e100;

  // Rounds up to a multiple of the widest vector, so that all instruction sets have the same tiles.
  static Index in_whole_vectors(Index rows) { return ceil_div(rows, 8) * 8; }

  static int count_quads(const Design& design) {
    int count = 1;
    for (int b = 0; b < design.block_count; ++b)
      count += design.blocks[b].outer.kind == Basis::kSpline ? 4 : 1;
    return count;
  }

  // The number of knots at or below a value.
  PYSMOOTH_INLINE static Index find_piece(const double* knots, Index count, double value) {
    Index low = 0;
    for (Index size = count; size > 1; size -= size / 2)
      low += knots[low + size / 2] <= value ? size / 2 : 0;
    return low + (knots[low] <= value);
  }

  // For evenly spaced knots: finds each row's first column, and its offset within its interval.
  // Returns whether all the offsets are in [0, 1). The others belong to rows beyond the knots.
  template <class ValueAt>
  bool locate(const Basis& basis, Index first, int quad, Index count, const ValueAt value_at) {
    typedef std::int32_t Whole __attribute__((vector_size(4 * kLanes)));
    const Index intervals = basis.width - 3;
    const double low = basis.knots[0], density = intervals / (basis.knots[intervals] - low);
    const double scale = basis.scale, shift = basis.shift;
    double* const offsets = offsets_.data();
    std::int32_t* const starts = columns(quad);
    Lanes inside = kAllLanes;
    for (Index i = 0; i < count; i += kLanes) {
      const Vec x =
          i + kLanes <= count
              ? from_lanes([&](int lane) { return value_at(i + lane); })
              : from_lanes([&](int lane) { return value_at(lesser(i + lane, count - 1)); });
      const Vec position = (x * scale - shift - low) * density;
      const Whole interval =
          __builtin_convertvector(min(max(position, Vec{}), splat(intervals - 1)), Whole);
      const Whole start = interval + static_cast<std::int32_t>(first);
      const Vec offset = position - __builtin_convertvector(interval, Vec);
      __builtin_memcpy(starts + i, &start, sizeof start);
      store(offsets + i, offset);
      inside &= at_most(Vec{}, offset) & below(offset, splat(1));
    }
    return inside == kAllLanes;
  }

  template <class RowAt>
  void fill_spline(const Basis basis, Index first, int quad, Index count, const RowAt row_at) {
    const auto value_at = [=, x = design_.x + basis.column, stride = design_.columns](Index i) {
      return x[row_at(i) * stride];
    };
    const Index intervals = basis.width - 3;
    const double* const offsets = offsets_.data();
    double* const out = values(quad);
    std::int32_t* const starts = columns(quad);
    if (basis.even) {
      const bool all_inside = locate(basis, first, quad, count, value_at);
      const double* const shared = basis.polynomials + 16;
      const Quad a = quad_at(shared + 12), b = quad_at(shared + 8), c = quad_at(shared + 4),
                 d = quad_at(shared);
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) {
        const double t = offsets[i];
        quad_at(out + 4 * i) = ((a * t + b) * t + c) * t + d;
      }
      if (all_inside) return;
    }
    for (Index i = 0; i < count; ++i) {
      if (basis.even && offsets[i] >= 0 && offsets[i] < 1) continue;
      const double value = value_at(i) * basis.scale - basis.shift;
      const Index piece = find_piece(basis.knots, intervals + 1, value);
      const Index knot = greater<Index>(piece - 1, 0);
      double t = (value - basis.knots[knot]) * basis.inverse_lengths[piece];
      t = lesser(greater(t, -kFarthest), kFarthest);
      const double* const p = basis.polynomials + 16 * piece;
      quad_at(out + 4 * i) =
          ((quad_at(p + 12) * t + quad_at(p + 8)) * t + quad_at(p + 4)) * t + quad_at(p);
      starts[i] = static_cast<std::int32_t>(first + lesser(knot, intervals - 1));
    }
  }

  void fill_constant(int quad, Index first, Index count, double a, double b) {
    double* const out = values(quad);
    std::int32_t* const starts = columns(quad);
    for (Index i = 0; i < count; ++i) quad_at(out + 4 * i) = Quad{a, b, 0, 0};
    for (Index i = 0; i < count; ++i) starts[i] = static_cast<std::int32_t>(first);
  }

  // Moves each row's quad to its level's own columns, of which there are `width`.
  template <class RowAt>
  void place_by_level(int column, Index width, int quad, Index count, const RowAt row_at) {
    for (Index i = 0; i < count; ++i) {
      const double level = design_.x[row_at(i) * design_.columns + column];
      if (level < 0) {
        quad_at(values(quad) + 4 * i) = Quad{};
      } else {
        columns(quad)[i] += static_cast<std::int32_t>(level * width);
      }
    }
  }

  // Turns `quad` into four: its products with each value of the quad `outer`.
  void multiply_out(int quad, int outer, Index width, Index count) {
    for (Index i = 0; i < count; ++i) {
      const Quad inner = quad_at(values(quad) + 4 * i);
      const Index first = columns(quad)[i] + columns(outer)[i] * width;
      for (int k = 0; k < 4; ++k) {
        quad_at(values(quad + k) + 4 * i) = inner * values(outer)[4 * i + k];
        columns(quad + k)[i] = static_cast<std::int32_t>(first + k * width);
      }
    }
  }

  template <class RowAt>
  void fill_rows(const double* response, Index count, const RowAt row_at) {
    checkpoint();
    for (Index i = 0; response && i < count; ++i) values(0)[4 * i] = response[row_at(i)];
    quads = 1;
    // The number of places that lines have taken in the last quad.
    int taken = 2;
    Index first = 2;
    for (int b = 0; b < design_.block_count; ++b) {
      const auto& [inner, outer] = design_.blocks[b];
      if (inner.kind == Basis::kLine) {
        const bool by_level = outer.kind == Basis::kLevels;
        if (taken == 4 || by_level) fill_constant(quads++, first, count, 0, 0), taken = 0;
        double* const out = values(quads - 1) + taken++;
        for (Index i = 0; i < count; ++i)
          out[4 * i] =
              design_.x[row_at(i) * design_.columns + inner.column] * inner.scale - inner.shift;
        if (by_level) place_by_level(outer.column, 1, quads - 1, count, row_at), taken = 4;
        first += by_level ? outer.width : 1;
        continue;
      }
      if (inner.kind == Basis::kLevels) {
        fill_constant(quads, first, count, 1, 0);
        place_by_level(inner.column, 1, quads, count, row_at);
      } else {
        fill_spline(inner, first, quads, count, row_at);
      }
      if (outer.kind == Basis::kLevels) {
        place_by_level(outer.column, inner.width, quads, count, row_at);
      } else if (outer.kind == Basis::kSpline) {
        fill_spline(outer, 0, most_quads_, count, row_at);
        multiply_out(quads, most_quads_, inner.width, count);
        quads += 3;
      }
      quads += 1, taken = 4;
      first += inner.width * (outer.kind == Basis::kAbsent ? 1 : outer.width);
    }
  }

  const Design& design_;
  // Room for one more quad than this is allocated, as scratch space.
  const int most_quads_;

 public:
  // The most rows that it holds, and the number of quads in each. Their columns ascend.
  const Index capacity;
  int quads = 0;

 private:
  Buffer<double> values_;
  Buffer<std::int32_t> columns_;
  Buffer<double> offsets_;
};

}  // namespace pysmooth::PYSMOOTH_ISA::splines
