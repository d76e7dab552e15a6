#include "finish/copies.hpp"

#include "finish/common.hpp"
#include "sums/gathering.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void sum_powers_of_copies(const Parts& parts, const Windows& windows, const PowerSumOutput& output,
                          const Tree& order, Index begin, Index end) {
  const Job& job = *parts.list[0].job;
  const Equivalent& equivalent = output.equivalent;
  const Monomials& monomials = output.squaring->layout.monomials;
  const int dim = job.dim, columns = job.columns, power = output.powers.kernel;
  const Index width = output.squaring->size, terms = output.powers.polynomial ? width : 1;
  Gathering gathering(parts, windows);
  Frame frame(dim);
  Buffer<Vec> at(dim), polynomial(terms), products(terms), totals(columns);
  for (Index first = begin; first < end; first += kLanes) {
    const Tile tile = start_tile(job, &order.rows[first], end - first);
    load_points(order, first, at.data());
    for (int j = 0; j < dim; ++j) {
      frame.centre[j] = gather(tile, equivalent.centres + j, dim);
      frame.unit[j] = splat(job.scale[j]);
    }
    for (Index m = 0; m < terms; ++m)
      polynomial[m] =
          output.powers.polynomial ? gather(tile, equivalent.polynomials + m, width) : splat(1);
    const Profile profile(windows.kernel, windows.squared_radii
                                              ? gather(tile, windows.squared_radii, 1)
                                              : splat(windows.squared_radius));
    frame.nearest = gather(tile, equivalent.log2_factors, 1) * profile.squared_radius / kHalfLog2E;
    gathering.for_each_group(tile, tile.lanes, at.data(), [&](Lanes lanes) {
      Vec weights[kFan] = {};
      const auto add_copy = [&](const Weighed& block, double factor) {
        for (int i = 0; i < kFan; ++i) {
          products[0] = block.weights[i] * factor;
          for (Index m = 0; m < terms; ++m) {
            if (m > 0)
              products[m] =
                  products[monomials.parent[m]] * block.offsets[monomials.axis[m] * kFan + i];
            weights[i] = fma(products[m], polynomial[m], weights[i]);
          }
        }
      };
      totals.fill(Vec{});
      gathering.visit_copies(profile, frame, add_copy, [&](const Weighed& block, double factor) {
        for (int i = 0; i < kFan; ++i) {
          const Vec square = weights[i] * weights[i];
          const Vec raised = (power == 4 ? square * square : square) * factor;
          for (int c = 0; c < columns; ++c) totals[c] += raised * block.values[c * kFan + i];
          weights[i] = Vec{};
        }
      });
      for (int c = 0; c < columns; ++c)
        scatter(tile, lanes, totals[c] / output.factors[c], output.values + c, columns);
    });
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
