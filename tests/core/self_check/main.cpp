#include <cstdio>

#include "check.hpp"
#include "sums/route.hpp"

namespace {
long checks = 0, failures = 0;
}

void pysmooth::check::expect(bool condition, const char* what, int dim) {
  ++checks;
  if (!condition && ++failures <= 20) std::printf("wrong %s in %d columns\n", what, dim);
}

int main() {
  using namespace pysmooth;
  using namespace check;
  for (const int dim : {1, 2, 3, 5}) {
    for (const bool rounded : {false, true}) {
      const Case data(dim, rounded);
      for (const NamedKernel named : kKernels) check_sums(data, named.kernel);
      for (const Kernel kernel : {Kernel{0, 0}, Kernel{2, 1}}) {
        if (dim == 1) check_dependence(data, kernel);
        if (dim == 3) check_geometries(data, kernel);
        if (dim <= 2) check_models(data, kernel);
      }
      if (dim <= 3) check_grids(data, rounded ? kUniformKernel : Kernel{0, 0});
      if (dim == 2) check_grid_on_sphere(data);
      if (dim == 3) check_splines(data);
      for (const Index k : {1, 10, 100}) check_neighbors(data, k);
      check_sparse_map(data);
    }
  }
  for (int route = 0; route < kRoutes; ++route)
    expect(served_by(Route(route)) > 0, "choice of route", 0);
  std::printf("self-check: %ld wrong results of %ld\n", failures, checks);
  return failures != 0;
}
