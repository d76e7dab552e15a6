#include "finish/power_sums.hpp"

#include "finish/common.hpp"
#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The fast routes' moments are accurate to about 1e-14 of their scale, so a sum that cancels by a
// larger factor than this goes to the careful route. Fourth powers only set degrees of freedom, so
// they need fewer digits.
constexpr double kMostCancellation = 3e4, kMostCancellationOfFourths = 1e7;

void square(const Design& design, const Vec* polynomial, Vec* squared) {
  for (Index m = 0; m < design.layout.first_count; ++m) squared[m] = Vec{};
  for (int s = 0; s < design.size; ++s) {
    const Row* products = &design.product[s * design.size];
    const Vec twice = polynomial[s] + polynomial[s];
    for (int t = 0; t < s; ++t)
      squared[products[t]] = fma(twice, polynomial[t], squared[products[t]]);
    squared[products[s]] = fma(polynomial[s], polynomial[s], squared[products[s]]);
  }
}

class PowerSumFinisher final : public Finisher {
 public:
  explicit PowerSumFinisher(const PowerSumOutput& output)
      : output_(output),
        layout_(output.layout),
        design_(*output.squaring),
        polynomial_(design_.size),
        squared_(design_.layout.first_count),
        raised_(layout_.first_count),
        totals_(layout_.columns) {}

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    const int dim = layout_.dim;
    Lanes sound = lanes & accurate_moments(layout_, tile, moments);
    // These moments are about the query, so P must be too.
    for (int j = 0; j < dim; ++j) {
      const Vec centre = gather(tile, output_.equivalent.centres + j, dim);
      sound &= at_most(abs(centre - gather(tile, output_.at + j, dim)), Vec{});
    }
    if (!sound) return lanes;
    add_up(tile, moments.sums.data());

    // A bound on the sum of the sizes of P's terms, at one radius of K from the centre.
    const Vec radius = sqrt(tile.squared_radius * (moments.compact ? 1 : output_.powers.kernel));
    const Monomials& monomials = design_.layout.monomials;
    Vec size{}, bound = splat(1);
    for (int k = design_.degree; k >= 0; --k) {
      size *= radius;
      for (Index m = monomials.up_to(k - 1); m < monomials.up_to(k); ++m)
        size += abs(polynomial_[m]);
    }
    for (int k = 0; k < output_.powers.polynomial; ++k) bound *= size;
    const double most = output_.powers.kernel == 2 ? kMostCancellation : kMostCancellationOfFourths;
    for (int c = 0; c < layout_.columns; ++c) {
      sound &= at_most(bound * moments.sums[layout_.offset(c)], most * totals_[c]);
    }
    write(tile, sound, Vec{});
    return lanes & ~sound;
  }

  void write_careful(const Tile& tile, Lanes lanes, const Vec*, const Frame& frame,
                     const Vec* sums) override {
    add_up(tile, sums);
    write(tile, lanes, frame.log2_factor);
  }

  void write_empty(const Tile& tile, Lanes lanes) override {
    totals_.fill(Vec{});
    write(tile, lanes, Vec{});
  }

 private:
  void add_up(const Tile& tile, const Vec* sums) {
    for (int s = 0; s < design_.size; ++s) {
      polynomial_[s] = gather(tile, output_.equivalent.polynomials + s, design_.size);
    }
    const int power = output_.powers.polynomial;
    raised_[0] = splat(1);
    if (power > 0) square(design_, polynomial_.data(), (power == 2 ? raised_ : squared_).data());
    if (power > 2) square(*output_.squaring_again, squared_.data(), raised_.data());
    for (int c = 0; c < layout_.columns; ++c) {
      Vec total{};
      for (Index m = 0; m < raised_.size(); ++m)
        total = fma(raised_[m], sums[layout_.offset(c) + m], total);
      totals_[c] = total;
    }
  }

  void write(const Tile& tile, Lanes lanes, Vec log2_factor) const {
    const Vec exponent =
        log2_factor - output_.powers.kernel * gather(tile, output_.equivalent.log2_factors, 1);
    const Vec factor = lanes & below(Vec{}, abs(exponent))
                           ? from_lanes([&](int lane) { return __builtin_exp2(exponent[lane]); })
                           : splat(1);
    for (int c = 0; c < layout_.columns; ++c) {
      const Vec value = totals_[c] * (1 / output_.factors[c]) * factor;
      scatter(tile, lanes, value, output_.values + c, layout_.columns);
    }
  }

  const PowerSumOutput& output_;
  const MomentLayout& layout_;
  const Design& design_;
  Buffer<Vec> polynomial_, squared_, raised_, totals_;
};

}  // namespace

Finisher* new_power_sum_finisher(const Output& output) {
  return new PowerSumFinisher(static_cast<const PowerSumOutput&>(output));
}

void weigh_places(const Space& space, const Windows& windows, const Equivalent& equivalent,
                  int degree, const double* x, Index places, double* weights) {
  const double scale = space.scale[0];
  for (Index query = 0; query < windows.queries.count; ++query, x += places, weights += places) {
    const Profile profile(equivalent.tied[query] ? kUniformKernel : windows.kernel,
                          splat(windows.squared_radius_of(query)));
    const double* polynomial = equivalent.polynomials + query * (degree + 1);
    for (Index first = 0; first < places; first += kLanes) {
      const Vec place = from_lanes([&](int lane) { return x[lesser(first + lane, places - 1)]; });
      const Vec u = (place - windows.queries.at[query]) * scale;
      const Vec kernel =
          profile.kernel.gaussian()
              ? exp2(min(u * u * profile.factor - equivalent.log2_factors[query], splat(1000)))
              : profile(u * u);
      const Vec offset = (place - equivalent.centres[query]) * scale;
      Vec value{};
      for (int k = degree; k >= 0; --k) value = fma(value, offset, splat(polynomial[k]));
      // Far outside a window P may overflow.
      value = select(below(Vec{}, kernel), kernel * value, Vec{});
      for_each_lane(first_lanes(places - first),
                    [&](int lane) { weights[first + lane] = value[lane]; });
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
