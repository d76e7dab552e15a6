#include "fit/finisher.hpp"

#include "fit/normal_equations.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Half of the promised accuracy, for the bounds are of first order.
constexpr double kTolerance = 5e-10;
// A term is dropped if the earlier ones leave less than this of its centred sum of squares.
constexpr double kNegligibleResidual = 1e-10;
// Sums below this have lost digits to underflow.
constexpr double kTiny = 1e-280;

// The Gaussian's weight at the nearest point, which the careful route's sums are short of.
PYSMOOTH_INLINE Vec log2_factor(const Tile& tile, const Frame& frame) {
  return select(below(Vec{}, frame.nearest), kHalfLog2E * frame.nearest / tile.squared_radius,
                Vec{});
}

// From sqrt(x) to 1.07 sqrt(x), read off the bits.
PYSMOOTH_INLINE Vec rough_sqrt(Vec x) {
  return (Vec)((((Bits)x + 1) >> 1) + ((Bits)splat(1) >> 1));
}

// Writes each lane to its query's row of `out`.
PYSMOOTH_INLINE void scatter(const Tile& tile, Lanes lanes, Vec value, double* out, Index width) {
  const Row* rows = tile.rows;
  if (lanes != kAllLanes)
    return for_each_lane(lanes, [&](int lane) { out[rows[lane] * width] = value[lane]; });
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) out[rows[lane] * width] = value[lane];
}

}  // namespace

Finisher::Finisher(const Job& job)
    : job_(job),
      request_(job.request),
      first_output_(job.monomials.up_to(request_.order - 1)),
      outputs_(job.monomials.up_to(request_.order) - first_output_),
      errors_(job.columns),
      floors_(job.columns),
      scratch_(NormalEquations<0>::space(job.design.size) + 4 * job.design.size),
      kept_(job.design.size) {}

Lanes Finisher::certify(const Tile& tile, Lanes lanes, Sums& sums) {
  for (int c = 0; c < job_.columns; ++c) {
    Vec& total = sums.moments[job_.offset(c)];
    errors_[c] = splat(sums.error[c]), floors_[c] = splat(sums.floor[c]);
    if (const Lanes leaving = tile.leave_out & lanes) {
      const Vec own = from_lanes([&](int lane) {
        if (!(leaving >> lane & 1)) return 0.0;
        const Index row = tile.rows[lane];
        return job_.sample.value(request_.own_points ? request_.own_points[row] : row, c);
      });
      total -= own, floors_[c] -= abs(own), errors_[c] += kRounding * abs(own);
    }
    floors_[c] = max(floors_[c], abs(total) - errors_[c]);
  }
  switch (job_.design.size) {
    case 0:
      break;
    case 1:
      return certify_fit<1>(tile, lanes, sums);
    case 2:
      return certify_fit<2>(tile, lanes, sums);
    case 3:
      return certify_fit<3>(tile, lanes, sums);
    case 4:
      return certify_fit<4>(tile, lanes, sums);
    default:
      return certify_fit<0>(tile, lanes, sums);
  }
  Lanes sound = lanes;
  for (int c = 0; c < job_.columns; ++c) {
    Vec error = errors_[c];
    for (int k = 0; k < job_.degree(c); ++k)
      error *= max(sums.growth / sqrt(tile.squared_radius), splat(1));
    sound &= at_most(error, kTolerance * floors_[c]);
  }
  write_moments(tile, sound, sums.moments.data(), Vec{});
  return lanes & ~sound;
}

// With M the moment matrix, b a response's moments, beta = M^-1 b, and z the row of M^-1 that
// gives an output, the output moves by z (db - dM beta). Here |dM[s][t]| <= noise[s] noise[t].
template <int kSize>
Lanes Finisher::certify_fit(const Tile& tile, Lanes lanes, const Sums& sums) {
  const Design& design = job_.design;
  const int size = kSize ? kSize : design.size, responses = job_.columns - 1;
  const Vec* moments = sums.moments.data();
  if (!request_.kernel.gaussian()) {
    if (const Lanes empty = lanes & at_most(abs(moments[0]) + errors_[0], Vec{})) {
      write_empty(tile, empty);
      lanes &= ~empty;
    }
  }
  Vec registers[NormalEquations<0>::space(kSize) + 4 * kSize + 1];
  Vec* const noise = kSize ? registers : scratch_.data();
  Vec *const growth = noise + size, *const z = growth + size, *const beta = z + size;
  Lanes sound = lanes;
  const NormalEquations<kSize> equations(
      design, moments, beta + size, [&](int s, Vec pivot, Vec squares) {
        double power = 1;
        for (int k = job_.monomials.degree[design.monomial[s]]; s > 0 && k > 0; --k)
          power *= sums.growth;
        const Vec error = fma(errors_[0], splat(power * power), kRounding * squares);
        growth[s] = splat(power), noise[s] = rough_sqrt(error);
        // Well clear of the rank rule, which only the careful route applies.
        sound &= below(max(1e5 * error, splat(kTiny)), pivot) &
                 below(100 * kNegligibleResidual * squares, pivot);
        return kAllLanes;
      });
  if (!sound) return lanes;

  const Vec inverse_weight = equations.inverse_weight();
  Vec allowed = kTolerance * inverse_weight;
  for (int k = 0; k < request_.order; ++k) allowed /= sqrt(tile.squared_radius);
  for (Index output = 0; output < outputs_; ++output) {
    const int term = design.term[first_output_ + output];
    for (int s = 0; s < size; ++s) z[s] = splat(s == term);
    equations.solve(z);
    Vec by_noise{}, by_growth{};
    for (int s = 0; s < size; ++s) {
      by_noise = fma(abs(z[s]), noise[s], by_noise),
      by_growth = fma(abs(z[s]), growth[s], by_growth);
    }
    if (request_.leverages) write_leverage(tile, sound, z[0]);
    if (request_.equivalents) write_equivalent(tile, sound, z, nullptr);
    for (int c = 1; c <= responses; ++c) {
      const Vec* response = moments + job_.offset(c);
      Vec value{};
      for (int s = 0; s < size; ++s)
        beta[s] = response[design.monomial[s]], value = fma(z[s], beta[s], value);
      equations.solve(beta);
      const Vec floor =
          max(floors_[c], moments[0] * (request_.least_response * job_.sample.factors[c]));
      Vec shift = noise[0] * floor * inverse_weight;
      for (int s = 0; s < size; ++s) shift = fma(abs(beta[s]), noise[s], shift);
      sound &= at_most(fma(by_noise, shift, by_growth * errors_[c]), allowed * floor);
      for (Index m = first_output_ + output; m; m = job_.monomials.parent[m]) {
        value *= job_.scale[job_.monomials.axis[m]];
      }
      write_coefficient(tile, sound, c, output, term < 0 ? splat(kNaN) : value);
    }
  }

  return lanes & ~sound;
}

void Finisher::write_careful(const Tile& tile, Lanes lanes, const Vec* at, const Frame& frame,
                             const Vec* moments) {
  const Design& design = job_.design;
  const Monomials& monomials = job_.monomials;
  const int size = design.size;
  if (size == 0) return write_moments(tile, lanes, moments, log2_factor(tile, frame));
  Vec *const functional = scratch_.data(), *const z = functional + size;
  const NormalEquations<0> equations(design, moments, z + size, [&](int s, Vec pivot, Vec squares) {
    if (s == 0) return kept_[0] = below(splat(1e-305), pivot);
    const Index m = design.monomial[s];
    const Vec centred = squares - moments[m] * (moments[m] / moments[0]);
    Vec least = max(max(kNegligibleResidual * centred, 1e3 * kEpsilon * squares), splat(1e-305));
    Lanes divisors = kAllLanes;
    // Without each term that divides it, a term would make the fit depend on the centre.
    for (Index rest = m, taken = 0; rest; rest = monomials.parent[rest]) {
      const int j = monomials.axis[rest];
      const int divisor = design.term[monomials.product(monomials.parent[rest], taken)];
      const Vec ulp = kEpsilon / 2 * max(abs(at[j]), abs(frame.centre[j])) * frame.unit[j];
      least = max(least, ulp * ulp * moments[design.product[divisor * size + divisor]]);
      divisors &= kept_[divisor];
      taken = monomials.times_variable(taken, j);
    }
    return kept_[s] = divisors & below(least, pivot);
  });
  write_empty(tile, lanes & ~kept_[0]);
  lanes &= kept_[0];

  for (Index output = 0; output < outputs_; ++output) {
    const Index wanted = first_output_ + output;
    // What each term, expanded about the query, adds to the wanted coefficient.
    for (int s = 0; s < size; ++s) {
      Vec value = splat(1);
      for (Index rest = design.monomial[s]; rest;) {
        const int j = monomials.axis[rest];
        int power = 0;
        for (; rest && monomials.axis[rest] == j; rest = monomials.parent[rest]) ++power;
        const int taken = monomials.exponent(wanted, j);
        for (int k = 0; k < taken; ++k) value *= frame.unit[j] * (power - k) / (k + 1);
        for (int k = taken; k < power; ++k) value *= (at[j] - frame.centre[j]) * frame.unit[j];
      }
      Lanes counts = kept_[s];
      for (Index m = wanted; m; m = monomials.parent[m]) {
        if (monomials.exponent(design.monomial[s], monomials.axis[m]) == 0) counts = 0;
      }
      z[s] = functional[s] = select(counts, value, Vec{});
    }
    equations.solve(z);
    Vec leverage{};
    for (int s = 0; s < size; ++s) leverage = fma(z[s], functional[s], leverage);
    // A row at the query outweighs the nearest point, which may be a proxy, by this factor.
    if (request_.leverages)
      write_leverage(tile, lanes, leverage * exp2(min(-log2_factor(tile, frame), splat(500))));
    if (request_.equivalents) write_equivalent(tile, lanes, z, &frame);
    const Lanes determined = design.term[wanted] < 0 ? 0 : kept_[design.term[wanted]];
    for (int c = 1; c < job_.columns; ++c) {
      Vec value{};
      for (int s = 0; s < size; ++s)
        value = fma(z[s], moments[job_.offset(c) + design.monomial[s]], value);
      write_coefficient(tile, lanes, c, output, select(determined, value, splat(kNaN)));
    }
  }
  if (!request_.degrees) return;
  for_each_lane(lanes, [&](int lane) {
    int s = 1;
    while (s < size && kept_[s] >> lane & 1) ++s;
    if (s == size) return;
    request_.degrees[tile.rows[lane]] =
        lesser(monomials.degree[design.monomial[s]] - 1, design.full_degree);
  });
}

void Finisher::write_empty(const Tile& tile, Lanes lanes) {
  for_each_lane(lanes, [&](int lane) {
    const Index row = tile.rows[lane];
    double* out = job_.output + row * job_.output_width;
    for (Index i = 0; i < job_.output_width; ++i) out[i] = request_.moments ? 0 : kNaN;
    if (request_.degrees) request_.degrees[row] = -1;
    if (request_.leverages) request_.leverages[row] = 0;
    for (Index m = 0; request_.equivalents && m < job_.other_count; ++m)
      request_.equivalents[row * job_.other_count + m] = 0;
  });
}

void Finisher::write_moments(const Tile& tile, Lanes lanes, const Vec* moments, Vec log2_factor) {
  const Sample& sample = job_.sample;
  const Index width = job_.moment_count;
  Lanes rescaled = below(log2_factor, Vec{}) & lanes;
  if (request_.log2_factors) {
    scatter(tile, rescaled, log2_factor, request_.log2_factors, 1);
    rescaled = 0;
  }
  // In three steps, so that a huge value can make up for a weight that would underflow alone.

  const Vec third = rescaled ? exp2(log2_factor / 3) : splat(1);
  for (int c = 0; c < job_.columns; ++c) {
    const double undo = 1 / sample.factors[c];
    const double undo_weights = sample.weighted && c > 0 ? 1 / sample.factors[0] : 1;
    for (Index m = job_.offset(c); m < job_.offset(c + 1); ++m) {
      const Vec value = moments[m] * third * undo * third * undo_weights * third;
      scatter(tile, lanes, value, request_.moments + m, width);
    }
  }
}

PYSMOOTH_INLINE void Finisher::write_coefficient(const Tile& tile, Lanes lanes, int column,
                                                 Index output, Vec value) {
  scatter(tile, lanes, value * (1 / job_.sample.factors[column]),
          job_.output + (column - 1) * outputs_ + output, job_.output_width);
}

void Finisher::write_leverage(const Tile& tile, Lanes lanes, Vec leverage) {
  scatter(tile, lanes, leverage * job_.sample.factors[0], request_.leverages, 1);
}

void Finisher::write_equivalent(const Tile& tile, Lanes lanes, const Vec* z, const Frame* frame) {
  const Monomials& monomials = job_.monomials;
  const Index width = job_.other_count;
  for (Index m = 0; m < width; ++m) {
    const int term = job_.design.term[m];
    Vec value = term < 0 ? Vec{} : z[term] * job_.sample.factors[0];
    for (Index rest = m; frame && rest; rest = monomials.parent[rest]) {
      value *= frame->unit[monomials.axis[rest]] / job_.scale[monomials.axis[rest]];
    }
    scatter(tile, lanes, value, request_.equivalents + m, width);
  }
  if (!frame) return;
  scatter(tile, lanes, log2_factor(tile, *frame), request_.log2_factors, 1);
  for (int j = 0; j < job_.dim; ++j)
    scatter(tile, lanes, frame->centre[j], request_.centres + j, job_.dim);
}

}  // namespace pysmooth::PYSMOOTH_ISA
