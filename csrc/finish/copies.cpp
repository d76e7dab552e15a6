#include "finish/copies.hpp"

#include <cmath>

#include "sums/images.hpp"

namespace pysmooth {

void add_copies(const Space& space, const Windows& windows, const Equivalent& equivalent,
                int degree, double* leverages) {
  if (space.periods.size() == 0) return;
  const Monomials monomials(space.dim, degree);
  const Index terms = monomials.up_to(degree), dim = space.dim;
  const Buffer<double> products(terms), offsets(dim);
  Images images(space);
  for (Index query = 0; query < windows.queries.count; ++query) {
    const Kernel kernel = equivalent.tied[query] ? kUniformKernel : windows.kernel;
    const double squared_radius = windows.squared_radius_of(query);
    if (!copies_overlap(space, kernel, squared_radius)) continue;
    const double* at = windows.queries.at + query * dim;
    images.for_each(
        at, at, {kernel, squared_radius, 100, true}, [&](const double* shift, double factor) {
          double squared = 0;
          for (Index j = 0; j < dim; ++j) {
            const double u = shift[j] * space.scale[j];
            squared += u * u;
            offsets[j] = (at[j] - shift[j] - equivalent.centres[query * dim + j]) * space.scale[j];
          }
          const double ratio = squared / squared_radius;
          if (!kernel.gaussian() && ratio > 1) return;
          products[0] =
              (factor - (squared == 0)) *
              (kernel.gaussian()
                   ? std::exp2(std::fmin(
                         -ratio / (2 * std::log(2)) - equivalent.log2_factors[query], 500))
                   : std::pow(1 - std::pow(ratio, kernel.power / 2.0), kernel.exponent));
          for (Index m = 0; m < terms; ++m) {
            if (m > 0) products[m] = products[monomials.parent[m]] * offsets[monomials.axis[m]];
            leverages[query] += products[m] * equivalent.polynomials[query * terms + m];
          }
        });
  }
}

}  // namespace pysmooth
