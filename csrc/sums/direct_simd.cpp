#include "sums/direct.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

constexpr int monomials_up_to(int dim, int degree) {
  return degree <= 0 ? degree + 1 : monomials_up_to(dim, degree - 1) * (dim + degree) / degree;
}

// Adds `weight` times every monomial of u, in the order of Monomials.
template <int kDim, int kDegree>
PYSMOOTH_INLINE void add_monomials(Vec weight, const Vec* u, Vec* sums) {
  sums[0] += weight;
  if constexpr (kDim == 1) {
#pragma GCC unroll 8
    for (int k = 1; k <= kDegree; ++k) sums[k] = fma(weight, u[0], sums[k]), weight *= u[0];
  } else if constexpr (kDegree > 0) {
    static_assert(kDegree <= 2);
    int next = 1 + kDim;
#pragma GCC unroll 8
    for (int j = 0; j < kDim; ++j) {
      const Vec once = weight * u[j];
      sums[1 + j] = kDegree == 1 ? fma(weight, u[j], sums[1 + j]) : sums[1 + j] + once;
#pragma GCC unroll 8
      for (int k = j; k < kDim && kDegree == 2; ++k, ++next)
        sums[next] = fma(once, u[k], sums[next]);
    }
  }
}

// The same on two axes for a whole block, where there are more sums than registers, so that each
// is visited once. The weights have been multiplied by the first offset kPower times.
template <int kDegree, int kPower = 0>
PYSMOOTH_INLINE void add_plane_monomials(const Vec (&weights)[kFan], const Vec* u, Vec* sums) {
  Vec products[kFan];
#pragma GCC unroll 8
  for (int i = 0; i < kFan; ++i) products[i] = weights[i];
#pragma GCC unroll 8
  for (int k = kPower; k < kDegree; ++k) {
    sums[k * (k + 1) / 2 + k - kPower] += total_of_block(products);
    if (k + 1 == kDegree) break;
#pragma GCC unroll 8
    for (int i = 0; i < kFan; ++i) products[i] *= u[kFan + i];
  }
  Vec* const top = sums + kDegree * (kDegree + 1) / 2;
  add_products(products, u + kFan, top[kDegree - kPower]);
  if constexpr (kPower + 1 == kDegree) {
    add_products(weights, u, top[0]);
  } else {
#pragma GCC unroll 8
    for (int i = 0; i < kFan; ++i) products[i] = weights[i] * u[i];
    add_plane_monomials<kDegree, kPower + 1>(products, u, sums);
  }
}

// Adds a block's values in the lanes where each point is inside the ball.
template <int kColumns>
PYSMOOTH_INLINE void add_inside(const Vec* squared, Vec squared_radius, const double* values,
                                Vec* sums) {
  Vec block[kColumns] = {};
#pragma GCC unroll 16
  for (int i = 0; i < kFan * kColumns; ++i) {
    const int point = i / kColumns, c = i % kColumns;
    const Mask inside = squared[point] <= squared_radius;
    const Vec value = splat(values[c * kFan + point]);
    // Only AVX-512 has a masked addition that costs no more than a plain one.
    block[c] = point == 0    ? (inside ? value : Vec{})
               : kLanes == 8 ? (inside ? block[c] + value : block[c])
                             : block[c] + (inside ? value : Vec{});
  }
  for (int c = 0; c < kColumns; ++c) sums[c] += block[c];
}

// One or two columns, the first of twice the degree. Any number of axes (kDim = 0) needs degree 0.
// An unscaled loop leaves constant factors to the end; see `DirectSum::is_unscaled`.
template <Shape kShape, bool kUnscaled, int kDim, int kDegree, int kColumns>
void add_fused(const Job& job, const Profile& shared_profile, const Vec* shared_at,
               const Blocks* list, Index count, Vec* moments) {
  constexpr int kFirst = monomials_up_to(kDim, 2 * kDegree);
  constexpr int kCount = kFirst + (kColumns - 1) * monomials_up_to(kDim, kDegree);
  const double unit = kUnscaled ? job.scale[0] : 1;
  const Profile profile = kUnscaled ? Profile(shared_profile.kernel,
                                              shared_profile.squared_radius * (1 / (unit * unit)))
                                    : shared_profile;
  constexpr bool kBare = kUnscaled && kShape == kParabolic;
  const bool tricube = profile.kernel.power == 3 && profile.kernel.exponent == 3;
  const Vec inverse_radius = kShape == kGeneral && kDim == 1 ? sqrt(profile.factor) : Vec{};
  const int dim = kDim ? kDim : job.dim;
  Vec sums[kCount] = {}, at[kDim + 1], scale[kDim + 1], u[kDim + 1];
  for (int j = 0; j < kDim; ++j) at[j] = shared_at[j], scale[j] = splat(job.scale[j]);
  for (const Blocks* entry = list; entry < list + count; ++entry) {
    const double *x = entry->coordinates, *v = entry->values;
    for (Index b = entry->count; b > 0; --b, x += dim * kFan, v += kColumns * kFan) {
      Vec squared[kFan] = {};
      for (int j = 0; kDim == 0 && j < dim; ++j) {
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) {
          const Vec w = (x[j * kFan + i] - shared_at[j]) * (kUnscaled ? 1 : job.scale[j]);
          squared[i] = kShape == kGaussian ? fma(w, w, squared[i]) : squared[i] + w * w;
        }
      }
      const auto offset = [&](int i, int j) {
        return kUnscaled ? x[j * kFan + i] - at[j] : (x[j * kFan + i] - at[j]) * scale[j];
      };
      // Each step is taken for the whole block, because one point's chain of dependent instructions
      // is too long for the processor to overlap with the next point's.
#pragma GCC unroll 8
      for (int j = 0; j < kDim; ++j) {
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) {
          const Vec w = offset(i, j);
          squared[i] = j == 0                ? w * w
                       : kShape == kGaussian ? fma(w, w, squared[i])
                                             : squared[i] + w * w;
        }
      }
      if constexpr (kShape == kUniform && kDegree == 0) {
        add_inside<kColumns>(squared, profile.squared_radius, v, sums);
        continue;
      }
      if (kShape == kGeneral && kDim == 1 && tricube) {
        // On a line a distance needs no root.
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) {
          const Vec cube = squared[i] * profile.factor * (abs(offset(i, 0)) * inverse_radius);
          const Vec base = squared[i] < profile.squared_radius ? max(1 - cube, Vec{}) : Vec{};
          squared[i] = base * base * base;
        }
      } else if (!kBare) {
        profile.weigh<kShape>(squared);
      }
#pragma GCC unroll 8
      for (int i = 0; kBare && i < kFan; ++i)
        squared[i] = max(profile.squared_radius - squared[i], Vec{});
      if constexpr (kDim == 2 && kDegree == 2) {
        Vec offsets[2 * kFan], weights[kFan];
#pragma GCC unroll 16
        for (int i = 0; i < 2 * kFan; ++i) offsets[i] = offset(i % kFan, i / kFan);
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) weights[i] = squared[i] * v[i];
        add_plane_monomials<4>(weights, offsets, sums);
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) weights[i] = squared[i] * v[kFan + i];
        add_plane_monomials<2>(weights, offsets, sums + kFirst);
      } else {
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) {
          for (int j = 0; j < kDim; ++j) u[j] = offset(i, j);
          add_monomials<kDim, 2 * kDegree>(squared[i] * v[i], u, sums);
          if (kColumns == 2)
            add_monomials<kDim, kDegree>(squared[i] * v[kFan + i], u, sums + kFirst);
        }
      }
    }
  }
#pragma GCC unroll 32
  for (int m = 0; m < kCount; ++m) {
    const int monomial = m < kFirst ? m : m - kFirst;
    double power = 1;
    for (int k = 0; k < 2 * kDegree; ++k) power *= monomial >= monomials_up_to(kDim, k) ? unit : 1;
    moments[m] += (kBare ? sums[m] * profile.factor : sums[m]) * power;
  }
}

template <Shape kShape, bool kUnscaled>
auto fused_loop(const Job& job) {
  return with_dim(job.dim, [&]<int kDim>() -> decltype(&add_fused<kShape, kUnscaled, 0, 0, 1>) {
    if (job.top_degree == 0 && job.columns == 1) return add_fused<kShape, kUnscaled, kDim, 0, 1>;
    if constexpr (kShape == kGaussian && kDim > 0) {
      if (job.top_degree == 2 && job.columns == 1) return add_fused<kShape, kUnscaled, kDim, 1, 1>;
    }
    if (job.columns != 2 || job.degree(0) != 2 * job.degree(1)) return nullptr;
    if (job.degree(1) == 0) return add_fused<kShape, kUnscaled, kDim, 0, 2>;
    if constexpr (kDim > 0) {
      if (job.degree(1) == 1) return add_fused<kShape, kUnscaled, kDim, 1, 2>;
    }
    if constexpr ((kDim == 1 && !kUnscaled) || kDim == 2) {
      if (job.degree(1) == 2) return add_fused<kShape, kUnscaled, kDim, 2, 2>;
    }
    return nullptr;
  });
}

template <bool kUnscaled>
auto fused_loop(const Job& job) {
  const Shape shape = shape_of(job.windows.kernel);
  return shape == kGaussian    ? fused_loop<kGaussian, kUnscaled>(job)
         : shape == kUniform   ? fused_loop<kUniform, kUnscaled>(job)
         : shape == kParabolic ? fused_loop<kParabolic, kUnscaled>(job)
                               : fused_loop<kGeneral, kUnscaled>(job);
}

// A uniform ball's totals, where distances are not straight.
void add_by_metric(const Job& job, const Profile& profile, const Vec* at, const Blocks* list,
                   Index count, Vec* moments) {
  for (const Blocks* entry = list; entry < list + count; ++entry) {
    const double *x = entry->coordinates, *v = entry->values;
    for (Index b = entry->count; b > 0; --b, x += job.dim * kFan) {
      Vec squared[kFan];
      for (int i = 0; i < kFan; ++i)
        squared[i] = squared_distance<0>(at, x, i, job.metric, job.dim);
      for (int c = 0; c < job.columns; ++c, v += kFan)
        add_inside<1>(squared, profile.squared_radius, v, moments + c);
    }
  }
}

}  // namespace

DirectSum::DirectSum(const Job& job) : job_(job), fused_(fused_loop<false>(job)), sums_(job) {
  if (!job.metric.straight()) {
    fused_ = unscaled_ = add_by_metric;
    return;
  }
  const double unit = job.scale[0];
  bool shared =
      unit > 0x1p-100 && unit < 0x1p100 && __builtin_bit_cast(std::uint64_t, unit) << 12 == 0;
  for (int j = 1; j < job.dim; ++j) shared &= job.scale[j] == unit;
  unscaled_ = shared ? fused_loop<true>(job) : nullptr;
}

// Where all columns share a power of two as their scale, leaving it out changes no comparison. The
// radius must be moderate in the units of x, so that no sum underflows any sooner.
PYSMOOTH_INLINE bool DirectSum::is_unscaled(const Tile& tile) const {
  const Vec squared_unit = splat(job_.scale[0] * job_.scale[0]);
  return unscaled_ && (below(0x1p-40 * squared_unit, tile.squared_radius) &
                       below(tile.squared_radius, 0x1p100 * squared_unit)) == kAllLanes;
}

void DirectSum::add(const Tile& tile, const Vec* at, const Blocks* list, Index count,
                    Vec* moments) {
  const Profile profile(job_.windows.kernel, tile.squared_radius);
  const Loop fused = is_unscaled(tile) ? unscaled_ : fused_;
  for (Index first = 0; first < count; first += kEntriesPerRound) {
    const Index entries = lesser(kEntriesPerRound, count - first);
    if (fused) {
      fused(job_, profile, at, list + first, entries, moments);
    } else {
      add_any(profile, at, list + first, entries, moments);
    }
    if (first / kEntriesPerRound % 8 == 7) checkpoint();
  }
}

void DirectSum::add_any(const Profile& profile, const Vec* at, const Blocks* list, Index count,
                        Vec* moments) {
  const int dim = job_.dim;
  offsets_.grow(dim * kFan), sums_.start();
  Vec* const u = offsets_.data();
  for (const Blocks* entry = list; entry < list + count; ++entry) {
    const double *x = entry->coordinates, *v = entry->values;
    if (job_.moment_count * entry->count > 1 << 14) checkpoint();
    for (Index b = entry->count; b > 0; --b, x += dim * kFan, v += job_.columns * kFan) {
      Vec weights[kFan] = {};
      for (int j = 0; j < dim; ++j) {
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) {
          const Vec w = u[j * kFan + i] = (x[j * kFan + i] - at[j]) * job_.scale[j];
          weights[i] += w * w;
        }
      }
      profile.weigh_any(weights);
      sums_.add(weights, u, v);
    }
  }
  sums_.flush(moments);
}

}  // namespace pysmooth::PYSMOOTH_ISA
