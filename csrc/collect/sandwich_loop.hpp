// The loops of a ClusterPass. For *_simd.cpp files only. Lanes are queries here.
#pragma once

#include "collect/clusters.hpp"
#include "finish/common.hpp"
#include "sums/gathering.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// What a row or a cluster adds to an estimate's error, and its share of the estimate.
struct Influence {
  Vec score, share;
};

// The terms of a design at a block's points.
class BlockTerms {
 public:
  PYSMOOTH_INLINE explicit BlockTerms(const Design& design)
      : size_(design.size), axes_(size_), parents_(size_), terms_(size_ * kFan, splat(1)) {
    const Monomials& monomials = design.layout.monomials;
    for (int t = 1; t < size_; ++t) {
      axes_[t] = monomials.axis[design.monomial[t]];
      parents_[t] = design.term[monomials.parent[design.monomial[t]]];
    }
  }

  PYSMOOTH_INLINE void make(const Vec* offsets) {
    Vec* const terms = terms_.data();
    for (int t = 1; t < size_; ++t) {
      const Vec *const parent = terms + parents_[t] * kFan, *const u = offsets + axes_[t] * kFan;
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) terms[t * kFan + i] = parent[i] * u[i];
    }
  }

  // Writes a polynomial's value at each point. Its coefficients lie `stride` apart.
  PYSMOOTH_INLINE void evaluate(const Vec* coefficients, Index stride, Vec* out) const {
    Vec sums[kFan];
#pragma GCC unroll 8
    for (int i = 0; i < kFan; ++i) sums[i] = coefficients[0];
    for (int t = 1; t < size_; ++t) {
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i)
        sums[i] = fma(coefficients[t * stride], terms_[t * kFan + i], sums[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kFan; ++i) out[i] = sums[i];
  }

 private:
  const int size_;
  Buffer<int> axes_, parents_;
  Buffer<Vec> terms_;
};

// A Model has four methods.
// - `start(polynomials)` takes those of a tile's queries.
// - `prepare(sandwich, terms, kernels)` works out what the rows at each of a block's points have in
//   common.
// - `influence(point, values)` then gives the Influence of one of those rows.
// - `total_share(sandwich)` gives what the shares should add up to, before they are divided by it.
// Its kBalanced says whether the scores should add up to 0.
template <class Model>
class SandwichLoop {
 public:
  SandwichLoop(const ClusterPass& pass, const Parts& parts, Model& model)
      : pass_(pass),
        job_(*parts.list[0].job),
        model_(model),
        in_order_(parts.count == 1 && &job_.sorted->tree == &pass.ordered.tree),
        gathering_(parts),
        frame_(job_.dim),
        terms_(pass.design),
        polynomials_(pass.width),
        slots_(pass.rows->label_count, -1) {
    for (int j = 0; j < job_.dim; ++j) frame_.unit[j] = splat(job_.scale[j]);
  }

  void serve(const Tree& order, Index begin, Index end) {
    Vec* const at = frame_.centre.data();
    for (Index first = begin; first < end; first += kLanes) {
      const Tile tile = start_tile(job_, &order.rows[first], end - first);
      load_points(order, first, at);
      for (Index e = 0; e < pass_.width; ++e)
        polynomials_[e] = gather(tile, pass_.polynomials + e, pass_.width);
      model_.start(polynomials_.data());
      gathering_.for_each_group(tile, tile.lanes, at, [&](Lanes lanes) {
        gathering_.visit(frame_, [&](const Weighed& block) PYSMOOTH_INLINED { add_block(block); });
        finish(tile, lanes);
      });
    }
  }

 private:
  // How far the totals may be from what they should be.
  static constexpr double kMostOff = 4 * kTolerance;

  // A row of the block, with its point and its cluster's slot.
  struct Entry {
    Row row, point, slot;
  };

  PYSMOOTH_INLINE void add_block(const Weighed& block) {
    const Index count = list_rows(block), columns = pass_.rows->columns, stride = pass_.sandwiches;
    // A point's values may include the factor for its category's level, and its rows' do not.
    const bool levels = pass_.sample.space.categories;
    Vec scaled[kFan];
    for (int i = 0; levels && i < kFan; ++i)
      scaled[i] = block.weights[i] * (block.values[i] / pass_.sample.value(block.point(i), 0));
    terms_.make(block.offsets);
    const double* const values = pass_.ordered.values.data();
    const Entry* const entries = entries_.data();
    for (int k = 0; k < stride; ++k) {
      model_.prepare(k, terms_, levels ? scaled : block.weights);
      Influence* const clusters = &clusters_[k];
      for (const Entry* entry = entries; entry < entries + count; ++entry) {
        const Influence row = model_.influence(entry->point, values + entry->row * columns);
        Influence& cluster = clusters[entry->slot * stride];
        cluster.score += row.score, cluster.share += row.share;
      }
    }
  }

  // Fills `entries_`, and returns their number. A cluster gets a slot when a window first meets it,
  // so that the work follows the number of clusters in the window, and not in the sample.
  PYSMOOTH_INLINE Index list_rows(const Weighed& block) {
    const ClusterRows& ordered = pass_.ordered;
    Row begins[kFan], ends[kFan];
    Index rows = 0;
    for (int i = 0; i < kFan; ++i) {
      const Index place =
          in_order_ ? block.rows + i - ordered.tree.rows.data() : ordered.places[block.point(i)];
      const bool counts = block.values[i] != 0 || block.values[kFan + i] != 0;
      begins[i] = ordered.starts[place], ends[i] = ordered.starts[place + counts];
      rows += ends[i] - begins[i];
    }
    const Index room = lesser(used_ + rows, slots_.size()) + 1, before = clusters_.size();
    entries_.grow(rows), labels_.grow(room), clusters_.grow(room * pass_.sandwiches);
    for (Index i = before; i < clusters_.size(); ++i) clusters_[i] = Influence();
    Row used = used_;
    Entry* out = entries_.data();
    for (int i = 0; i < kFan; ++i) {
      for (Row row = begins[i]; row < ends[i]; ++row) {
        const Row label = ordered.labels[row], known = slots_[label];
        const Row slot = slots_[label] = known < 0 ? used : known;
        *out++ = {row, i, slot};
        labels_[used] = label, used += known < 0;
      }
    }
    used_ = used;
    return rows;
  }

  void finish(const Tile& tile, Lanes lanes) {
    const int count = pass_.sandwiches;
    const Index each = 2 * pass_.rows->label_count;
    Lanes sound = lanes;
    for (int k = 0; k < count; ++k) {
      const Vec unit = 1 / model_.total_share(k);
      SandwichSums<Vec> sums;
      Influence total = Influence();
      for (Index slot = 0; slot < used_; ++slot) {
        const Influence cluster = clusters_[slot * count + k];
        clusters_[slot * count + k] = Influence();
        sums.add_cluster(cluster.score, cluster.share * unit);
        total.score += cluster.score, total.share += cluster.share;
        if (!pass_.by_cluster) continue;
        double* const out = pass_.by_cluster + k * each + 2 * labels_[slot];
        scatter(tile, lanes, cluster.score, out, count * each);
        scatter(tile, lanes, cluster.share, out + 1, count * each);
      }
      const Vec off = abs(total.share * unit - 1) + (Model::kBalanced ? abs(total.score) : Vec{});
      sound &= at_most(off, splat(kMostOff)) & below(sums.variance, splat(kInfinity));
      scatter(tile, lanes, sums.variance, pass_.variances + k, count);
      scatter(tile, lanes, sums.freedom(), pass_.freedoms + k, count);
    }
    for (; used_ > 0; --used_) slots_[labels_[used_ - 1]] = -1;
    for_each_lane(lanes & ~sound, [&](int lane) { pass_.refused[tile.rows[lane]] = true; });
    checkpoint();
  }

  const ClusterPass& pass_;
  const Job& job_;
  Model& model_;
  // Whether the blocks come from the tree that orders the rows.
  const bool in_order_;
  Gathering gathering_;
  Frame frame_;
  BlockTerms terms_;
  Buffer<Vec> polynomials_;
  Buffer<Entry> entries_;
  // Each label's slot or -1, and each slot's label.
  Buffer<Row> slots_, labels_;
  Index used_ = 0;
  // [slot][sandwich].
  Buffer<Influence> clusters_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
