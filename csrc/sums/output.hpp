// What becomes of the moments. The routes accumulate them, and know only this much of their use.
#pragma once

#include "sums/monomials.hpp"

namespace pysmooth {

// Half of the promised accuracy, because the error bounds are only of first order.
constexpr double kTolerance = 5e-10;

// Where the careful route takes its moments, and how far it looks.
struct Care {
  enum Centre {
    kQuery,
    kGiven,
    // A point of the window, about which an axis that is constant there has moments of exactly 0.
    kNearest,
    // From there it moves to the weighted mean, which conditions a solve best.
    kMean,
  };

  Centre centre = kQuery;
  // For kGiven: [query][axis].
  const double* centres = nullptr;
  // For kMean: the squared offset that may remain, as a share of the mean square.
  double off_centre = 0.02;
  // A slope can rest on points of tiny weight, so these are kept, and offsets are taken in units
  // that suit each window rather than in the space's.
  bool for_slopes = false;
  // Whether no other route will do.
  bool always = false;
};

// For each result: a bound on its error, and the error that the promised accuracy allows.
struct Accuracy {
  double *errors = nullptr, *allowed = nullptr;
};

// The base of each finisher's description; see finish/.
struct Output {
  enum Kind { kMoments, kPolynomials, kPowerSums, kPart, kVarying };

  const Kind kind;
  const MomentLayout& layout;
  // The main result, [query][width], which the routes fetch ahead of the finisher.
  double* const values;
  const Index width;
  Care care = {};
  // Errors may be measured relative to this size where the response is smaller. Without a response,
  // it applies to the sum.
  double least_response = 0;
  // If not null, these are laid out as `values`, and are written where a result is certified.
  Accuracy accuracy = {};
  // If not null, a query that no route can certify is flagged here, and skips the careful route.
  std::uint8_t* refused = nullptr;
  // For `gather_windows`: a multiple of 8, or 0 for as many as a sum takes.
  Index queries_per_task = 0;
};

}  // namespace pysmooth
