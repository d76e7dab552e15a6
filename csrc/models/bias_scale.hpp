// Tells a smooth curve's bias from outliers, for the robustness passes.
//
// Cleveland's rule judges each residual against their median, which it takes for the noise. Without
// noise the median is the curve's typical bias, and every bend would be rejected.
#pragma once

#include "models/window_rule.hpp"

namespace pysmooth {

// Whether the residuals can be predicted from their neighbours' far better than noise could.
// `median` is their median absolute size.
bool residuals_are_bias(const WindowRule& rule, const double* residuals, double median,
                        const Run& run);

// The scale of the residuals at each location, for when they are bias. It is the overall median,
// unless the residuals throughout that location's window are well above it.
Buffer<double> local_scales(const WindowRule& rule, const Windows& windows, const double* sizes,
                            double median, const Run& run);

}  // namespace pysmooth
