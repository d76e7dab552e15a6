#include "finish/moments.hpp"

#include "finish/common.hpp"
#include "finish/normal_equations.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

class MomentFinisher final : public Finisher {
 public:
  explicit MomentFinisher(const MomentOutput& output) : output_(output), layout_(output.layout) {}

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    const double least = output_.least_response * output_.factors[0];
    Lanes sound = lanes & accurate_moments(layout_, tile, moments, least);
    if (sound && output_.design) sound &= well_conditioned(*output_.design, moments);
    write(tile, sound, moments.sums.data(), splat(1));
    for (int c = 0; output_.accuracy.errors && c < layout_.columns; ++c) {
      const Vec error = fma(splat(kRounding), moments.floors[c], moments.errors[c]);
      write_accuracy(output_, tile, sound, c, undone(c, error),
                     undone(c, kTolerance * max(moments.floors[c], splat(least))));
    }
    return lanes & ~sound;
  }

  void write_careful(const Tile& tile, Lanes lanes, const Vec*, const Frame& frame,
                     const Vec* sums) override {
    if (output_.log2_factors) scatter(tile, lanes, frame.log2_factor, output_.log2_factors, 1);
    write(tile, lanes, sums, output_.log2_factors ? splat(1) : exp2(frame.log2_factor / 3));
    for (int j = 0; output_.centres && j < layout_.dim; ++j) {
      scatter(tile, lanes, frame.centre[j], output_.centres + j, layout_.dim);
      if (output_.units) scatter(tile, lanes, frame.unit[j], output_.units + j, layout_.dim);
    }
  }

  void write_empty(const Tile& tile, Lanes lanes) override {
    for (Index m = 0; m < layout_.count; ++m)
      scatter(tile, lanes, Vec{}, output_.values + m, layout_.count);
  }

 private:
  // The lanes whose errors are negligible beside every pivot of the normal equations. They remain
  // negligible when other moments are added to these.
  Lanes well_conditioned(const Design& design, const Moments& moments) {
    scratch_.grow(NormalEquations<0>::space(design.size));
    Lanes sound = kAllLanes;
    NormalEquations<0>(
        design, moments.sums.data(), scratch_.data(), [&](int s, Vec pivot, Vec squares) {
          Vec error = moments.errors[0];
          for (int k = 2 * layout_.monomials.degree[design.monomial[s]]; k > 0; --k)
            error *= moments.growth;
          sound &= below(max(max(error * (5 / kTolerance), 3e-3 * squares), splat(1e-250)), pivot);
          return kAllLanes;
        });
    return sound;
  }
  PYSMOOTH_INLINE Vec undone(int column, Vec value) const {
    value /= output_.factors[column];
    return output_.weighted && column > 0 ? value / output_.factors[0] : value;
  }

  // `root` is the cube root of the weights' factor. It is applied in three steps, so that a huge
  // value times a tiny weight does not underflow on the way.
  PYSMOOTH_INLINE void write(const Tile& tile, Lanes lanes, const Vec* sums, Vec root) const {
    for (int c = 0; c < layout_.columns; ++c) {
      const double undo = 1 / output_.factors[c];
      const double undo_weights = output_.weighted && c > 0 ? 1 / output_.factors[0] : 1;
      for (Index m = layout_.offset(c); m < layout_.offset(c + 1); ++m) {
        const Vec value = sums[m] * root * undo * root * undo_weights * root;
        scatter(tile, lanes, value, output_.values + m, layout_.count);
      }
    }
  }

  const MomentOutput& output_;
  const MomentLayout& layout_;
  Buffer<Vec> scratch_;
};

}  // namespace

Finisher* new_moment_finisher(const Output& output) {
  return new MomentFinisher(static_cast<const MomentOutput&>(output));
}

}  // namespace pysmooth::PYSMOOTH_ISA
