// The series route's inputs: each cell's coefficients, and the matrices that translate them.
#include "sums/series/chebyshev.hpp"
#include "sums/series/offset_reader.hpp"
#include "sums/series/subcells.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

constexpr int kSquare = kOrder * kOrder;

PYSMOOTH_INLINE const double* numbers(const Vec* vectors) {
  return reinterpret_cast<const double*>(vectors);
}

template <int kDim>
void expand(const Sample& sample, const Expansion& expansion, Index cell, double* magnitudes,
            double* tensors) {
  // A batch's polynomials must fit the first-level cache.
  constexpr int kBatch = kDim == 1 ? 128 : 64, kBatchVectors = kBatch / kLanes;
  const Cells& cells = expansion.cells;
  const Index end = cells.starts[cell + 1], size = expansion.tensor_size();
  for (int c = 0; c < sample.columns; ++c) magnitudes[c] = 0;
  for (Index i = 0; tensors && i < sample.columns * size; ++i) tensors[i] = 0;
  // The polynomials of the last of several axes are held [point][degree], others' [degree][point].
  Vec last[kBatch * kOrder / kLanes], bases[kDim][kOrder][kBatchVectors],
      weighted[kOrder][kBatchVectors];
  OffsetReader<kDim> reader(sample, expansion);
  for (Index first = cells.starts[cell], batches = 1; first < end; first += kBatch, ++batches) {
    if (batches % 1024 == 0) checkpoint();
    const Index count = lesser<Index>(kBatch, end - first), vectors = ceil_div(count, kLanes);
    const double* on_axis[kDim] = {};
    if (tensors) reader.find(first, count, on_axis);
    for (Index v = 0; tensors && v < vectors; ++v) {
      const auto offsets = [&](int j) {
        __builtin_prefetch(on_axis[j] + v * kLanes + kBatch);
        return select(first_lanes(count - v * kLanes), load(on_axis[j] + v * kLanes), Vec{});
      };
      for (int j = 0; j < greater(kDim - 1, 1); ++j)
        chebyshev(offsets(j), &bases[j][0][v], kBatchVectors);
      if (kDim == 1) continue;
      Vec basis[kOrder];
      chebyshev(offsets(kDim - 1), basis);
#pragma GCC unroll 8
      for (int k = 0; k < kOrder; k += kLanes) {
        transpose(basis + k);
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i)
          last[((v * kLanes + i) * kOrder + k) / kLanes] = basis[k + i];
      }
    }
    for (int c = 0; c < sample.columns; ++c) {
      alignas(Vec) double values[kBatch];
      const Index column = c - cells.first_column;
      for (Index i = 0; i < count; i += kLanes) {
        const Vec value =
            column < 0 ? splat(1) : load(&cells.values[column * cells.points() + first + i]);
        if (column >= 0)
          __builtin_prefetch(cells.values.data() + column * cells.points() + first + i + kBatch);
        store(values + i, select(first_lanes(count - i), value, Vec{}));
      }
      Vec magnitude{};
      for (Index v = 0; v < vectors; ++v) magnitude += abs(load(values + v * kLanes));
      magnitudes[c] += sum_lanes(magnitude);
      if (!tensors) continue;
      double* out = tensors + c * size;
      // Eight sums are taken at a time, to hide the latency of the multiply-adds.
      for (int k = 0; kDim == 1 && k < kOrder; k += 8) {
        Vec sums[8] = {};
        for (Index v = 0; v < vectors; ++v) {
#pragma GCC unroll 8
          for (int i = 0; i < 8; ++i)
            sums[i] = fma(load(values + v * kLanes), bases[0][k + i][v], sums[i]);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 8; i += kLanes) {
          transpose(sums + i);
          for (int lane = 1; lane < kLanes; ++lane) sums[i] += sums[i + lane];
          store(out + k + i, load(out + k + i) + sums[i]);
        }
      }
      const auto add_products = [&](const double* factors, bool fetch) PYSMOOTH_INLINED {
        constexpr int kRows = kLanes == 8 ? 8 : 2, kPerRow = kBatch / kOrder;
        for (int row = 0; row < kOrder; row += kRows) {
          if (fetch && row * kPerRow < count)
            reader.prefetch_after(first + row * kPerRow, kRows * kPerRow);
          multiply_add<kRows>(factors + row * kBatch, kBatch, 1, numbers(last), count,
                              out + row * kOrder);
        }
      };
      if (kDim == 2 && column < 0) {
        add_products(numbers(bases[0][0]), true);
        continue;
      }
      for (int slab = 0; slab < size / kSquare; ++slab, out += kSquare) {
        for (Index v = 0; v < vectors; ++v) {
          Vec value = load(values + v * kLanes);
          if (kDim == 3) value *= bases[0][slab][v];
          for (int k = 0; k < kOrder; ++k)
            weighted[k][v] = value * bases[greater(kDim - 2, 0)][k][v];
        }
        add_products(numbers(weighted[0]), slab == 0);
      }
    }
  }
}

// The most by which a condensed cell's nodes magnify the error of a weight.
constexpr double kLebesgue = 2.3;

// The error of interpolating (u / kSeriesGrowth)^power K(u) across a condensed cell, over
// sqrt(K(u)). Its derivative is a sum of Hermite functions, which Cramér's inequality bounds.
double condensing_error(double half_width, int power) {
  double error = 2 * 1.09;
  for (int k = 1; k <= kCondensedOrder; ++k) error *= half_width / 2 / __builtin_sqrt(k);
  for (int k = 1; k <= power; ++k)
    error *= __builtin_sqrt(2.0 * (kCondensedOrder + k)) / kSeriesGrowth;
  return error;
}

}  // namespace

void expand_cell(const Sample& sample, const Expansion& expansion, Index cell, double* magnitudes,
                 double* tensors) {
  if (tensors && has_subcells(expansion, cell))
    return expand_by_subcells(sample, expansion, cell, magnitudes, tensors);
  const int dim = expansion.lattice.dim;
  (dim == 1   ? expand<1>
   : dim == 2 ? expand<2>
              : expand<3>)(sample, expansion, cell, magnitudes, tensors);
}

void tabulate(const Job& job, const Lattice& lattice, Translations& translations) {
  // The Chebyshev points, and the matrix that turns values there into coefficients,
  // [point][degree].
  double cosines[4 * kOrder], nodes[kOrder], transform[kSquare], by_parity[kSquare];
  for (int i = 0; i <= kOrder; ++i) {
    const double value = i == kOrder ? 0 : __builtin_cos(3.14159265358979323846 * i / (2 * kOrder));
    cosines[2 * kOrder - i] = cosines[2 * kOrder + i] = -value;
    cosines[i] = cosines[(4 * kOrder - i) % (4 * kOrder)] = value;
  }
  for (int i = 0; i < kOrder; ++i) {
    nodes[i] = cosines[2 * i + 1];
    for (int k = 0; k < kOrder; ++k) {
      transform[i * kOrder + k] = by_parity[i * kOrder + parity_place(k)] =
          cosines[k * (2 * i + 1) % (4 * kOrder)] * (k ? 2.0 : 1.0) / kOrder;
    }
  }
  const double deviation = __builtin_sqrt(job.windows.squared_radius);
  const auto weight = [](double u) { return exp2(splat(kHalfLog2E * u * u))[0]; };
  Index slots = 0;
  for (int j = 0; j < job.dim; ++j)
    translations.centres[j] = slots + lattice.reach[j], slots += 2 * lattice.reach[j] + 1;
  translations.powers = job.top_degree + 1, translations.growth = kSeriesGrowth * deviation,
  translations.tail = 0;
  translations.subcell_error = job.dim == 2 ? subcell_error(lattice, job.top_degree) : 0;
  translations.matrices = Buffer<double>(slots * translations.powers * kSquare, 0);
  translations.bounds = Buffer<Translations::Bounds>(slots);
  translations.depths = Buffer<int>(slots);

  for (int j = 0; j < job.dim; ++j) {
    const double half = lattice.half_width[j], cutoff = 2 * half * lattice.reach[j];
    double tail = weight(cutoff);
    for (int power = 0; power < job.top_degree; ++power) tail *= cutoff / kSeriesGrowth;
    translations.tail = greater(translations.tail, tail);
    for (int offset = 0; offset <= lattice.reach[j]; ++offset) {
      Vec u[kSquare / kLanes], values[kSquare / kLanes];
      for (int i = 0; i < kSquare / kLanes; ++i) {
        u[i] =
            half * (2 * offset + (nodes[i * kLanes / kOrder] - load(nodes + i * kLanes % kOrder)));
        values[i] = exp2(kHalfLog2E * u[i] * u[i]);
      }
      const double near = 2 * half * greater(offset - 1, 0), far = 2 * half * (offset + 1);
      Translations::Bounds bounds{0, 0, weight(far), __builtin_sqrt(weight(near))};
      double unit = 1, most = weight(near);
      const double negligible =
          kNegligibleWeight * (lattice.for_uneven_values ? __builtin_sqrt(most) : 1);
      int depth = 0;
      for (int power = 0; power <= job.top_degree; ++power) {
        double halfway[kSquare] = {};
        double* matrix = translations.matrix(j, offset, power);
        multiply_add<kOrder>(numbers(values), kOrder, 1, by_parity, kOrder, halfway);
        multiply_add<kOrder>(transform, 1, kOrder, halfway, kOrder, matrix);
        // Coefficients fall at least fourfold with each degree, so the last ones bound the rest.
        double edge = 0;
        for (int k = 0; k < kOrder; ++k) {
          edge += __builtin_fabs(matrix[k * kOrder + kOrder - 1]) +
                  __builtin_fabs(matrix[kSquare - kOrder + k]);
        }
        double dropped = 0;
        int needed = kOrder;
        for (; needed > 0; --needed) {
          Vec row{};
          for (int i = 0; i < kOrder; i += kLanes)
            row += abs(load(matrix + (needed - 1) * kOrder + i));
          if (dropped + sum_lanes(row) > negligible * unit) break;
          dropped += sum_lanes(row);
        }
        depth = greater(depth, needed);
        bounds.most = greater(bounds.most, most);
        // On two axes the bound must also hold for a transfer grid, which omits distant nodes.
        if (job.dim == 2) dropped = negligible * unit;
        double error = (edge / 2 + dropped) / unit + 8 * kEpsilon * most;
        if (lattice.condensed > 0) {
          error = kLebesgue * error + lattice.rounding * most +
                  condensing_error(lattice.condensed, power) * __builtin_sqrt(weight(near));
        }
        bounds.error = greater(bounds.error, error);
        unit *= translations.growth, most *= far / kSeriesGrowth;
        for (int i = 0; i < kSquare / kLanes; ++i) values[i] *= u[i] * deviation;
        // Mirroring both cells negates u and every odd polynomial.
        double* mirrored = translations.matrix(j, -offset, power);
        for (int k = 0; offset > 0 && k < kOrder; ++k) {
          for (int i = 0; i < kOrder; i += kLanes) {
            const double sign = (i / (kOrder / 2) + k + power) % 2 ? -1 : 1;
            store(mirrored + k * kOrder + i, load(matrix + k * kOrder + i) * sign);
          }
        }
      }
      for (int side = -1; side <= 1; side += 2) {
        const Index slot = translations.slot(j, side * offset);
        translations.bounds[slot] = bounds, translations.depths[slot] = depth;
      }
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
