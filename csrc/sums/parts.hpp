// Windows on cycles, on the sphere and among categories, as sums of plain ones.
//
// Such a window is a combination, with positive factors, of plain windows: those of the query's
// images (sums/images.hpp) on some of the points or on reweighted ones (sums/strata.hpp). Each of
// these parts goes through the usual routes, and their moments and bounds are added before the
// finisher sees them. On the sphere the moments are then turned to north, east and a flat "up".
#pragma once

#include "sums/job.hpp"

namespace pysmooth {

void sum_in_parts(const Sample& sample, const Windows& windows, const Output& output,
                  const Run& run);

struct Part {
  const Job* job;
  double factor = 1;
  // The number of each of the job's points in the whole sample; null if the numbers are the same.
  const Row* points = nullptr;
};

// The parts of the windows of queries that have the same levels. Images are not listed.
struct Parts {
  const Sample& whole;
  const Part* list;
  int count;
};

// For work that needs the points themselves, in any space: calls serve(parts, order, begin, end) on
// threads, for ranges of `order` that together hold each query once. A task reads their points
// through sums/gathering.hpp. Of `output`, only the layout's top degree and `care.for_slopes`
// count, which say how far a Gaussian reaches. A `proxy_order` of 0 means the real points.
void run_gathering(const Sample& sample, const Windows& windows, const Output& output,
                   int proxy_order, const Run& run,
                   void (*serve)(const void*, const Parts&, const Tree&, Index, Index),
                   const void* closure);

template <class Serve>
PYSMOOTH_INLINE void gather_windows(const Sample& sample, const Windows& windows,
                                    const Output& output, int proxy_order, const Run& run,
                                    const Serve& serve) {
  run_gathering(
      sample, windows, output, proxy_order, run,
      [](const void* closure, const Parts& parts, const Tree& order, Index begin, Index end) {
        (*static_cast<const Serve*>(closure))(parts, order, begin, end);
      },
      &serve);
}

PYSMOOTH_PER_ISA(void sum_carefully(const Parts& parts, const Tree& order, Index begin, Index end);)

}  // namespace pysmooth
