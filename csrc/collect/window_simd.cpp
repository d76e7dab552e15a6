#include "collect/window.hpp"

#include "collect/clusters.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Points are taken in chunks of this size, so that their terms stay in the nearest caches.
constexpr Index kChunk = 256;

// Whether the terms are 1, u, v, u^2, uv and v^2.
bool is_quadratic_surface(const Design& design) {
  return design.size == 6 && design.product[1 * 6 + 1] == design.monomial[3] &&
         design.product[2 * 6 + 1] == design.monomial[4] &&
         design.product[2 * 6 + 2] == design.monomial[5];
}

}  // namespace

Window::Window(const Pass& pass)
    : design(pass.design),
      dim(design.layout.dim),
      repeats(pass.rows && (pass.sample.space.categories || pass.sample.space.periods.size())),
      place(dim),
      centre(dim),
      unit(dim),
      reach(dim),
      blur(dim),
      query(design.size, 1),
      own(design.size),
      moments(design.layout.first_count, Vec{}),
      kept(design.size, true),
      table_(pass.rows),
      surface_(is_quadratic_surface(design)),
      scratch_(NormalEquations<0>::space(design.size) + design.size),
      slopes_(design.size, 0) {}

int Window::terms_up_to(int degree) const {
  int count = design.size;
  while (degree_of(count - 1) > degree) --count;
  return count;
}

void Window::make_terms() {
  for (int j = 0; j < dim; ++j) {
    for (Index i = size; i < padded; ++i) offsets[j][i] = centre[j];
    Vec farthest{};
    for (Index i = 0; i < padded; i += kLanes)
      farthest = max(farthest, abs(load(offsets[j] + i) - centre[j]));
    reach[j] = max_lanes(farthest);
    const bool varies = reach[j] > greater(blur[j], 1e-300);
    unit[j] = varies ? 1 / lesser(reach[j], radius) : 0;
  }
  terms.resize(design.size, padded);
  const Monomials& monomials = design.layout.monomials;
  for (int t = 1; t < design.size; ++t) {
    const int j = monomials.axis[design.monomial[t]];
    const int parent = design.term[monomials.parent[design.monomial[t]]];
    const double middle = centre[j], factor = unit[j], *const from = offsets[j];
    const double* const before = terms[parent];
    double* const out = terms[t];
    query[t] = query[parent] * -middle * factor;
    for (Index i = 0; i < padded; i += kLanes) {
      const Vec u = (load(from + i) - middle) * factor;
      store(out + i, parent ? u * load(before + i) : u);
    }
  }
}

void Window::evaluate(const double* beta, int count, double* __restrict out) const {
  if (!(surface_ && count == 6)) {
    for (Index i = 0; i < padded; i += kLanes) store(out + i, polynomial(beta, count, i));
    return;
  }
  Vec b[6];
  for (int t = 0; t < 6; ++t) b[t] = splat(beta[t]);
  const double *const us = terms[1], *const vs = terms[2];
  for (Index i = 0, end = padded; i < end; i += kLanes) {
    const Vec u = load(us + i), v = load(vs + i);
    store(out + i, fma(fma(b[3], u, fma(b[4], v, b[1])), u, fma(fma(b[5], v, b[2]), v, b[0])));
  }
}

double Window::at_query(const double* beta) const {
  double sum = 0;
  for (int t = design.size - 1; t >= 0; --t) sum += beta[t] == 0 ? 0 : beta[t] * query[t];
  return sum;
}

double Window::slope(const double* beta, int axis) {
  const Monomials& monomials = design.layout.monomials;
  double sum = 0;
  for (int t = 1; t < design.size; ++t) {
    const int j = monomials.axis[design.monomial[t]];
    const int parent = design.term[monomials.parent[design.monomial[t]]];
    slopes_[t] = (slopes_[parent] * -centre[j] + (j == axis) * query[parent]) * unit[j];
    sum += beta[t] == 0 ? 0 : beta[t] * slopes_[t];
  }
  return sum;
}

// Writes the weighted sums of u^p v^q, for p + q from kLow to kHigh, in the order of the monomials.
// Here u and v are terms 1 and 2. No others are read, since a wide window outgrows the nearest
// caches.
template <int kLow, int kHigh>
void Window::sum_surface(const double* weights, double* sums) const {
  constexpr int kFirst = kLow * (kLow + 1) / 2, kEnd = (kHigh + 1) * (kHigh + 2) / 2;
  Vec totals[kEnd - kFirst] = {};
  const double *const us = terms[1], *const vs = terms[2];
  for (Index i = 0; i < padded; i += kLanes) {
    const Vec u = load(us + i), v = load(vs + i);
    // The weight times the monomials of one degree.
    Vec products[kHigh] = {load(weights + i)};
    if (kLow == 0) totals[0] += products[0];
#pragma GCC unroll 4
    for (int degree = 1; degree <= kHigh; ++degree) {
#pragma GCC unroll 5
      for (int q = degree; q >= 0; --q) {
        const Vec parent = products[lesser(q, degree - 1)], factor = q == degree ? v : u;
        const int place = degree * (degree + 1) / 2 + q - kFirst;
        if (degree >= kLow) totals[place] = fma(parent, factor, totals[place]);
        if (degree < kHigh) products[q] = parent * factor;
      }
    }
  }
#pragma GCC unroll 15
  for (int m = 0; m < kEnd - kFirst; ++m) sums[kFirst + m] = sum_lanes(totals[m]);
}

void Window::cross_surface(const double* weights) {
  // Each term's degree, and its power of v.
  constexpr int kDegrees[] = {0, 1, 1, 2, 2, 2}, kPowers[] = {0, 0, 1, 0, 1, 2};
  // Two passes keep the sums in registers.
  double sums[15];
  sum_surface<0, 2>(weights, sums), sum_surface<3, 4>(weights, sums);
  for (int s = 0; s < 6; ++s) {
    for (int t = 0; t <= s; ++t) {
      const int degree = kDegrees[s] + kDegrees[t];
      moments[design.product[s * 6 + t]] =
          splat(sums[degree * (degree + 1) / 2 + kPowers[s] + kPowers[t]]);
    }
  }
}

void Window::project(const double* weights, int count, double* sums) const {
  if (surface_ && count == 6) return sum_surface<0, 2>(weights, sums);
  if (count == 3) return sum_surface<0, 1>(weights, sums);
  for (int t = 0; t < count; t += 2) {
    const double *const first = terms[t], *const second = terms[lesser(t + 1, count - 1)];
    Vec one{}, other{};
    for (Index i = 0; i < padded; i += kLanes) {
      const Vec weight = load(weights + i);
      one = t ? fma(weight, load(first + i), one) : one + weight;
      if (count > 1) other = fma(weight, load(second + i), other);
    }
    sums[t] = sum_lanes(one);
    if (t + 1 < count) sums[t + 1] = sum_lanes(other);
  }
}

template <int kSize>
void Window::cross_few(const double* weights) {
  Vec sums[kSize][kSize] = {};
  for (Index i = 0; i < padded; i += kLanes) {
    const Vec weight = load(weights + i);
    sums[0][0] += weight;
#pragma GCC unroll 8
    for (int s = 1; s < kSize; ++s) {
      const Vec once = weight * load(terms[s] + i);
      sums[s][0] += once;
#pragma GCC unroll 8
      for (int t = 1; t <= s; ++t) sums[s][t] = fma(once, load(terms[t] + i), sums[s][t]);
    }
  }
#pragma GCC unroll 8
  for (int s = 0; s < kSize; ++s) {
#pragma GCC unroll 8
    for (int t = 0; t <= s; ++t)
      moments[design.product[s * design.size + t]] = splat(sum_lanes(sums[s][t]));
  }
}

void Window::cross_many(const double* weights, int count) {
  const int n = design.size;
  Vec* const sums = scratch_.data();
  for (int s = 0; s < count * n; ++s) sums[s] = Vec{};
  for (Index first = 0; first < padded; first += kChunk) {
    const Index length = lesser(kChunk, padded - first);
    for (int s = 0; s < count; ++s) {
      Vec once[kChunk / kLanes], total{};
      for (Index i = 0; i < length; i += kLanes) {
        const Vec weight = load(weights + first + i);
        total += once[i / kLanes] = s ? weight * load(terms[s] + first + i) : weight;
      }
      sums[s * n] += total;
      for (int t = 1; t <= s; t += 6) {
        Vec some[6] = {};
        const double* from[6];
        for (int k = 0; k < 6; ++k) from[k] = terms[lesser(t + k, s)] + first;
        for (Index i = 0; i < length; i += kLanes) {
#pragma GCC unroll 8
          for (int k = 0; k < 6; ++k) some[k] = fma(once[i / kLanes], load(from[k] + i), some[k]);
        }
#pragma GCC unroll 8
        for (int k = 0; k < 6; ++k) {
          if (t + k <= s) sums[s * n + t + k] += some[k];
        }
      }
    }
    if (count > 16) checkpoint();
  }
  for (int s = 0; s < count; ++s) {
    for (int t = 0; t <= s; ++t)
      moments[design.product[s * n + t]] = splat(sum_lanes(sums[s * n + t]));
  }
}

void Window::cross(const double* weights, int count) {
  if (count == 1) return cross_few<1>(weights);
  if (count == 2) return cross_few<2>(weights);
  if (count == 3) return cross_few<3>(weights);
  if (count == 4) return cross_few<4>(weights);
  if (surface_ && count == 6) return cross_surface(weights);
  cross_many(weights, count);
}

void Window::find_rank() {
  const Monomials& monomials = design.layout.monomials;
  NormalEquations<0>(design, moments.data(), scratch_.data(), [&](int s, Vec pivot, Vec squares) {
    const Index m = design.monomial[s];
    const double centred = s ? squares[0] - moments[m][0] * (moments[m][0] / moments[0][0]) : 0;
    kept[s] = pivot[0] >
              greater(greater(kNegligibleResidual * centred, 1e-300), 1e3 * kEpsilon * squares[0]);
    // A term is kept only if its divisors are, as x^2 needs x. Otherwise the fit would depend on
    // the centre.
    for (Index rest = m, taken = 0; rest; rest = monomials.parent[rest]) {
      kept[s] &= kept[design.term[monomials.product(monomials.parent[rest], taken)]];
      taken = monomials.times_variable(taken, monomials.axis[rest]);
    }
    return kept[s] ? kAllLanes : 0;
  });
}

int Window::full_degree(int count) const {
  int s = 1;
  while (s < count && kept[s]) ++s;
  return s == design.size ? design.full_degree : lesser(degree_of(s) - 1, design.full_degree);
}

template <int kSize>
double Window::solve_sized(int count, double* right) {
  Vec registers[NormalEquations<0>::space(kSize) + kSize + 1];
  Vec* const x = kSize ? registers : scratch_.data();
  const int n = kSize ? kSize : design.size;
  double least_share = 1, least = kInfinity;
  const NormalEquations<kSize> equations(
      design, moments.data(), x + n, [&](int s, Vec pivot, Vec squares) -> Lanes {
        if (s >= count || !kept[s]) return 0;
        // An overflow gives NaN, which must count as the smallest pivot.
        const bool sound = pivot[0] > 1e-300 && squares[0] < kInfinity;
        least_share = lesser(least_share, sound ? pivot[0] / squares[0] : 0);
        least = lesser(least, pivot[0]);
        return sound ? kAllLanes : 0;
      });
  least_pivot = least / moments[0][0];
  for (int s = 0; s < n; ++s) x[s] = splat(s < count && kept[s] ? right[s] : 0);
  equations.solve(x);
  for (int s = 0; s < n; ++s) right[s] = x[s][0];
  return least_share;
}

double Window::solve(int count, double* right) {
  // Moments of the terms that are left out may be stale, and must not be infinite.
  for (int s = count; s < design.size; ++s) {
    for (int t = 0; t <= s; ++t) {
      Vec& moment = moments[design.product[s * design.size + t]];
      if (!(__builtin_fabs(moment[0]) < kInfinity)) moment = Vec{};
    }
  }
  if (design.size == 2) return solve_sized<2>(count, right);
  if (design.size == 3) return solve_sized<3>(count, right);
  return solve_sized<0>(count, right);
}

void Window::add_own(const double* offset, double weight) {
  const Monomials& monomials = design.layout.monomials;
  for (int t = 0; t < design.size; ++t) {
    double term = weight;
    for (Index m = design.monomial[t]; m; m = monomials.parent[m]) {
      const int j = monomials.axis[m];
      term *= (offset[j] - centre[j]) * unit[j];
    }
    own[t] += term;
  }
}

double Window::squares_by_row(const double* parts) {
  Vec squares{};
  for (Index i = 0; !repeats && i < padded; i += kLanes)
    squares = fma(load(parts + i), load(parts + i), squares);
  double sum = sum_lanes(squares);
  if (!repeats) return sum;
  if (by_row_.size() == 0) by_row_ = Buffer<double>(table_->count, 0);
  for (Index i = 0; i < size; ++i) by_row_[rows[i]] += parts[i];
  for (Index i = 0; i < size; ++i) sum += by_row_[rows[i]] * by_row_[rows[i]], by_row_[rows[i]] = 0;
  return sum;
}

Sandwich Window::sandwich(const double* z, int count, const double* scores, const double* weights) {
  if (by_label_.size() == 0) by_label_ = Buffer<double>(2 * table_->label_count, 0);
  for (Index i = 0; i < padded; i += kLanes) {
    const Vec value = polynomial(z, count, i);
    const Vec score = value * load(scores + i), share = value * load(weights + i);
    for (int lane = 0; lane < kLanes && i + lane < size; ++lane) {
      double* const sums = &by_label_[2 * table_->labels[rows[i + lane]]];
      sums[0] += score[lane], sums[1] += share[lane];
    }
  }
  SandwichSums<double> total;
  for (Index i = 0; i < size; ++i) {
    double* const sums = &by_label_[2 * table_->labels[rows[i]]];
    total.add_cluster(sums[0], sums[1]);
    sums[0] = sums[1] = 0;
  }
  return {total.variance, total.freedom()};
}

double* Window::memory(Index slot) {
  const Index width = 1 + design.size + 2 * dim, before = memories_.size();
  memories_.grow((slot + 1) * width);
  for (Index i = before; i < memories_.size(); ++i) memories_[i] = 0;
  return &memories_[slot * width];
}

void Window::remember(const double* beta, Index slot) {
  double* out = memory(slot);
  *out++ = 1;
  for (int t = 0; t < design.size; ++t) *out++ = beta[t];
  for (int j = 0; j < dim; ++j) out[j] = place[j] + centre[j], out[dim + j] = unit[j];
}

// By Horner's scheme.
void Window::move_centre(double* beta, int axis, double shift) const {
  const Monomials& monomials = design.layout.monomials;
  const int slope = design.degree == 1 ? design.term[1 + axis] : -1;
  if (slope >= 0) beta[0] += shift * beta[slope];
  for (int least = 0; design.degree > 1 && least < design.degree; ++least) {
    for (int t = terms_up_to(design.degree - 1) - 1; t >= 0; --t) {
      const Index m = design.monomial[t];
      const int above = design.term[monomials.times_variable(m, axis)];
      if (above >= 0 && monomials.exponent(m, axis) >= least) beta[t] += shift * beta[above];
    }
  }
}

void Window::about_query(const double* beta, int count, double* out) const {
  const Monomials& monomials = design.layout.monomials;
  for (int t = 0; t < design.size; ++t) out[t] = t < count ? beta[t] : 0;
  for (int j = 0; j < dim; ++j) move_centre(out, j, -centre[j] * unit[j]);
  for (int t = 1; t < design.size; ++t) {
    for (Index m = design.monomial[t]; m; m = monomials.parent[m])
      out[t] *= unit[monomials.axis[m]];
  }
}

bool Window::recall(double* beta, Index slot, double farthest) {
  const double *const last = memory(slot), *const last_centre = last + 1 + design.size;
  const double* const last_unit = last_centre + dim;
  if (!*last) return false;
  const Monomials& monomials = design.layout.monomials;
  for (int t = 0; t < design.size; ++t) beta[t] = last[1 + t];
  for (int j = 0; j < dim; ++j) {
    const double shift = (place[j] + centre[j] - last_centre[j]) * last_unit[j];
    if (!(__builtin_fabs(shift) < farthest)) return false;
    move_centre(beta, j, shift);
  }
  for (int t = 1; t < design.size; ++t) {
    for (Index m = design.monomial[t]; m; m = monomials.parent[m]) {
      const int j = monomials.axis[m];
      beta[t] *= unit[j] > 0 ? last_unit[j] / unit[j] : 0;
    }
    if (!(__builtin_fabs(beta[t]) < 1e250)) return false;
  }
  return true;
}

}  // namespace pysmooth::PYSMOOTH_ISA
