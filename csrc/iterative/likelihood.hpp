// A pass that maximises each window's likelihood. iterative/families.hpp explains a and b.
#pragma once

#include "collect/clusters.hpp"

namespace pysmooth {

enum Family { kBinomial, kPoisson, kGamma };

// The sample's columns are a and b. If rows have weights, a third column holds each row's size
// times its squared weight.
struct LikelihoodPass : Pass {
  // What follows the link among a query's results.
  enum Extra {
    kNothing,
    // The link's derivatives, in the space's scale; NaN where a term was dropped.
    kGradient,
    // The factor that turns the information of a row at the query into its leverage.
    kLeverage,
    // The same factor for a row's curvature, or for its size where the link is infinite. Both
    // results have about five digits, which is enough for a search.
    kRoughLeverage,
    // The link's variance under the model. Where the link is infinite, it is the variance of the
    // weighted mean of rows of variance 1. If rows have labels, their Sandwich follows.
    kVariance,
    // That variance, then the link's polynomial, and then the one that turns a row's weighted score
    // into its effect on the link. Both are in the offsets from the query, and need a finite link.
    kPolynomials,
  };

  Family family;
  Extra extra;
  // [query][width]. The link is infinite where a or b is 0 throughout, and NaN without a point.
  double* results;
  Index width;
  // Whether the sample is gridded. A window's result is then usable only if it has the full degree.
  bool gridded = false;
};

// The link and its variance come before the polynomials.
constexpr Index kBeforePolynomials = 2;

// Its polynomials are the results of a pass for kPolynomials.
struct LinkSandwich : ClusterPass {
  Family family;
};

// The score, curvature, information and deviance.
constexpr int kLikelihoodTerms = 4;

PYSMOOTH_PER_ISA(void maximise_likelihoods(const Pass& pass, const Parts& parts, const Tree& order,
                                           Index begin, Index end);
                 void sum_link_sandwiches(const Pass& pass, const Parts& parts, const Tree& order,
                                          Index begin, Index end);
                 // Writes the means or, with `slopes`, their derivatives with respect to the links.
                 void invert_links(Family family, bool slopes, const double* links, Index count,
                                   double* out);
                 // Reads each row's a and b, and writes its kLikelihoodTerms results.
                 void likelihood_terms(Family family, const double* links, const double* values,
                                       Index count, double* out);)

}  // namespace pysmooth
