#include "finish/polynomials.hpp"

#include "finish/common.hpp"
#include "finish/normal_equations.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Moments below this have lost digits to underflow.
constexpr double kTiny = 1e-280;
// If an axis's second moment is at most this many times its error, the window holds only one of the
// axis's levels.
constexpr double kFaint = 200;

// A value between sqrt(x) and 1.07 sqrt(x), found by halving the bits of x.
PYSMOOTH_INLINE Vec rough_sqrt(Vec x) {
  return (Vec)((((Bits)x + 1) >> 1) + ((Bits)splat(1) >> 1));
}

class PolynomialFinisher final : public Finisher {
 public:
  explicit PolynomialFinisher(const PolynomialOutput& output)
      : output_(output),
        solution_(output.solution),
        design_(output.design),
        layout_(output.layout),
        monomials_(layout_.monomials),
        first_output_(monomials_.up_to(solution_.order - 1)),
        outputs_(monomials_.of_degree(solution_.order)),
        needs_leverage_(solution_.leverages || solution_.high_leverage.flags),
        scratch_(NormalEquations<0>::space(design_.size) + 4 * design_.size),
        kept_(design_.size) {
    for (int j = 0; output.at && j < layout_.dim; ++j) levelled_ |= design_.axes.gaps[j] > 0;
    if (!levelled_) return;
    squared_gaps_ = Buffer<double>(design_.size, 0), errors_ = Buffer<Vec>(layout_.columns);
    for (int s = 1; s < design_.size; ++s) {
      const Index m = design_.monomial[s];
      const double gap = design_.axes.gaps[monomials_.axis[m]];
      squared_gaps_[s] = greater(squared_gaps_[design_.term[monomials_.parent[m]]], gap * gap);
    }
  }

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    const Lanes doubtful = certify_sized(tile, lanes, moments, moments.errors.data(), nullptr);
    return doubtful && levelled_ ? certify_within_levels(tile, doubtful, moments) : doubtful;
  }
  // Drops the terms that are not determined.
  void write_careful(const Tile& tile, Lanes lanes, const Vec* at, const Frame& frame,
                     const Vec* sums) override;
  void write_empty(const Tile& tile, Lanes lanes) override;

 private:
  // `errors` replace the moments' own. If `kept` is not null, it gives the lanes that keep each
  // term.
  template <int kSize>
  Lanes certify_fit(const Tile& tile, Lanes lanes, const Moments& moments, const Vec* errors,
                    const Lanes* kept);
  PYSMOOTH_INLINE Lanes certify_sized(const Tile& tile, Lanes lanes, const Moments& moments,
                                      const Vec* errors, const Lanes* kept) {
    switch (design_.size) {
      case 1:
        return certify_fit<1>(tile, lanes, moments, errors, kept);
      case 2:
        return certify_fit<2>(tile, lanes, moments, errors, kept);
      case 3:
        return certify_fit<3>(tile, lanes, moments, errors, kept);
      case 4:
        return certify_fit<4>(tile, lanes, moments, errors, kept);
      default:
        return certify_fit<0>(tile, lanes, moments, errors, kept);
    }
  }
  Lanes certify_within_levels(const Tile& tile, Lanes lanes, const Moments& moments);
  void write_coefficient(const Tile& tile, Lanes lanes, int column, Index output, Vec value);
  void write_leverage(const Tile& tile, Lanes lanes, Vec leverage);
  void write_equivalent(const Tile& tile, Lanes lanes, Index output, const Vec* z,
                        const Frame* frame);

  const PolynomialOutput& output_;
  const Solution& solution_;
  const Design& design_;
  const MomentLayout& layout_;
  const Monomials& monomials_;
  // The monomials whose coefficients are wanted.
  const Index first_output_, outputs_;
  const bool needs_leverage_;
  Buffer<Vec> scratch_;
  Buffer<Lanes> kept_;
  // Whether some axis has only a few levels. If so, `squared_gaps_` has the largest squared gap
  // between levels among each term's axes, and `errors_` is scratch space.
  bool levelled_ = false;
  Buffer<double> squared_gaps_;
  Buffer<Vec> errors_;
};

// Let M be the moment matrix, b a response's moments, beta = M^-1 b, and z the row of M^-1 that
// gives an output. Errors in the moments move that output by z (db - dM beta) to first order, where
// |dM[s][t]| <= noise[s] noise[t].
template <int kSize>
Lanes PolynomialFinisher::certify_fit(const Tile& tile, Lanes lanes, const Moments& moments,
                                      const Vec* errors, const Lanes* kept) {
  const int size = kSize ? kSize : design_.size, responses = layout_.columns - 1;
  const Vec* sums = moments.sums.data();
  if (moments.compact) {
    if (const Lanes empty = lanes & at_most(abs(sums[0]) + errors[0], Vec{})) {
      write_empty(tile, empty);
      lanes &= ~empty;
    }
  }
  Vec registers[NormalEquations<0>::space(kSize) + 4 * kSize + 1];
  Vec* const noise = kSize ? registers : scratch_.data();
  Vec *const growth = noise + size, *const z = growth + size, *const beta = z + size;
  Lanes sound = lanes;
  const NormalEquations<kSize> equations(
      design_, sums, beta + size, [&](int s, Vec pivot, Vec squares) {
        double power = 1;
        for (int k = monomials_.degree[design_.monomial[s]]; s > 0 && k > 0; --k)
          power *= moments.growth;
        const Vec error = fma(errors[0], splat(power * power), kRounding * squares);
        growth[s] = splat(power), noise[s] = rough_sqrt(error);
        // A term that varies only on distant levels has a tiny pivot, but it is coupled just as
        // weakly to the other terms. So a smaller margin is enough.
        const Vec margin = levelled_ ? select(below(tile.squared_radius, splat(squared_gaps_[s])),
                                              splat(kFaint / 2), splat(1e5))
                                     : splat(1e5);
        const Lanes keep = kept ? kept[s] : kAllLanes;
        // The pivot must be far above the rank rule's threshold, since only the careful route
        // applies that rule.
        sound &= ~keep | (below(max(margin * error, splat(kTiny)), pivot) &
                          below(100 * kNegligibleResidual * squares, pivot));
        return keep;
      });
  if (!sound) return lanes;

  const Vec inverse_weight = equations.inverse_weight();
  Vec allowed = kTolerance * inverse_weight;
  for (int k = 0; k < solution_.order; ++k) allowed /= sqrt(tile.squared_radius);
  if (needs_leverage_ && solution_.order > 0) {
    for (int s = 0; s < size; ++s) z[s] = splat(s == 0);
    equations.solve(z);
    write_leverage(tile, sound, z[0]);
  }
  for (Index output = 0; output < outputs_; ++output) {
    const int term = design_.term[first_output_ + output];
    for (int s = 0; s < size; ++s) z[s] = splat(s == term);
    equations.solve(z);
    Vec by_noise{}, by_growth{};
    for (int s = 0; s < size; ++s) {
      by_noise = fma(abs(z[s]), noise[s], by_noise),
      by_growth = fma(abs(z[s]), growth[s], by_growth);
    }
    if (needs_leverage_ && solution_.order == 0) write_leverage(tile, sound, z[0]);
    if (solution_.equivalent.polynomials) write_equivalent(tile, sound, output, z, nullptr);
    // Without responses the result is the leverage, which moves by z dM z.
    if (responses == 0) sound &= at_most(by_noise * by_noise, kTolerance * z[0]);
    for (int c = 1; c <= responses; ++c) {
      const Vec* response = sums + layout_.offset(c);
      Vec value{};
      for (int s = 0; s < size; ++s)
        beta[s] = response[design_.monomial[s]], value = fma(z[s], beta[s], value);
      equations.solve(beta);
      const Vec floor =
          max(moments.floors[c], sums[0] * (output_.least_response * output_.factors[c]));
      Vec shift = noise[0] * floor * inverse_weight;
      for (int s = 0; s < size; ++s) shift = fma(abs(beta[s]), noise[s], shift);
      Vec error = fma(by_noise, shift, by_growth * errors[c]), most = allowed * floor;
      sound &= at_most(error, most);
      for (Index m = first_output_ + output; m; m = monomials_.parent[m]) {
        const double scale = output_.scale[monomials_.axis[m]];
        value *= scale, error *= scale, most *= scale;
      }
      if (output_.accuracy.errors) {
        const double undo = 1 / output_.factors[c];
        write_accuracy(output_, tile, sound, (c - 1) * outputs_ + output, error * undo,
                       most * undo);
      }
      write_coefficient(tile, sound, c, output, term < 0 ? splat(kNaN) : value);
    }
  }

  return lanes & ~sound;
}

// When a query lies on a level of an axis, that axis's terms are nonzero only on the other levels.
// If those have negligible weight, the terms can be dropped, and whatever they could change is
// counted as error. Their weight is at most the axis's second moment divided by the squared gap.
Lanes PolynomialFinisher::certify_within_levels(const Tile& tile, Lanes lanes,
                                                const Moments& moments) {
  const Axes& axes = design_.axes;
  const Vec error = moments.errors[0] * (moments.growth * moments.growth);
  Vec elsewhere{};
  Lanes any = 0;
  kept_.fill(kAllLanes);
  for (int j = 0; j < layout_.dim; ++j) {
    if (axes.gaps[j] == 0) continue;
    const Vec spread = abs(moments.sums[monomials_.first_child[1 + j]]);
    Lanes alone = lanes & at_most(spread, max(kFaint * error, splat(kTiny)));
    for_each_lane(alone, [&](int lane) {
      if (!axes.is_level(j, output_.at[Index{tile.rows[lane]} * layout_.dim + j]))
        alone &= ~(1u << lane);
    });
    elsewhere += select(alone, (spread + error) / (axes.gaps[j] * axes.gaps[j]), Vec{});
    if (const int term = design_.term[1 + j]; term >= 0) kept_[term] &= ~alone, any |= alone;
  }
  if (!any) return lanes;
  for (int s = 1; s < design_.size; ++s) {
    const Index m = design_.monomial[s];
    kept_[s] &=
        kept_[design_.term[monomials_.parent[m]]] & kept_[design_.term[1 + monomials_.axis[m]]];
  }
  // The other levels' weight counts twice: once in these sums, and once in the true fit. For a
  // response the bound doubles again, since a sample's responses are below 2.
  for (int c = 0; c < layout_.columns; ++c)
    errors_[c] = moments.errors[c] + (c ? 4 : 2) * elsewhere;
  return (lanes & ~any) | certify_sized(tile, any, moments, errors_.data(), kept_.data());
}

void PolynomialFinisher::write_careful(const Tile& tile, Lanes lanes, const Vec* at,
                                       const Frame& frame, const Vec* sums) {
  const int size = design_.size;
  Vec *const functional = scratch_.data(), *const z = functional + size;
  const NormalEquations<0> equations(design_, sums, z + size, [&](int s, Vec pivot, Vec squares) {
    if (s == 0) return kept_[0] = below(splat(1e-305), pivot);
    const Index m = design_.monomial[s];
    const Vec centred = squares - sums[m] * (sums[m] / sums[0]);
    Vec least = max(max(kNegligibleResidual * centred, 1e3 * kEpsilon * squares), splat(1e-305));
    Lanes divisors = kAllLanes;
    // A term is kept only if its divisors are, as x^2 needs x. Otherwise the fit would depend on
    // where the moments are centred.
    for (Index rest = m, taken = 0; rest; rest = monomials_.parent[rest]) {
      const int j = monomials_.axis[rest];
      const int divisor = design_.term[monomials_.product(monomials_.parent[rest], taken)];
      const Vec place = max(max(abs(at[j]), abs(frame.centre[j])), splat(design_.axes.grain[j]));
      const Vec ulp = kEpsilon / 2 * place * frame.unit[j];
      least = max(least, ulp * ulp * sums[design_.product[divisor * size + divisor]]);
      divisors &= kept_[divisor];
      taken = monomials_.times_variable(taken, j);
    }
    return kept_[s] = divisors & below(least, pivot);
  });
  write_empty(tile, lanes & ~kept_[0]);
  lanes &= kept_[0];

  // The leverage comes from the intercept. For a derivative, that is solved as an extra output, -1.
  for (Index output = -(needs_leverage_ && solution_.order > 0); output < outputs_; ++output) {
    const Index wanted = output < 0 ? 0 : first_output_ + output;
    // What each term, expanded about the query, adds to the wanted coefficient.
    for (int s = 0; s < size; ++s) {
      Vec value = splat(1);
      for (Index rest = design_.monomial[s]; rest;) {
        const int j = monomials_.axis[rest];
        int power = 0;
        for (; rest && monomials_.axis[rest] == j; rest = monomials_.parent[rest]) ++power;
        const int taken = monomials_.exponent(wanted, j);
        for (int k = 0; k < taken; ++k) value *= frame.unit[j] * (power - k) / (k + 1);
        for (int k = taken; k < power; ++k) value *= (at[j] - frame.centre[j]) * frame.unit[j];
      }
      Lanes counts = kept_[s];
      for (Index m = wanted; m; m = monomials_.parent[m]) {
        if (monomials_.exponent(design_.monomial[s], monomials_.axis[m]) == 0) counts = 0;
      }
      z[s] = functional[s] = select(counts, value, Vec{});
    }
    equations.solve(z);
    Vec leverage{};
    for (int s = 0; s < size; ++s) leverage = fma(z[s], functional[s], leverage);
    // The weights are relative to the nearest point's, which may be a proxy. This factor converts
    // the leverage to that of a row at the query.
    if (needs_leverage_ && wanted == 0)
      write_leverage(tile, lanes, leverage * exp2(min(-frame.log2_factor, splat(500))));
    if (output < 0) continue;
    if (solution_.equivalent.polynomials) write_equivalent(tile, lanes, output, z, &frame);
    const Lanes determined = design_.term[wanted] < 0 ? 0 : kept_[design_.term[wanted]];
    for (int c = 1; c < layout_.columns; ++c) {
      Vec value{};
      for (int s = 0; s < size; ++s)
        value = fma(z[s], sums[layout_.offset(c) + design_.monomial[s]], value);
      write_coefficient(tile, lanes, c, output, select(determined, value, splat(kNaN)));
    }
  }
  for_each_lane(lanes, [&](int lane) {
    int s = 1;
    while (s < size && kept_[s] >> lane & 1) ++s;
    if (s == size) return;
    solution_.degrees[tile.rows[lane]] =
        lesser(monomials_.degree[design_.monomial[s]] - 1, design_.full_degree);
  });
}

void PolynomialFinisher::write_empty(const Tile& tile, Lanes lanes) {
  for_each_lane(lanes, [&](int lane) {
    const Index row = tile.rows[lane];
    double* out = output_.values + row * output_.width;
    for (Index i = 0; i < output_.width; ++i) out[i] = kNaN;
    solution_.degrees[row] = -1;
    if (solution_.leverages) solution_.leverages[row] = 0;
    const Index width = outputs_ * layout_.other_count;
    for (Index m = 0; solution_.equivalent.polynomials && m < width; ++m)
      solution_.equivalent.polynomials[row * width + m] = 0;
  });
}

PYSMOOTH_INLINE void PolynomialFinisher::write_coefficient(const Tile& tile, Lanes lanes,
                                                           int column, Index output, Vec value) {
  scatter(tile, lanes, value * (1 / output_.factors[column]),
          output_.values + (column - 1) * outputs_ + output, output_.width);
}

PYSMOOTH_INLINE void PolynomialFinisher::write_leverage(const Tile& tile, Lanes lanes,
                                                        Vec leverage) {
  leverage *= output_.factors[0];
  if (solution_.leverages) scatter(tile, lanes, leverage, solution_.leverages, 1);
  if (std::uint8_t* const flags = solution_.high_leverage.flags) {
    for_each_lane(lanes & below(splat(solution_.high_leverage.limit), leverage),
                  [&](int lane) { flags[tile.rows[lane]] = true; });
  }
}

void PolynomialFinisher::write_equivalent(const Tile& tile, Lanes lanes, Index output, const Vec* z,
                                          const Frame* frame) {
  const Index width = layout_.other_count;
  for (Index m = 0; m < width; ++m) {
    const int term = design_.term[m];
    Vec value = term < 0 ? Vec{} : z[term] * output_.factors[0];
    for (Index rest = m; frame && rest; rest = monomials_.parent[rest]) {
      value *= frame->unit[monomials_.axis[rest]] / output_.scale[monomials_.axis[rest]];
    }
    // The careful route's coefficient is in the units of x.
    for (Index rest = first_output_ + output; frame && rest; rest = monomials_.parent[rest]) {
      value /= output_.scale[monomials_.axis[rest]];
    }
    scatter(tile, lanes, value, solution_.equivalent.polynomials + output * width + m,
            outputs_ * width);
  }
  if (!frame) return;
  scatter(tile, lanes, frame->log2_factor, solution_.equivalent.log2_factors, 1);
  for (int j = 0; j < layout_.dim; ++j)
    scatter(tile, lanes, frame->centre[j], solution_.equivalent.centres + j, layout_.dim);
}

}  // namespace

Finisher* new_polynomial_finisher(const Output& output) {
  return new PolynomialFinisher(static_cast<const PolynomialOutput&>(output));
}

}  // namespace pysmooth::PYSMOOTH_ISA
