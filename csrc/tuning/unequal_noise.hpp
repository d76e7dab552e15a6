// Weights that even out a noise whose size changes along a line.
//
// A spline that assumes equal noise takes the noisiest stretch for a pattern. It does so above all
// in the sparse tail of a skewed column, where following each row is cheap.
#pragma once

#include "tuning/pilot.hpp"

namespace pysmooth {

// The points' weights, each divided by the noise's variance there relative to its mean. The result
// is empty if no stretch is much noisier than that mean.
Buffer<double> weights_for_unequal_noise(const LinePoints& points);

}  // namespace pysmooth
