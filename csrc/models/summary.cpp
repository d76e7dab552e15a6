#include "models/summary.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "finish/kept.hpp"
#include "finish/moments.hpp"
#include "tree/locations.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

// A bandwidth of this many times the data's range acts as infinite, yet powers of the scaled
// offsets do not underflow.
constexpr double kWidest = 0x1p60;
// Placeholder units for an axis whose offsets are all 0, and for a response of zeros. A merge
// always prefers the other summary's.
constexpr double kAnyUnit = 1e308;
constexpr Index kLeastExponent = -1074;

int exponent_of(double value) {
  int exponent;
  std::frexp(value, &exponent);
  return exponent;
}

Design design_of(const Summary& summary) {
  Axes axes(summary.dim);
  if (summary.sphere > 0) axes.lie_on_sphere(summary.sphere);
  return {summary.dim, summary.degree, summary.responses, std::move(axes)};
}

// The responses in units near their largest.
Buffer<double> scale_responses(const double* y, Index rows, const Summary& summary) {
  const int responses = summary.responses;
  Buffer<double> low(responses), high(responses), scaled(rows * responses);
  column_bounds(y, rows, responses, low.data(), high.data());
  for (int c = 0; c < responses; ++c) {
    const double largest = std::max(-low[c], high[c]);
    const int exponent = largest > 0 ? exponent_of(largest) : 0;
    if (largest > 0) summary.response_exponents[c] = exponent;
    // The scale is applied as two factors, since a single one could overflow.
    const double first = std::ldexp(1.0, -exponent / 2),
                 second = std::ldexp(1.0, exponent / 2 - exponent);
    for (Index i = c; i < scaled.size(); i += responses) scaled[i] = y[i] * first * second;
  }
  return scaled;
}

// Turns moments of u into moments of u + offset along one axis, by Pascal's triangle.
class Shift {
 public:
  Shift(const MomentLayout& layout, int axis) {
    const Monomials& monomials = layout.monomials;
    for (int power = 1; power <= layout.top_degree; ++power) {
      for (int c = 0; c < layout.columns; ++c) {
        // Downwards, so that each step reads a moment that this round has yet to change.
        for (Index m = monomials.up_to(layout.degree(c) - 1) - 1; m >= 0; --m) {
          if (monomials.exponent(m, axis) + 1 < power) continue;
          steps_.push_back(
              {layout.offset(c) + m, layout.offset(c) + monomials.times_variable(m, axis)});
        }
      }
    }
  }
  void apply(double offset, double* moments) const {
    for (const Step step : steps_) moments[step.to] += offset * moments[step.from];
  }

 private:
  struct Step {
    Index from, to;
  };
  std::vector<Step> steps_;
};

// The factors that convert each of a part's moments to the units of the merged summary.
std::vector<double> conversions(const MomentLayout& layout, const Summary& part,
                                const Summary& merged) {
  const Monomials& monomials = layout.monomials;
  std::vector<double> ratios(layout.count, 1);
  for (Index m = 1; m < layout.first_count; ++m) {
    const int axis = monomials.axis[m];
    ratios[m] = ratios[monomials.parent[m]] * (merged.units[axis] / part.units[axis]);
  }
  for (int c = 0; c < part.responses; ++c) {
    const Index exponent =
        std::max<Index>(part.response_exponents[c] - merged.response_exponents[c], -4096);
    for (Index m = 0; m < layout.other_count; ++m)
      ratios[layout.offset(c + 1) + m] = std::ldexp(ratios[m], exponent);
  }
  return ratios;
}

}  // namespace

void clear_summary(const Summary& summary, const double* at) {
  const Design design(summary.dim, summary.degree, summary.responses);
  std::copy_n(at, summary.count * summary.dim, summary.centres);
  std::fill_n(summary.units, summary.dim, kAnyUnit);
  std::fill_n(summary.moments, summary.count * design.layout.count, 0.0);
  std::fill_n(summary.log2_factors, summary.count, -kInfinity);
  std::fill_n(summary.response_exponents, summary.responses, kLeastExponent);
}

void summarise(const double* x, const double* y, const double* weights, Index rows,
               const double* at, const double* bandwidth, Kernel kernel, Geometry geometry,
               const Summary& summary, const Run& run) {
  const int dim = summary.dim, columns = dim - (summary.sphere > 0);
  const Buffer<double> bounds(4 * dim), extents(dim, 1), lengths(columns);
  std::copy_n(bandwidth, columns, lengths.data());
  column_bounds(x, rows, columns, &bounds[0], &bounds[dim]);
  column_bounds(at, summary.count, columns, &bounds[2 * dim], &bounds[3 * dim]);
  for (int j = 0; !geometry.roles && j < dim; ++j) {
    extents[j] =
        std::max(bounds[dim + j], bounds[3 * dim + j]) - std::min(bounds[j], bounds[2 * dim + j]);
    lengths[j] = extents[j] > 0 ? std::min(bandwidth[j], extents[j] * kWidest) : bandwidth[j];
  }
  const Locations locations(x, rows, columns, Locations::kIfCommon, run);
  const Space space(locations.x, locations.size, columns,
                    Space::Lengths{lengths.data(), kernel.uniform()}, geometry);
  Buffer<double> placed;
  const Queries queries = space.place(at, summary.count, placed);
  clear_summary(summary, queries.at);
  const Buffer<double> scaled = scale_responses(y, rows, summary);
  const Pooled pooled(locations, weights, scaled.data(), summary.responses);
  const Sample sample(space, true, pooled.weights, pooled.y, summary.responses);
  for (int j = 0; j < dim; ++j) summary.units[j] = extents[j] > 0 ? space.scale[j] : kAnyUnit;

  const Design design = design_of(summary);
  const Index width = design.layout.count;
  MomentOutput output{{Output::kMoments, design.layout, summary.moments, width},
                      sample.factors.data(),
                      true,
                      summary.log2_factors,
                      summary.centres};
  // Ill-conditioned moments could not be repaired once other chunks have joined them.
  if (summary.degree > 0) output.care.centre = Care::kMean, output.design = &design;
  std::fill_n(summary.log2_factors, summary.count, 0.0);
  accumulate(sample, {.kernel = kernel, .queries = queries, .squared_radius = space.squared_radius},
             output, run);

  // Normalise each total weight to about 1, so that `log2_factors` alone show which of two
  // summaries is heavier.
  for (Index query = 0; query < summary.count; ++query) {
    double* moments = summary.moments + query * width;
    const int exponent = exponent_of(moments[0]);
    summary.log2_factors[query] += moments[0] > 0 ? exponent : -kInfinity;
    for (Index m = 0; m < width; ++m) moments[m] = std::ldexp(moments[m], -exponent);
  }
}

void merge_summaries(const Summary& first, const Summary& second, const Summary& merged) {
  const int dim = merged.dim;
  const Design design(dim, merged.degree, merged.responses);
  const Index width = design.layout.count;
  for (int j = 0; j < dim; ++j) merged.units[j] = std::min(first.units[j], second.units[j]);
  for (int c = 0; c < merged.responses; ++c) {
    merged.response_exponents[c] =
        std::max(first.response_exponents[c], second.response_exponents[c]);
  }
  std::vector<Shift> shifts;
  for (int j = 0; j < dim; ++j) shifts.emplace_back(design.layout, j);
  const Summary* const parts[] = {&first, &second};
  const std::vector<double> ratios[] = {conversions(design.layout, first, merged),
                                        conversions(design.layout, second, merged)};
  const Buffer<double> other(width);

  for (Index query = 0; query < merged.count; ++query) {
    const double factor = merged.log2_factors[query] =
        std::max(first.log2_factors[query], second.log2_factors[query]);
    double* const moments[] = {merged.moments + query * width, other.data()};
    for (int p = 0; p < 2; ++p) {
      const double share =
          std::exp2(parts[p]->log2_factors[query] - (factor > -kInfinity ? factor : 0));
      for (Index m = 0; m < width; ++m)
        moments[p][m] = parts[p]->moments[query * width + m] * share * ratios[p][m];
    }
    const double total = moments[0][0] + moments[1][0];
    for (int j = 0; j < dim; ++j) {
      const Index place = query * dim + j;
      // Starting from the heavier part's centre keeps a centre that both parts share exactly in
      // place.
      double& centre = merged.centres[place] = parts[moments[0][0] < moments[1][0]]->centres[place];
      if (merged.degree == 0) continue;
      double offset = 0;
      for (int p = 0; p < 2; ++p) {
        offset += moments[p][0] * (parts[p]->centres[place] - centre) +
                  moments[p][1 + j] / merged.units[j];
      }
      centre += offset / (total > 0 ? total : 1);
      for (int p = 0; p < 2; ++p)
        shifts[j].apply((parts[p]->centres[place] - centre) * merged.units[j], moments[p]);
    }
    for (Index m = 0; m < width; ++m) moments[0][m] += moments[1][m];
  }
}

void solve_summary(const Summary& summary, const double* at, double* estimates, const Run& run) {
  const Design design = design_of(summary);
  const Buffer<std::int8_t> degrees(summary.count);
  solve_kept({summary.centres, summary.units, summary.moments}, design, {at, summary.count},
             {0, estimates, degrees.data()}, run);
  for (Index i = 0; i < summary.count * summary.responses; ++i) {
    estimates[i] = std::scalbln(estimates[i], summary.response_exponents[i % summary.responses]);
  }
}

}  // namespace pysmooth
