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

PYSMOOTH_INLINE Vec widened(const double* entries) { return load(entries); }
PYSMOOTH_INLINE Vec widened(const float* entries) {
#if defined(__AVX512F__)
  return _mm512_cvtps_pd(_mm256_loadu_ps(entries));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(entries));
#else
  return Vec{entries[0], entries[1]};
#endif
}

// A bound may add its terms in any order, so the lanes hold different columns. The rows that are
// taken together lie far apart, since memory delivers several streams faster than one.
template <Norm kNorm, class Real>
void bound_rows(const double* point, const WideRows& x, const Real* entries, const Index* rows,
                Index count, double* result) {
  constexpr int kTogether = 4;
  constexpr bool kSquares = kNorm == kEuclidean || kNorm == kCosine;
  constexpr Index kAhead = 1024 / sizeof(Real);
  const Index dim = x.dim, stride = ceil_div(count, kTogether);
  // Each term costs a rounding here and one in the definition, and squaring doubles that.
  const double error = 4 * (dim + 8) * kEpsilon;
  // For the cosine, this covers `round_cosine` and the single factor that scales a row. For the
  // others it covers underflow.
  const double slack = kNorm == kCosine ? 0x1p-38 + 8 * error : 1e-300;
  const auto join = [](Vec total, Vec offset) {
    return kSquares ? fma(offset, offset, total) : joined<kNorm>(total, abs(offset));
  };
  for (Index first = 0; first < stride; ++first) {
    const auto place = [&](int r) { return lesser(first + r * stride, count - 1); };
    const Real* row[kTogether];
    double factors[kTogether];
    for (int r = 0; r < kTogether; ++r) {
      const Index number = rows[place(r)];
      row[r] = entries + number * dim;
      factors[r] = kNorm == kCosine ? x.units[number].inverse / x.units[number].largest : 1;
    }
    Vec totals[kTogether] = {};
    Index j = 0;
    for (; j + kLanes <= dim; j += kLanes) {
#pragma GCC unroll 4
      for (int r = 0; r < kTogether; ++r) {
        __builtin_prefetch(row[r] + j + kAhead);
        const Vec values = widened(row[r] + j);
        totals[r] =
            join(totals[r], (kNorm == kCosine ? values * factors[r] : values) - load(point + j));
      }
    }
#pragma GCC unroll 4
    for (int r = 0; r < kTogether; ++r) {
      for (Index i = j; i < dim; ++i)
        totals[r] = join(totals[r], Vec{row[r][i] * factors[r] - point[i]});
      const double total = kNorm == kChebyshev ? max_lanes(totals[r]) : sum_lanes(totals[r]);
      const double squared = kSquares ? total : total * total;
      // A sum that overflowed gives the trivial bound, 0.
      result[place(r)] = squared < kInfinity ? squared * (1 - error) - slack : 0;
    }
  }
}

template <class Real>
auto bound_rows_for(Norm norm) {
  return norm == kEuclidean   ? bound_rows<kEuclidean, Real>
         : norm == kCosine    ? bound_rows<kCosine, Real>
         : norm == kManhattan ? bound_rows<kManhattan, Real>
                              : bound_rows<kChebyshev, Real>;
}

// Here the lanes hold different queries, so no transpose is needed.
template <Norm kNorm>
int measure_panel(const double* panel, const double* limits, const double* const* rows, int count,
                  Index dim, Pair* pairs) {
  // Two vectors of queries by this many rows fit the registers of every instruction set.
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

void bound_distances_to_rows(const double* point, const WideRows& x, const Index* rows, Index count,
                             double* result) {
  x.singles ? bound_rows_for<float>(x.norm)(point, x, x.singles, rows, count, result)
            : bound_rows_for<double>(x.norm)(point, x, x.values, rows, count, result);
}

int measure_pairs(Norm norm, const double* panel, const double* limits, const double* const* rows,
                  int count, Index dim, Pair* pairs) {
  const auto measure = norm == kManhattan ? measure_panel<kManhattan> : measure_panel<kChebyshev>;
  return measure(panel, limits, rows, count, dim, pairs);
}

}  // namespace pysmooth::PYSMOOTH_ISA
