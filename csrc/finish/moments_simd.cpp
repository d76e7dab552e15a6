#include "finish/moments.hpp"

#include "finish/common.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

class MomentFinisher final : public Finisher {
 public:
  explicit MomentFinisher(const MomentOutput& output) : output_(output), layout_(output.layout) {}

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    const Lanes sound = lanes & accurate_moments(layout_, tile, moments);
    write(tile, sound, moments.sums.data(), splat(1));
    for (int c = 0; output_.accuracy.errors && c < layout_.columns; ++c) {
      const Vec error = fma(splat(kRounding), moments.floors[c], moments.errors[c]);
      write_accuracy(output_, tile, sound, c, undone(c, error),
                     undone(c, kTolerance * moments.floors[c]));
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
  PYSMOOTH_INLINE Vec undone(int column, Vec value) const {
    value /= output_.factors[column];
    return output_.weighted && column > 0 ? value / output_.factors[0] : value;
  }

  // The weights' factor comes as its cube root, so that a huge value can make up for a weight that
  // would underflow alone.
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
};

}  // namespace

Finisher* new_moment_finisher(const Output& output) {
  return new MomentFinisher(static_cast<const MomentOutput&>(output));
}

}  // namespace pysmooth::PYSMOOTH_ISA
