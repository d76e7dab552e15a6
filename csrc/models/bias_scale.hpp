// Tells a smooth curve's bias from outliers, for the robustness passes.
//
// Cleveland's rule judges each residual against their median, which it takes for the noise. Without
// noise the median is the curve's typical bias, and every bend would be rejected.
#pragma once

#include "models/window_rule.hpp"

namespace pysmooth {

// Whether the rows' residuals, of this median size, follow from their neighbours' far better than
// noise would.
bool residuals_are_bias(const WindowRule& rule, const double* residuals, double median,
                        const Run& run);

// The size against which to judge the residuals at each location, if they are bias: the median,
// unless those of its whole window are well above that.
Buffer<double> local_scales(const WindowRule& rule, const Windows& windows, const double* sizes,
                            double median, const Run& run);

}  // namespace pysmooth
