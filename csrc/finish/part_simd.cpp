// The finisher that adds up the parts of each window, and hands the total to another finisher.
#include "finish/common.hpp"
#include "sums/images.hpp"
#include "sums/part_output.hpp"
#include "sums/profile.hpp"
#include "sums/tangent.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

template <class Number>
PYSMOOTH_INLINE Number raised(Number start, Number base, int power) {
  for (; power > 0; --power) start *= base;
  return start;
}

// In each part, the error bound grows at its own rate with a moment's degree. The total is
// log-convex in the degree, so its values at the lowest and highest degrees bound it at all others.
class PartFinisher final : public Finisher {
 public:
  explicit PartFinisher(const PartOutput& output)
      : output_(output),
        layout_(output.layout),
        space_(output.sample.space),
        whole_(output.whole),
        width_(Carried::width(layout_)),
        part_(width_),
        lowest_(&part_[layout_.count]),
        highest_(lowest_ + layout_.columns),
        floors_(highest_ + layout_.columns),
        total_(layout_),
        tail_(4 * space_.size * __builtin_exp(-output.cut / 2)),
        alone_(!output.carried.first && output.factor == 1 && output.cut == 0 && !output.rotation &&
               !output.windows.leave_out) {}

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    if (output_.parts) return carry(tile, lanes, moments), 0;
    if (alone_) return whole_->certify(tile, lanes, moments);
    take(moments, splat(output_.factor));
    if (output_.windows.leave_out) take_out(tile, tile.rows, splat(output_.factor), nullptr);
    if (output_.carried.first) add_carried(tile, lanes);
    if (output_.cut > 0) add_tail(tile);
    total_.compact = moments.compact;
    total_.growth = moments.growth > 0 ? moments.growth : 1;
    const double inverse = 1 / total_.growth;
    for (int c = 0; c < layout_.columns; ++c) {
      const Vec error = max(highest_[c] * raised(1.0, inverse, layout_.degree(c)), lowest_[c]);
      total_.errors[c] = error;
      total_.floors[c] = max(floors_[c], abs(part_[layout_.offset(c)]) - error);
    }
    for (Index m = 0; m < layout_.count; ++m) total_.sums[m] = part_[m];
    if (output_.rotation) rotate(tile);
    return whole_->certify(tile, lanes, total_);
  }

  // Never called: the routes flag these queries for the careful route instead.
  void write_careful(const Tile&, Lanes, const Vec*, const Frame&, const Vec*) override {}

  void write_empty(const Tile& tile, Lanes lanes) override {
    if (!output_.parts) return whole_->write_empty(tile, lanes);
    part_.fill(Vec{});
    store_parts(tile, lanes);
  }

 private:
  PYSMOOTH_INLINE static Row row_of(const Tile& tile, int lane) {
    return tile.rows[tile.lanes >> lane & 1 ? lane : 0];
  }

  PYSMOOTH_INLINE void take(const Moments& moments, Vec factor) {
    for (Index m = 0; m < layout_.count; ++m) part_[m] = moments.sums[m] * factor;
    for (int c = 0; c < layout_.columns; ++c) {
      // A route reports an infinite error where its weights underflow. Such a part is tiny, so a
      // tiny bound replaces that, and the other parts can still certify the total.
      lowest_[c] = (moments.errors[c] < kInfinity ? moments.errors[c] : splat(0x1p-700)) * factor;
      highest_[c] = lowest_[c] * raised(1.0, moments.growth, layout_.degree(c));
      floors_[c] = moments.floors[c] * factor;
    }
  }

  // Subtracts each query's own point. If `parts` is given, it subtracts that point's copy in the
  // part.
  void take_out(const Tile& tile, const Row* queries, Vec factor, const Row* parts) {
    const Windows& windows = output_.windows;
    const Monomials& monomials = layout_.monomials;
    const Index terms = parts ? monomials.up_to(layout_.top_degree) : 1;
    scratch_.grow(layout_.dim + terms);
    Vec *const u = scratch_.data(), *const products = u + layout_.dim, squared{};
    for (int j = 0; parts && j < layout_.dim; ++j) {
      const auto own = [&](int lane) {
        const double at = windows.queries.at[Index{queries[lane]} * layout_.dim + j];
        return at - (at + output_.carried.shifts[Index{parts[lane]} * layout_.dim + j]);
      };
      u[j] = from_lanes(own) * space_.scale[j], squared += u[j] * u[j];
    }
    products[0] = parts ? factor * Profile(windows.kernel, tile.squared_radius)(squared) : factor;
    for (Index m = 1; m < terms; ++m)
      products[m] = products[monomials.parent[m]] * u[monomials.axis[m]];
    for (int c = 0; c < layout_.columns; ++c) {
      const Vec value = from_lanes([&](int lane) {
        const Index query = queries[tile.lanes >> lane & 1 ? lane : 0];
        if (!windows.leave_out[query]) return 0.0;
        return output_.sample.value(windows.own_points ? windows.own_points[query] : query, c);
      });
      for (Index m = 0; m < lesser(terms, monomials.up_to(layout_.degree(c))); ++m)
        part_[layout_.offset(c) + m] -= value * products[m];
      const Vec size = abs(value) * products[0];
      floors_[c] -= size, lowest_[c] += kRounding * size;
      highest_[c] += raised(kRounding * size, sqrt(squared), layout_.degree(c));
    }
  }

  void carry(const Tile& tile, Lanes lanes, const Moments& moments) {
    Row parts[kLanes], queries[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      parts[lane] = output_.parts[row_of(tile, lane)];
      queries[lane] = output_.carried.queries[parts[lane]];
    }
    const Vec factor = from_lanes([&](int lane) { return output_.carried.factors[parts[lane]]; });
    take(moments, factor);
    if (output_.windows.leave_out) take_out(tile, queries, factor, parts);
    store_parts(tile, lanes);
  }

  PYSMOOTH_INLINE void store_parts(const Tile& tile, Lanes lanes) const {
    for_each_lane(lanes, [&](int lane) {
      double* out = output_.carried.sums + output_.parts[tile.rows[lane]] * width_;
      for (Index i = 0; i < width_; ++i) out[i] = part_[i][lane];
    });
  }

  PYSMOOTH_INLINE void add_carried(const Tile& tile, Lanes lanes) {
    const Carried& carried = output_.carried;
    for (Index step = 0; lanes; ++step) {
      const double* sums[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        sums[lane] = carried.sums;
        if (!(lanes >> lane & 1)) continue;
        const Index query = tile.rows[lane], part = carried.first[query] + step;
        if (part >= 0 && part < carried.count && carried.queries[part] == query) {
          sums[lane] += part * width_;
        } else {
          lanes &= ~(1u << lane);
        }
      }
      for (Index i = 0; lanes && i < width_; ++i)
        part_[i] += select(lanes, from_lanes([&](int lane) { return sums[lane][i]; }), Vec{});
    }
  }

  // Adds to the errors a bound for the copies beyond the cut-off. It relies on a sample's values
  // being below 4, and on each cycle having few copies there.
  PYSMOOTH_INLINE void add_tail(const Tile& tile) {
    const Vec radius = sqrt(tile.squared_radius), far = radius * (__builtin_sqrt(output_.cut) + 1);
    Vec error = splat(tail_);
    for (int j = 0; j < layout_.dim; ++j) {
      if (space_.periods[j] > 0) error *= 2 + radius * in_periods(space_, j, 8);
    }
    for (int c = 0; c < layout_.columns; ++c)
      lowest_[c] += error, highest_[c] += raised(error, far, layout_.degree(c));
  }

  void rotate(const Tile& tile) {
    const Rotation& rotation = *output_.rotation;
    const Monomials& monomials = layout_.monomials;
    Vec at[3], spread{};
    for (int j = 0; j < 3; ++j) {
      at[j] = gather(tile, output_.windows.queries.at + j, layout_.dim);
      if (layout_.first_degree >= 2) spread += abs(total_.sums[monomials.first_child[1 + j]]);
    }
    // A tangent direction combines three axes. It inherits their rounding errors, even where their
    // moments cancel.
    total_.errors[0] += kRounding * spread / (total_.growth * total_.growth);
    total_.growth *= 1.7321;
    const Tangent tangent(at, space_.sphere);
    scratch_.grow(rotation.inputs + rotation.steps.size());
    Vec* const values = scratch_.data();
    for (int c = 0; c < layout_.columns; ++c) {
      Vec* const sums = &total_.sums[layout_.offset(c)];
      const Index terms = monomials.up_to(layout_.degree(c));
      for (Index m = 0; m < terms; ++m) values[m] = sums[m];
      for (Index s = 0; s < rotation.steps_until[terms - 1]; ++s) {
        const auto& [direction, from] = rotation.steps[s];
        values[rotation.inputs + s] =
            tangent.along(direction, values[from[0]], values[from[1]], values[from[2]]);
      }
      for (Index m = 0; m < terms; ++m)
        sums[m] = rotation.results[m] < 0 ? Vec{} : values[rotation.results[m]];
    }
  }

  const PartOutput& output_;
  const MomentLayout& layout_;
  const Space& space_;
  const OwnFinisher whole_;
  const Index width_;
  // One part, or the total so far, laid out as Carried says.
  Buffer<Vec> part_;
  Vec *const lowest_, *const highest_, *const floors_;
  Moments total_;
  Buffer<Vec> scratch_;
  const double tail_;
  // Whether the main part is the only one, and needs no adjustment.
  const bool alone_;
};

}  // namespace

Finisher* new_part_finisher(const Output& output) {
  return new PartFinisher(static_cast<const PartOutput&>(output));
}

}  // namespace pysmooth::PYSMOOTH_ISA
