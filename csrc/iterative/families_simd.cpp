#include "iterative/families.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void invert_links(Family family, bool slopes, const double* links, Index count, double* out) {
  with_family(family, [&]<class F>(F) {
    const auto invert = [&](Vec eta) {
      return eta == eta ? (slopes ? F::mean_slope(eta) : F::mean(eta)) : eta;
    };
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) store(out + i, invert(load(links + i)));
    for (; i < count; ++i) out[i] = invert(splat(links[i]))[0];
  });
}

void likelihood_terms(Family family, const double* links, const double* values, Index count,
                      double* out) {
  with_family(family, [&]<class F>(F) {
    for (Index first = 0; first < count; first += kLanes) {
      const auto read = [&](const double* from, Index stride) {
        return from_lanes([&](int lane) { return from[lesser(first + lane, count - 1) * stride]; });
      };
      const Vec eta = read(links, 1), a = read(values, 2), b = read(values + 1, 2);
      const Vec exponential = exp(F::exponent(eta));
      const Derivatives derivatives = F::derivatives(eta, exponential, a, b);
      const Vec information = F::information(eta, exponential, F::size(a, b));
      for_each_lane(first_lanes(count - first), [&](int lane) {
        double* const row = out + (first + lane) * kLikelihoodTerms;
        row[0] = derivatives.score[lane], row[1] = derivatives.curvature[lane];
        row[2] = information[lane], row[3] = greater(0.0, F::deviance(eta[lane], a[lane], b[lane]));
      });
    }
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA
