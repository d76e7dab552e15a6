#include "wide/rows.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

template <Norm kNorm>
PYSMOOTH_INLINE Vec term(Vec offset) {
  return kNorm == kEuclidean ? offset * offset : abs(offset);
}

template <Norm kNorm>
PYSMOOTH_INLINE Vec joined(Vec total, Vec term) {
  return kNorm == kChebyshev ? max(total, term) : total + term;
}

template <class Real>
PYSMOOTH_INLINE void convert(const Real* __restrict row, Index dim, const UnitScale* unit,
                             double* __restrict room) {
  if (unit) {
    const UnitScale scale = *unit;
    for (Index j = 0; j < dim; ++j) room[j] = scale(row[j]);
  } else {
    for (Index j = 0; j < dim; ++j) room[j] = row[j];
  }
}

// The order of each sum is fixed, so the lanes hold different rows.
template <Norm kNorm>
void measure_rows(const double* point, const WideRows& x, const Index* rows, Index count,
                  double* result) {
  const Index dim = x.dim;
  const bool plain = x.plain();
  const Buffer<double> room = plain ? Buffer<double>() : Buffer<double>(kLanes * dim);
  for (Index first = 0; first < count; first += kLanes) {
    const double *row[kLanes], *next[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      if (plain) {
        row[lane] = x[rows[lesser(first + lane, count - 1)]];
        next[lane] = x[rows[lesser(first + kLanes + lane, count - 1)]];
      } else {
        row[lane] = next[lane] =
            first + lane < count ? read_row(x, rows[first + lane], &room[lane * dim]) : point;
      }
    }
    Vec total = {};
    Index j = 0;
    for (; j + kLanes <= dim; j += kLanes) {
      Vec terms[kLanes];
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        __builtin_prefetch(next[lane] + j, 0, 2);
        terms[lane] = term<kNorm>(load(row[lane] + j) - load(point + j));
      }
      transpose(terms);
#pragma GCC unroll 8
      for (int column = 0; column < kLanes; ++column) total = joined<kNorm>(total, terms[column]);
    }
    for (; j < dim; ++j) {
      const Vec offset = from_lanes([&](int lane) { return row[lane][j]; }) - point[j];
      total = joined<kNorm>(total, term<kNorm>(offset));
    }
    if (kNorm != kEuclidean) total *= total;
    for (int lane = 0; lane < lesser<Index>(kLanes, count - first); ++lane) {
      result[first + lane] = x.norm == kCosine ? round_cosine(total[lane]) : total[lane];
    }
  }
}

// Here the lanes hold different queries, which spares the transposing.
template <Norm kNorm>
int measure_panel(const double* panel, const double* limits, const double* const* rows, int count,
                  Index dim, Pair* pairs) {
  // Two vectors of queries by so many rows fit the registers of every instruction set.
  constexpr int kRows = 4;
  int found = 0;
  for (int first = 0; first < count; first += kRows) {
    const double* row[kRows];
    for (int r = 0; r < kRows; ++r) row[r] = rows[lesser(first + r, count - 1)];
    for (int query = 0; query < kPairQueries; query += 2 * kLanes) {
      Vec totals[2 * kRows] = {};
      for (Index j = 0; j < dim; ++j) {
        const double* column = panel + j * kPairQueries + query;
#pragma GCC unroll 8
        for (int i = 0; i < 2 * kRows; ++i) {
          const Vec offset = row[i / 2][j] - load(column + i % 2 * kLanes);
          totals[i] = joined<kNorm>(totals[i], term<kNorm>(offset));
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < 2 * kRows; ++i) {
        const int start = query + i % 2 * kLanes, place = first + i / 2;
        const Vec squared = totals[i] * totals[i];
        for_each_lane(place < count ? at_most(squared, load(limits + start)) : 0,
                      [&](int lane) { pairs[found++] = {squared[lane], start + lane, place}; });
      }
    }
  }
  return found;
}

}  // namespace

UnitScale unit_scale(const WideRows& x, Index row) {
  return x.singles ? UnitScale::of_dense(x.singles + row * x.dim, x.dim)
                   : UnitScale::of_dense(x[row], x.dim);
}

const double* read_row(const WideRows& x, Index row, double* room) {
  if (x.plain()) return x[row];
  const UnitScale* unit = x.norm == kCosine ? x.units + row : nullptr;
  x.singles ? convert(x.singles + row * x.dim, x.dim, unit, room)
            : convert(x[row], x.dim, unit, room);
  return room;
}

void squared_distances_to_rows(const double* point, const WideRows& x, const Index* rows,
                               Index count, double* result) {
  const auto measure = x.norm == kManhattan   ? measure_rows<kManhattan>
                       : x.norm == kChebyshev ? measure_rows<kChebyshev>
                                              : measure_rows<kEuclidean>;
  measure(point, x, rows, count, result);
}

int measure_pairs(Norm norm, const double* panel, const double* limits, const double* const* rows,
                  int count, Index dim, Pair* pairs) {
  const auto measure = norm == kManhattan ? measure_panel<kManhattan> : measure_panel<kChebyshev>;
  return measure(panel, limits, rows, count, dim, pairs);
}

}  // namespace pysmooth::PYSMOOTH_ISA
