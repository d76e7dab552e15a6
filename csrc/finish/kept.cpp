#include "finish/kept.hpp"

#include <algorithm>

namespace pysmooth {

void solve_kept(const KeptMoments& kept, const Design& design, Queries queries,
                const Solution& solution, const Run& run) {
  const Buffer<double> factors(design.layout.columns, 1);
  const PolynomialOutput output(design, kept.units, factors.data(), solution);
  std::fill_n(solution.degrees, queries.count, design.full_degree);
  parallel_ranges(run, queries.count, 256, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(finish_kept)(kept, queries.at, output, begin, end);
  });
}

}  // namespace pysmooth
