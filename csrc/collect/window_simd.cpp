#include "collect/window.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Points are taken in chunks of this size, so that their terms stay in the nearest caches.
constexpr Index kChunk = 256;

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

void Window::project(const double* weights, int count, double* sums) const {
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

// Each cluster's squared score is divided by 1 minus the cluster's leverage.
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
  double variance = 0, second = 0, fourth = 0;
  for (Index i = 0; i < size; ++i) {
    double* const sums = &by_label_[2 * table_->labels[rows[i]]];
    const double square = sums[1] * sums[1];
    variance += sums[0] * sums[0] / greater(1 - __builtin_fabs(sums[1]), 0.05);
    second += square, fourth += square * square;
    sums[0] = sums[1] = 0;
  }
  return {variance, second * second / fourth - 1};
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

// Moves the polynomial's centre by Horner's scheme, one axis at a time.
bool Window::recall(double* beta, Index slot, double farthest) {
  const double *const last = memory(slot), *const last_centre = last + 1 + design.size;
  const double* const last_unit = last_centre + dim;
  if (!*last) return false;
  const Monomials& monomials = design.layout.monomials;
  for (int t = 0; t < design.size; ++t) beta[t] = last[1 + t];
  for (int j = 0; j < dim; ++j) {
    const double shift = (place[j] + centre[j] - last_centre[j]) * last_unit[j];
    if (!(__builtin_fabs(shift) < farthest)) return false;
    if (design.degree == 1 && design.term[1 + j] >= 0) beta[0] += shift * beta[design.term[1 + j]];
    for (int least = 0; design.degree > 1 && least < design.degree; ++least) {
      for (int t = terms_up_to(design.degree - 1) - 1; t >= 0; --t) {
        const Index m = design.monomial[t];
        const int above = design.term[monomials.times_variable(m, j)];
        if (above >= 0 && monomials.exponent(m, j) >= least) beta[t] += shift * beta[above];
      }
    }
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
