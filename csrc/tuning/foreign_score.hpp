// A score that is computed by a callback into Python.
#pragma once

#include "tuning/line_search.hpp"

namespace pysmooth {

// `call` writes the score of a value. A nonzero result stops the search with Interrupted.
Score foreign_score(int (*call)(void* context, double value, double* score), void* context);

}  // namespace pysmooth
