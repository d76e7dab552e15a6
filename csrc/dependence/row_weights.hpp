// The weights w = K * P that a tile of queries gives single rows. For *_simd.cpp files only.
#pragma once

#include "dependence/ordered_rows.hpp"
#include "finish/common.hpp"
#include "sums/images.hpp"
#include "sums/profile.hpp"
#include "sums/tangent.hpp"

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
    if (visit.space.sphere > 0) tangent_ = Tangent(at_.data(), visit.space.sphere);
    const Buffer<double> box(2 * dim_);
    for (int j = 0; j < dim_; ++j) box[j] = min_lanes(at_[j]), box[dim_ + j] = max_lanes(at_[j]);
    const Images::Reach reach{profile_.kernel, max_lanes(profile_.squared_radius), 80, true};
    Images(visit.space)
        .for_each(&box[0], &box[dim_], reach, [&](const double* shift, double factor) {
          images_.grow(image_end_ + dim_ + 1);
          for (int j = 0; j < dim_; ++j) images_[image_end_++] = shift[j];
          images_[image_end_++] = factor;
        });
  }

  // Calls body(row, w) for the visit's rows in order.
  template <class Body>
  PYSMOOTH_INLINE void for_each_row(const Body& body) {
    for (Index first = 0; first < visit_.row_count; first += kFan) {
      if (first % (1 << 16) == 0) checkpoint();
      const Index count = lesser<Index>(kFan, visit_.row_count - first);
      Index rows[kFan];
      for (int i = 0; i < kFan; ++i) rows[i] = visit_.rows[first + (i < count ? i : 0)];
      Vec weights[kFan] = {};
      for (Index image = 0; image < image_end_; image += dim_ + 1) {
        Vec of_image[kFan];
        weigh(rows, &images_[image], of_image);
        for (int i = 0; i < kFan; ++i) weights[i] += of_image[i] * images_[image + dim_];
      }
      if (visit_.codes) weigh_levels(rows, weights);
      for (Index i = 0; i < count; ++i) body(rows[i], weights[i]);
    }
  }

  const Tile tile;

 private:
  void weigh_levels(const Index* rows, Vec* weights) const {
    const Space& space = visit_.space;
    for (int k = 0; k < space.categories; ++k) {
      const Vec own = gather(tile, visit_.kernels.windows.queries.codes + k, space.categories);
      const Vec most =
          space.ordered[k] ? select(below(own, Vec{}), splat(1), splat(kInfinity)) : splat(1);
      for (int i = 0; i < kFan; ++i) {
        Vec steps = min(abs(own - visit_.codes[rows[i] * space.categories + k]), most);
        for (; const Lanes apart = below(Vec{}, steps); steps -= 1)
          weights[i] *= select(apart, splat(space.lambdas[k]), splat(1));
      }
    }
  }

  PYSMOOTH_INLINE void weigh(const Index* rows, const double* shift, Vec (&weights)[kFan]) {
    Vec squared[kFan] = {};
    for (int j = 0; j < dim_; ++j) {
      const double scale = visit_.space.scale[j];
      const Vec at = at_[j] + shift[j], centre = centre_[j] + shift[j];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) {
        const double x = visit_.x[rows[i] * dim_ + j];
        const Vec u = (x - at) * scale;
        squared[i] += u * u;
        offsets_[j * kFan + i] = (x - centre) * scale;
      }
    }
    for (int i = 0; visit_.space.sphere > 0 && i < kFan; ++i) {
      const double* x = visit_.x + rows[i] * dim_;
      for (int j = 0; j < 2; ++j) {
        const Vec along = tangent_.along(j, x[0] - at_[0], x[1] - at_[1], x[2] - at_[2]);
        offsets_[j * kFan + i] = (along - (centre_[j] - at_[j])) * visit_.space.scale[j];
      }
      offsets_[2 * kFan + i] = Vec{};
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
  Tangent tangent_{};
  // The shift along each axis and then the factor, for each image. On a line there is one.
  Buffer<double> images_;
  Index image_end_ = 0;
  // The lanes whose kernel is the uniform one; see Equivalent.
  Lanes tied_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
