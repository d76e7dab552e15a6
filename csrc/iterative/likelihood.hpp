// A pass that maximises each window's likelihood. iterative/families.hpp explains a and b.
#pragma once

#include "collect/pass.hpp"

namespace pysmooth {

enum Family { kBinomial, kPoisson, kGamma };

// The sample's columns are a and b and, if rows have weights, their sizes times squared weights.
struct LikelihoodPass : Pass {
  // What follows the link among a query's results.
  enum Extra {
    kNothing,
    // The link's derivatives, in the space's scale; NaN where a term was dropped.
    kGradient,
    // What a row's information is multiplied by to give its leverage, were it at the query.
    kLeverage,
    // The same for its curvature, with both results to about five digits, which a search needs.
    // Where the link is infinite, it is for the row's size.
    kRoughLeverage,
    // The link's variance under the model. Where the link is infinite, it is that of the mean of a
    // row of variance 1. For rows with labels, their Sandwich follows.
    kVariance,
  };

  Family family;
  Extra extra;
  // [query][width]. The link is infinite where a or b is 0 throughout, and NaN without a point.
  double* results;
  Index width;
  // Whether the sample is gridded. A window then counts only if it is solved at the full degree.
  bool gridded = false;
};

// The score, curvature, information and deviance.
constexpr int kLikelihoodTerms = 4;

PYSMOOTH_PER_ISA(void maximise_likelihoods(const Pass& pass, const Parts& parts, const Tree& order,
                                           Index begin, Index end);
                 // Writes the means, or their derivatives by the links.
                 void invert_links(Family family, bool slopes, const double* links, Index count,
                                   double* out);
                 // From [row][a, b] to [row][kLikelihoodTerms].
                 void likelihood_terms(Family family, const double* links, const double* values,
                                       Index count, double* out);)

}  // namespace pysmooth
