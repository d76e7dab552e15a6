// Translates cells' expansions to a query cell, and evaluates the result at its queries.
#include "sums/direct.hpp"
#include "sums/series/cell_polynomials.hpp"
#include "sums/series/lattice.hpp"
#include "sums/series/subcells.hpp"
#include "sums/series/transfer_reader.hpp"
#include "sums/series/untilter.hpp"
#include "sums/tile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Vectors of queries that share each load of a coefficient.
constexpr int kTogether = 4;
// Trimming a cell's polynomials may add this share to their error bound.
constexpr double kTrimmed = 0.125;

// Translates the cells on both sides of a query cell at once. Their matrices differ only in signs,
// so the even outputs need just one combination of the two, and the odd outputs another.
template <int kRows>
PYSMOOTH_INLINE void translate_mirrored(const double* above, const double* below,
                                        const double* matrix, int power, int depth, double* out) {
  constexpr int kBlock = 8, kHalf = kOrder / 2;
  for (int row = 0; row < kRows; row += kBlock, out += kBlock * kOrder) {
    alignas(Vec) double combined[2][kOrder * kBlock];
    for (int k = 0; k < depth; ++k) {
      const int parity = (k + power) % 2;
      // A block reads one cache line from each of many places.
      for (int ahead = 0; kRows > kOrder && ahead < 2; ++ahead)
        __builtin_prefetch((ahead ? above : below) + k * kRows + row + 2 * kBlock, 0, 2);
      for (int i = 0; i < kBlock; i += kLanes) {
        const Vec a = load(above + k * kRows + row + i), b = load(below + k * kRows + row + i);
        store(&combined[parity][k * kBlock + i], a + b);
        store(&combined[1 - parity][k * kBlock + i], a - b);
      }
    }
    for (int odd = 0; odd < 2; ++odd) {
      multiply_add<kBlock, kHalf>(combined[odd], 1, kBlock, matrix + odd * kHalf, depth,
                                  out + odd * kHalf);
    }
  }
}

// On a line there is only one row. Both halves then share a loop, to hide the latency of the
// multiply-adds.
template <>
PYSMOOTH_INLINE void translate_mirrored<1>(const double* above, const double* below,
                                           const double* matrix, int power, int depth,
                                           double* out) {
  constexpr int kWide = kOrder / kLanes;
  Vec sums[kWide] = {};
  double sign = power % 2 ? -1 : 1;
  for (int k = 0; k < depth; ++k, sign = -sign) {
    const Vec combined[2] = {splat(above[k] + sign * below[k]), splat(above[k] - sign * below[k])};
#pragma GCC unroll 8
    for (int w = 0; w < kWide; ++w)
      sums[w] = fma(combined[2 * w / kWide], load(matrix + k * kOrder + w * kLanes), sums[w]);
  }
#pragma GCC unroll 8
  for (int w = 0; w < kWide; ++w) store(out + w * kLanes, load(out + w * kLanes) + sums[w]);
}

// Stage s holds the sums over the first s axes: there the polynomials are in the query's
// coordinates, and on the other axes still in the sources'. Stages are kept in small direct-mapped
// caches, from which the next query cell in order finds most of what it needs. With a transfer
// grid the stages carry only the bounds, and the polynomials are read from the grid.
template <int kDim>
class Series {
 public:
  Series(const Job& job, const Expansion& expansion, const Tilt* tilt, const TransferGrid* grid)
      : job_(job),
        expansion_(expansion),
        lattice_(expansion.lattice),
        translations_(expansion.translations),
        tilt_(tilt),
        grid_(grid),
        reader_(job, lattice_, grid),
        sources_(kDim * job.moment_count),
        magnitudes_(job.columns),
        polynomials_(job.moment_count),
        values_(job.moment_count * kTogether),
        sums_(job),
        direct_(job),
        untilter_(job, lattice_, tilt) {
    // A stage has a tensor for each column and each monomial of its axes.
    const Monomials& monomials = job.monomials;
    Buffer<Row> places(job.moment_count);
    for (int stage = 0; stage <= kDim; ++stage) {
      Index count = 0;
      for (int c = 0; stage > 0 && c < job.columns; ++c) {
        for (Index m = 0; m < monomials.up_to(job.degree(c)); ++m) {
          if (m > 0 && monomials.axis[m] >= stage) continue;
          Source& source = sources_[(stage - 1) * job.moment_count + count++];
          Index rest = m;
          for (source.power = 0; rest > 0 && monomials.axis[rest] == stage - 1;
               rest = monomials.parent[rest])
            ++source.power;
          source.tensor = places[job.offset(c) + rest];
        }
      }
      count = 0;
      for (int c = 0; c < job.columns; ++c) {
        for (Index m = 0; m < monomials.up_to(job.degree(c)); ++m) {
          if (m == 0 || monomials.axis[m] < stage) places[job.offset(c) + m] = count++;
        }
      }
      tensors_[stage] = grid ? 0 : count;
      first_entry_[stage + 1] = first_entry_[stage] + (stage == 0 ? 2 : cache_size(stage));
    }
    entries_ = Buffer<Entry>(first_entry_[kDim + 1], Entry{kNoKey, nullptr, false});
  }
  ~Series() {
    for (Index i = 0; i < entries_.size(); ++i) release(entries_[i].data);
  }

  void serve(const Cells& queries, Errand& errand, Row* left_over) {
    View local = stage<kDim>(errand.key + (is_tilted() ? tilt_->key_shift(lattice_) : 0));
    Row* out = left_over + errand.begin;
    Index first = errand.begin;
    if (local.tensors) {
      key_ = errand.key, bounds_ = local.bounds;
      if (has_grid()) local.tensors = reader_.polynomials(key_);
      if (is_tilted()) untilter_.start(queries, key_);
      prepare(local, errand.end - errand.begin >= kTogether * kLanes);
      for (; errand.end - first > (kTogether - 2) * kLanes; first += kTogether * kLanes) {
        out = serve_tiles<kTogether>(queries, first, errand.end, out);
        if (kDim == 3 && (first - errand.begin) % 256 == 0) checkpoint();
      }
      for (; first < errand.end; first += kLanes)
        out = serve_tiles<1>(queries, first, errand.end, out);
    }
    for (; first < errand.end; ++first) *out++ = queries.rows[first];
    errand.left_over = out - (left_over + errand.begin);
  }

 private:
  using Bounds = Translations::Bounds;
  static constexpr Index kSize = Index{1} << 4 * kDim;
  static constexpr CellKey kNoKey = ~CellKey{0};

  struct Source {
    Row tensor, power;
  };
  struct Entry {
    CellKey key;
    double* data;
    bool occupied;
  };
  // No tensors where no point is within reach.
  struct View {
    const double* tensors;
    const Bounds* bounds;
  };

  PYSMOOTH_INLINE bool is_tilted() const { return kDim <= kMostTiltedAxes && tilt_; }
  PYSMOOTH_INLINE bool has_grid() const { return kDim == 2 && grid_; }

  void prepare(View local, bool trim) {
    polynomials_.start(local.tensors);
    sums_.moments.growth = translations_.growth + untilter_.added_growth;
    // A grid holds a part of what lies beyond the reach, in terms that need not cancel.
    const double tail = translations_.tail * (has_grid() ? 3 : 1);
    for (int c = 0; c < job_.columns; ++c) {
      const Bounds bounds = local.bounds[c];
      const double error = bounds.error + translations_.subcell_error * bounds.envelope;
      const double allowed = kTrimmed * error;
      double trimmed = 0;
      for (Index m = 0; trim && m < job_.offset(c + 1) - job_.offset(c); ++m) {
        double unit = 1;
        for (int k = 0; k < job_.monomials.degree[m]; ++k) unit *= translations_.growth;
        trimmed = greater(trimmed, polynomials_.trim(job_.offset(c) + m, allowed * unit) / unit);
      }
      // With a tilt, the query cell's surroundings bound what lies beyond the reach.
      sums_.error[c] =
          error + trimmed +
          (is_tilted() ? untilter_.rounding * bounds.most : tail * expansion_.total_magnitudes[c]);
      // A giant's weight counts as 0 below 2^-960, and a tilted value may underflow.
      if (expansion_.giants.blocks || is_tilted()) sums_.error[c] += 0x1p-900;
      sums_.floor[c] = bounds.least;
    }
  }

  // A cell's lower bounds assume that the query is as far as it can be from every other cell. For a
  // single query, the adjacent cells give higher bounds, at far less cost than the tree. Returns
  // whether any floor has risen.
  bool raise_floors(const Cells& queries, Index query) {
    for (int c = 0; c < job_.columns; ++c) sums_.floor[c] = 0;
    for (int corner = 0; corner < 1 << kDim; ++corner) {
      CellKey key = key_;
      double squared = 0;
      for (int j = 0; j < kDim; ++j) {
        const double offset = queries.offsets_on(j)[query];
        const int step = corner >> j & 1 ? (offset < 0 ? -1 : 1) : 0;
        const double far = (__builtin_fabs(2 * step - offset) + 1) * lattice_.half_width[j];
        key += step * lattice_.stride(j), squared += far * far;
      }
      const Index cell = expansion_.cells.table.find(key);
      const double weight = cell < 0 ? 0 : exp2(splat(kHalfLog2E * squared))[0];
      for (int c = 0; cell >= 0 && c < job_.columns; ++c)
        sums_.floor[c] += weight * expansion_.magnitudes[cell * job_.columns + c];
    }
    bool risen = false;
    for (int c = 0; c < job_.columns; ++c) {
      risen |= sums_.floor[c] > bounds_[c].least;
      sums_.floor[c] = greater(sums_.floor[c], bounds_[c].least);
    }
    return risen;
  }

  void add_giants(const Tile& tile) {
    const Giants& giants = expansion_.giants;
    const Blocks blocks{giants.coordinates.data(), giants.values.data(), giants.blocks};
    Vec at[kDim];
    for (int j = 0; j < kDim; ++j) {
      at[j] = from_lanes([&](int lane) {
        return job_.windows.queries
            .at[Index{tile.rows[tile.lanes >> lane & 1 ? lane : 0]} * kDim + j];
      });
    }
    direct_.add(tile, at, &blocks, 1, sums_.moments.sums.data());
  }

  // Appends to `left_over` the rows that it cannot certify, and returns the new end.
  template <int kTiles>
  Row* serve_tiles(const Cells& queries, Index first, Index end, Row* left_over) {
    Vec bases[kDim][kOrder][kTiles];
    for (int j = 0; j < kDim; ++j) {
      for (int t = 0; t < kTiles; ++t) {
        const Index start = lesser(first + t * kLanes, end);
        const double* offsets = queries.offsets_on(j) + start;
        __builtin_prefetch(offsets + 128);
        chebyshev(select(first_lanes(end - start), load(offsets), Vec{}), &bases[j][0][t], kTiles);
      }
    }
    for (Index m = 0; m < job_.moment_count; ++m)
      polynomials_.evaluate(m, bases, &values_[m * kTiles]);
    for (int t = 0; t < kTiles && first < end; ++t, first += kLanes) {
      const Tile tile = start_tile(job_, &queries.rows[first], end - first);
      Lanes lanes =
          tile.lanes & at_most(abs(tile.squared_radius - job_.windows.squared_radius), Vec{});
      const auto doubtful = [&](Lanes some) {
        for (Index m = 0; m < job_.moment_count; ++m)
          sums_.moments.sums[m] = values_[m * kTiles + t];
        if (is_tilted()) untilter_.restore(queries, first, tile.lanes, sums_);
        if (expansion_.giants.blocks) add_giants(tile);
        return sums_.finish(tile, some, untilter_.floors(), untilter_.errors());
      };
      if (is_tilted()) {
        if (lanes) lanes &= ~doubtful(lanes);
      } else if (const Lanes again = lanes ? doubtful(lanes) : 0) {
        for_each_lane(again, [&](int lane) {
          lanes &= ~(raise_floors(queries, first + lane) ? doubtful(1u << lane) : 1u << lane);
        });
        for (int c = 0; c < job_.columns; ++c) sums_.floor[c] = bounds_[c].least;
      }
      for_each_lane(tile.lanes & ~lanes, [&](int lane) { *left_over++ = tile.rows[lane]; });
    }
    return left_over;
  }

  Index line(int axis) const { return 2 * lattice_.reach[axis] + 1; }
  Index height() const { return column_height(kDim) + line(kDim - 1); }
  Index cache_size(int stage) const {
    return stage == kDim ? 1 : line(stage) * (stage + 2 == kDim ? height() : 1);
  }
  Entry& entry(int stage, CellKey key) {
    Index slot = 0;
    if (stage > 0 && stage < kDim) slot = lattice_.position(key, stage) % line(stage);
    if (stage > 0 && stage + 2 == kDim)
      slot = slot * height() + lattice_.position(key, kDim - 1) % height();
    return entries_[first_entry_[stage] + slot];
  }
  // The numbers in a stage's tensors and bounds.
  Index entry_size(int stage) const {
    return tensors_[stage] * kSize + job_.columns * Index{sizeof(Bounds) / sizeof(double)};
  }
  double* room(int stage, Entry& entry) {
    if (!entry.data) entry.data = static_cast<double*>(allocate(entry_size(stage), sizeof(double)));
    return entry.data;
  }
  Bounds* bounds_in(int stage, double* data) const {
    return reinterpret_cast<Bounds*>(data + tensors_[stage] * kSize);
  }

  // A plane's tensors are too short for the processor to fetch ahead by itself.
  void fetch(CellKey key) const {
    expansion_.cells.table.prefetch(key + 1);
    const Index cell = expansion_.cells.table.find(key);
    if (cell < 0 || expansion_.stored[cell] < 0) return;
    const double* tensors = &expansion_.tensors[expansion_.stored[cell]];
    for (Index i = 0; i < job_.columns * kSize; i += 8) __builtin_prefetch(tensors + i, 0, 2);
  }

  View expanded(CellKey key, int side) {
    const Index cell = expansion_.cells.table.find(kDim > 1 ? lattice_.wrapped(key) : key);
    if (cell < 0) return {};
    double* data = room(0, entries_[side]);
    Bounds* bounds = bounds_in(0, data);
    for (int c = 0; c < job_.columns; ++c) {
      const double magnitude = expansion_.magnitudes[cell * job_.columns + c];
      bounds[c] = {magnitude, 0, magnitude, has_subcells(expansion_, cell) ? magnitude : 0};
    }
    if (has_grid()) return {data, bounds};
    if (expansion_.stored[cell] >= 0) return {&expansion_.tensors[expansion_.stored[cell]], bounds};
    expand_cell(job_.sample, expansion_, cell, magnitudes_.data(), data);
    return {data, bounds};
  }

  // A view stays valid while the cell's mirror image is asked for, as the other `side`.
  template <int kStage>
  View stage(CellKey key, int side = 0) {
    if constexpr (kStage == 0) {
      return expanded(key, side);
    } else {
      Entry& here = entry(kStage, key);
      if (here.key != key) {
        constexpr int kAxis = kStage - 1;
        here.key = key, here.occupied = false;
        for (int offset = lattice_.reach[kAxis]; offset >= 0; --offset) {
          const CellKey step = offset * lattice_.stride(kAxis);
          if (kDim == 2 && kStage == 1 && !grid_) fetch(key + step + 1), fetch(key - step + 1);
          const View above = stage<kAxis>(key + step, 0);
          const View below = offset ? stage<kAxis>(key - step, 1) : View{};
          if (above.tensors || below.tensors) translate(kStage, offset, above, below, here);
        }
        if (kStage == 2) checkpoint();
      }
      return here.occupied ? View{here.data, bounds_in(kStage, here.data)} : View{};
    }
  }

  // Each translation sums over the leading axis and appends the new one, so after the last stage
  // the axes are back in order.
  void translate(int stage, int offset, View above, View below, Entry& to) {
    constexpr Index kRows = kSize / kOrder;
    double* data = room(stage, to);
    if (!to.occupied) __builtin_memset(data, 0, entry_size(stage) * sizeof(double));
    to.occupied = true;
    const Index slot = translations_.slot(stage - 1, offset);
    const int depth = translations_.depths[slot];
    for (Index t = 0; depth > 0 && t < tensors_[stage]; ++t) {
      const Source source = sources_[(stage - 1) * job_.moment_count + t];
      const Index start = source.tensor * kSize;
      const auto matrix = [&](int side) {
        return translations_.matrix(stage - 1, side * offset, source.power);
      };
      double* out = data + t * kSize;
      if (above.tensors && below.tensors) {
        translate_mirrored<kRows>(above.tensors + start, below.tensors + start, matrix(1),
                                  source.power, depth, out);
        continue;
      }
      if (above.tensors)
        multiply_add<kRows>(above.tensors + start, 1, kRows, matrix(1), depth, out);
      if (below.tensors)
        multiply_add<kRows>(below.tensors + start, 1, kRows, matrix(-1), depth, out);
    }
    if (above.tensors) carry(translations_.bounds[slot], above, bounds_in(stage, data));
    if (below.tensors) carry(translations_.bounds[slot], below, bounds_in(stage, data));
  }

  void carry(Bounds step, View from, Bounds* bounds) const {
    for (int c = 0; c < job_.columns; ++c) {
      bounds[c].most += step.most * from.bounds[c].most;
      bounds[c].error += step.most * from.bounds[c].error + step.error * from.bounds[c].most;
      bounds[c].least += step.least * from.bounds[c].least;
      bounds[c].envelope += step.envelope * from.bounds[c].envelope;
    }
  }

  const Job& job_;
  const Expansion& expansion_;
  const Lattice& lattice_;
  const Translations& translations_;
  const Tilt* const tilt_;
  const TransferGrid* const grid_;
  TransferReader reader_;
  Index tensors_[kDim + 1], first_entry_[kDim + 2] = {};
  // For each stage from 1 and each of its tensors, the previous stage's tensor that it comes from.
  Buffer<Source> sources_;
  Buffer<Entry> entries_;
  Buffer<double> magnitudes_;
  CellPolynomials<kDim> polynomials_;
  Buffer<Vec> values_;
  Accumulator sums_;
  DirectSum direct_;
  Untilter untilter_;
  // The current query cell.
  CellKey key_;
  const Bounds* bounds_;
};

template <int kDim>
void serve(const Job& job, const Expansion& expansion, const Tilt* tilt, const TransferGrid* grid,
           const Cells& queries, Errand* errands, Index count, Row* left_over) {
  Series<kDim> series(job, expansion, tilt, grid);
  for (Index i = 0; i < count; ++i) series.serve(queries, errands[i], left_over);
}

}  // namespace

void sum_errands(const Job& job, const Expansion& expansion, const Tilt* tilt,
                 const TransferGrid* grid, const Cells& queries, Errand* errands, Index count,
                 Row* left_over) {
  (job.dim == 1   ? serve<1>
   : job.dim == 2 ? serve<2>
                  : serve<3>)(job, expansion, tilt, grid, queries, errands, count, left_over);
}

}  // namespace pysmooth::PYSMOOTH_ISA
