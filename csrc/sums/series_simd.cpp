// Translates cells' expansions to a query cell, and evaluates the result at its queries.
#include "fit/finisher.hpp"
#include "sums/chebyshev.hpp"
#include "sums/lattice.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The polynomial with the given coefficients, [axis 0][axis 1]..., at each lane.
template <int kDim>
PYSMOOTH_INLINE Vec evaluate(const double* coefficients, const Vec (*bases)[kOrder]) {
  constexpr Index kInner = Index{1} << 4 * (kDim - 1);
  Vec sums[2] = {};
  if constexpr (kDim == 1) {
#pragma GCC unroll 16
    for (int k = kOrder - 1; k >= 0; --k)
      sums[k % 2] = fma(splat(coefficients[k]), bases[0][k], sums[k % 2]);
  } else {
    for (int k = kOrder - 1; k >= 0; --k) {
      sums[0] = fma(evaluate<kDim - 1>(coefficients + k * kInner, bases + 1), bases[0][k], sums[0]);
    }
  }
  return sums[0] + sums[1];
}

// Stage s holds the sums over the first s axes: there the polynomials are in the query's
// coordinates, and on the other axes still in the sources'. Stages are kept in small direct-mapped
// caches, from which the next query cell in order finds most of what it needs.
template <int kDim>
class Series {
 public:
  Series(const Job& job, const Expansion& expansion, const Translations& translations)
      : job_(job),
        expansion_(expansion),
        lattice_(expansion.lattice),
        translations_(translations),
        sources_(kDim * job.moment_count),
        magnitudes_(job.columns),
        finisher_(job),
        sums_(job) {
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
      tensors_[stage] = count;
      first_entry_[stage + 1] = first_entry_[stage] + (stage == 0 ? 1 : cache_size(stage));
    }
    entries_ = Buffer<Entry>(first_entry_[kDim + 1], Entry{kNoKey, nullptr, false});
  }
  ~Series() {
    for (Index i = 0; i < entries_.size(); ++i) release(entries_[i].data);
  }

  void serve(const Cells& queries, Piece& piece, Row* left_over) {
    const Request& request = job_.request;
    const View local = stage<kDim>(piece.key);
    for (int c = 0; local.tensors && c < job_.columns; ++c) {
      sums_.error[c] = local.bounds[c].error + translations_.tail * expansion_.total_magnitudes[c];
      sums_.floor[c] = local.bounds[c].least;
    }
    sums_.growth = translations_.growth;
    Row* out = left_over + piece.begin;
    Tile tile;
    for (Index first = piece.begin; first < piece.end; first += kLanes) {
      tile.start(job_, &queries.rows[first], piece.end - first);
      Lanes lanes = tile.lanes & at_most(abs(tile.squared_radius - request.squared_radius), Vec{});
      if (lanes && local.tensors) {
        Vec bases[kDim][kOrder];
        for (int j = 0; j < kDim; ++j) {
          const double* offsets = queries.offsets_on(j) + first;
          __builtin_prefetch(offsets + 128);
          chebyshev(select(lanes, load(offsets), Vec{}), bases[j]);
        }
        for (Index m = 0; m < job_.moment_count; ++m)
          sums_.moments[m] = evaluate<kDim>(local.tensors + m * kSize, bases);
        lanes &= ~finisher_.certify(tile, lanes, sums_);
      } else {
        lanes = 0;
      }
      for_each_lane(tile.lanes & ~lanes, [&](int lane) { *out++ = tile.rows[lane]; });
      if (kDim == 3 && (first - piece.begin) % 256 == 0) checkpoint();
    }
    piece.left_over = out - (left_over + piece.begin);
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
  double* room(int stage, Entry& entry) {
    if (!entry.data)
      entry.data = static_cast<double*>(
          allocate(tensors_[stage] * kSize + 3 * job_.columns, sizeof(double)));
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

  View expanded(CellKey key) {
    const Index cell = expansion_.cells.table.find(key);
    if (cell < 0) return {};
    double* data = room(0, entries_[0]);
    Bounds* bounds = bounds_in(0, data);
    for (int c = 0; c < job_.columns; ++c) {
      const double magnitude = expansion_.magnitudes[cell * job_.columns + c];
      bounds[c] = {magnitude, 0, magnitude};
    }
    if (expansion_.stored[cell] >= 0) return {&expansion_.tensors[expansion_.stored[cell]], bounds};
    expand_cell(job_.sample, expansion_, cell, magnitudes_.data(), data);
    return {data, bounds};
  }

  // The view is valid until the next call for the same stage.
  template <int kStage>
  View stage(CellKey key) {
    if constexpr (kStage == 0) {
      return expanded(key);
    } else {
      Entry& here = entry(kStage, key);
      if (here.key != key) {
        constexpr int kAxis = kStage - 1;
        here.key = key, here.occupied = false;
        for (int offset = -lattice_.reach[kAxis]; offset <= lattice_.reach[kAxis]; ++offset) {
          const CellKey source = key + offset * lattice_.stride(kAxis);
          if (kDim == 2 && kStage == 1) fetch(source + 1);
          const View from = stage<kAxis>(source);
          if (from.tensors) translate(kStage, offset, from, here);
        }
        if (kStage == 2) checkpoint();
      }
      return here.occupied ? View{here.data, bounds_in(kStage, here.data)} : View{};
    }
  }

  // Each translation sums over the leading axis and appends the new one, so after the last stage
  // the axes are back in order.
  void translate(int stage, int offset, View from, Entry& to) {
    double* data = room(stage, to);
    if (!to.occupied)
      __builtin_memset(data, 0, (tensors_[stage] * kSize + 3 * job_.columns) * sizeof(double));
    to.occupied = true;
    for (Index t = 0; t < tensors_[stage]; ++t) {
      const Source source = sources_[(stage - 1) * job_.moment_count + t];
      multiply_add<kSize / kOrder>(from.tensors + source.tensor * kSize, 1, kSize / kOrder,
                                   translations_.matrix(stage - 1, offset, source.power), kOrder,
                                   data + t * kSize);
    }
    const Bounds step = translations_.bounds[translations_.slot(stage - 1, offset)];
    Bounds* bounds = bounds_in(stage, data);
    for (int c = 0; c < job_.columns; ++c) {
      bounds[c].most += step.most * from.bounds[c].most;
      bounds[c].error += step.most * from.bounds[c].error + step.error * from.bounds[c].most;
      bounds[c].least += step.least * from.bounds[c].least;
    }
  }

  const Job& job_;
  const Expansion& expansion_;
  const Lattice& lattice_;
  const Translations& translations_;
  Index tensors_[kDim + 1], first_entry_[kDim + 2] = {};
  // For each stage from 1 and each of its tensors, the previous stage's tensor that it comes from.
  Buffer<Source> sources_;
  Buffer<Entry> entries_;
  Buffer<double> magnitudes_;
  Finisher finisher_;
  Sums sums_;
};

template <int kDim>
void serve(const Job& job, const Expansion& expansion, const Translations& translations,
           const Cells& queries, Piece* pieces, Index count, Row* left_over) {
  Series<kDim> series(job, expansion, translations);
  for (Index i = 0; i < count; ++i) series.serve(queries, pieces[i], left_over);
}

}  // namespace

void sum_pieces(const Job& job, const Expansion& expansion, const Translations& translations,
                const Cells& queries, Piece* pieces, Index count, Row* left_over) {
  (job.dim == 1   ? serve<1>
   : job.dim == 2 ? serve<2>
                  : serve<3>)(job, expansion, translations, queries, pieces, count, left_over);
}

}  // namespace pysmooth::PYSMOOTH_ISA
