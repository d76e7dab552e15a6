// The weights w = K * P that a tile of queries gives single rows. For *_simd.cpp files only.
#pragma once

#include "dependence/ordered_rows.hpp"
#include "finish/common.hpp"
#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class RowWeights {
 public:
  // For the visit's queries from `first` on.
  PYSMOOTH_INLINE RowWeights(const Visit& visit, Index first)
      : tile{visit.queries + first, first_lanes(visit.query_count - first), 0, Vec{}},
        visit_(visit),
        dim_(visit.space.dim),
        terms_(visit.monomials.up_to(visit.kernels.degree)),
        profile_(visit.kernels.windows.kernel, from_lanes([&](int lane) {
                   const Row query = tile.rows[tile.lanes >> lane & 1 ? lane : 0];
                   return visit.kernels.windows.squared_radius_of(query);
                 })),
        at_(dim_),
        centre_(dim_),
        polynomial_(terms_),
        offsets_(dim_ * kFan),
        powers_(terms_ * kFan, splat(1)) {
    const Equivalent& equivalent = visit.kernels.equivalent;
    for (int j = 0; j < dim_; ++j) {
      at_[j] = gather(tile, visit.kernels.windows.queries.at + j, dim_);
      centre_[j] = gather(tile, equivalent.centres + j, dim_);
    }
    for (Index m = 0; m < terms_; ++m)
      polynomial_[m] = gather(tile, equivalent.polynomials + m, terms_);
    log2_factor_ = gather(tile, equivalent.log2_factors, 1);
    for_each_lane(tile.lanes, [&](int lane) { tied_ |= equivalent.tied[tile.rows[lane]] << lane; });
  }

  // Calls body(row, w) for the visit's rows in order.
  template <class Body>
  PYSMOOTH_INLINE void for_each_row(const Body& body) {
    for (Index first = 0; first < visit_.row_count; first += kFan) {
      if (first % (1 << 16) == 0) checkpoint();
      const Index count = lesser<Index>(kFan, visit_.row_count - first);
      Index rows[kFan];
      for (int i = 0; i < kFan; ++i) rows[i] = visit_.rows[first + (i < count ? i : 0)];
      Vec weights[kFan];
      weigh(rows, weights);
      for (Index i = 0; i < count; ++i) body(rows[i], weights[i]);
    }
  }

  const Tile tile;

 private:
  PYSMOOTH_INLINE void weigh(const Index* rows, Vec (&weights)[kFan]) {
    Vec squared[kFan] = {};
    for (int j = 0; j < dim_; ++j) {
      const double scale = visit_.space.scale[j];
      const Vec at = at_[j], centre = centre_[j];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) {
        const double x = visit_.x[rows[i] * dim_ + j];
        const Vec u = (x - at) * scale;
        squared[i] += u * u;
        offsets_[j * kFan + i] = (x - centre) * scale;
      }
    }
    apply_kernel(squared);
    for (Vec& weight : weights) weight = polynomial_[0];
    for (Index m = 1; m < terms_; ++m) {
      const Vec *parent = &powers_[visit_.monomials.parent[m] * kFan],
                *offset = &offsets_[visit_.monomials.axis[m] * kFan], coefficient = polynomial_[m];
      Vec* const power = &powers_[m * kFan];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i)
        weights[i] = fma(power[i] = parent[i] * offset[i], coefficient, weights[i]);
    }
    // Far outside a window P may overflow.
#pragma GCC unroll 8
    for (int i = 0; i < kFan; ++i)
      weights[i] = select(below(Vec{}, squared[i]), squared[i] * weights[i], Vec{});
  }

  PYSMOOTH_INLINE void apply_kernel(Vec (&squared)[kFan]) const {
    if (profile_.shape == kGaussian) {
#pragma GCC unroll 8
      for (Vec& s : squared) s = min(s * profile_.factor - log2_factor_, splat(1000));
      return exp2_each<kFan>(squared);
    }
    for (Vec& s : squared)
      s = select(tied_ & at_most(s, profile_.squared_radius), splat(1), profile_(s));
  }

  const Visit& visit_;
  const int dim_;
  const Index terms_;
  const Profile profile_;
  Buffer<Vec> at_, centre_, polynomial_, offsets_, powers_;
  Vec log2_factor_;
  // The lanes whose kernel is the uniform one; see Equivalent.
  Lanes tied_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
