// Varying coefficients from a window's rows, which can be centred there and told apart by cluster.
#include "collect/collector.hpp"
#include "varying/question.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

class RowSolver {
 public:
  RowSolver(const VaryingPass& pass, Collector& collector)
      : pass_(pass),
        wanted_(pass.wanted),
        collector_(collector),
        window_(collector.window),
        regressors_(wanted_.regressors),
        size_(regressors_ * pass.design.size),
        origin_(regressors_ + 1, 0),
        beta_(size_),
        functional_(size_),
        solution_(size_),
        matrix_(size_ * size_),
        lanes_(size_),
        scratch_(NormalEquations<0>::space(size_)),
        kept_(size_) {}

  void serve(Index query);

 private:
  using Equations = NormalEquations<0>;
  // After the terms come y and scratch.
  PYSMOOTH_INLINE double* spare(int number) const { return columns_[size_ + number]; }
  PYSMOOTH_INLINE const double* weights() const { return window_.values[1]; }
  PYSMOOTH_INLINE double product(int s, int t) const {
    return matrix_[greater(s, t) * size_ + lesser(s, t)][0];
  }

  double weighted_product(const double* a, const double* b) const;
  // Adds a multiple of the terms' combination to each row.
  void combine(const double* coefficients, double factor, double* out) const;
  void make_columns();
  void sum_block(int k, int l);
  bool keep(int s, double pivot, double squares);
  void solve(const Equations& equations, const double* right);
  // The value of `functional_` at the fit.
  double value() const;
  // Writes its variance for each version of the noise, and its degrees of freedom if they are
  // wanted.
  void write_variances(const Equations& equations, double* variances, double* freedom);
  bool determined(const Equations& equations);
  void write_probe(const Equations& equations, Index number);

  const VaryingPass& pass_;
  const Wanted& wanted_;
  Collector& collector_;
  Window& window_;
  const int regressors_, size_;
  Columns columns_;
  // With an intercept: the regressors and y of the heaviest row. About these, a regressor that is
  // constant in the window is exactly 0.
  Buffer<double> origin_;
  Buffer<double> beta_, functional_, solution_;
  Buffer<Vec> matrix_, lanes_, scratch_;
  Buffer<bool> kept_;
};

double RowSolver::weighted_product(const double* a, const double* b) const {
  Vec sum{};
  for (Index i = 0; i < window_.padded; i += kLanes)
    sum = fma(load(weights() + i) * load(a + i), load(b + i), sum);
  return sum_lanes(sum);
}

void RowSolver::combine(const double* coefficients, double factor, double* out) const {
  for (int s = 0; s < size_; ++s) {
    const Vec multiple = splat(factor * coefficients[s]);
    for (Index i = 0; kept_[s] && i < window_.padded; i += kLanes)
      store(out + i, fma(multiple, load(columns_[s] + i), load(out + i)));
  }
}

void RowSolver::make_columns() {
  columns_.resize(size_ + 3, window_.padded);
  Index heaviest = 0;
  for (Index i = 1; i < window_.size; ++i)
    heaviest = weights()[i] > weights()[heaviest] ? i : heaviest;
  for (int k = 0; k <= regressors_; ++k) {
    const double* const from = window_.values[2 + k];
    if (wanted_.centres && k > 0) origin_[k] = from[heaviest];
    double* const out = k < regressors_ ? columns_[k] : spare(0);
    for (Index i = 0; i < window_.padded; i += kLanes) store(out + i, load(from + i) - origin_[k]);
  }
  for (int s = regressors_; s < size_; ++s) {
    const double *const z = columns_[s % regressors_], *const term = window_.terms[s / regressors_];
    for (Index i = 0; i < window_.padded; i += kLanes)
      store(columns_[s] + i, load(z + i) * load(term + i));
  }
  for (int k = 0; k < regressors_; ++k) {
    for (int l = 0; l <= k; ++l) sum_block(k, l);
    if (window_.size * size_ > 1 << 16) checkpoint();
  }
  window_.cross(weights(), pass_.design.size), window_.find_rank();
}

// The entries of the matrix for two regressors are the moments of their weighted product.
void RowSolver::sum_block(int k, int l) {
  const Design& design = pass_.design;
  double* const both = spare(1);
  for (Index i = 0; i < window_.padded; i += kLanes)
    store(both + i, load(weights() + i) * load(columns_[k] + i) * load(columns_[l] + i));
  window_.cross(both, design.size);
  for (int a = 0; a < design.size; ++a) {
    for (int b = 0; b < design.size; ++b) {
      const int s = a * regressors_ + k, t = b * regressors_ + l;
      matrix_[greater(s, t) * size_ + lesser(s, t)] =
          window_.moments[design.product[greater(a, b) * design.size + lesser(a, b)]];
    }
  }
}

// A regressor has slopes only where it has a coefficient, and x has a spread.
bool RowSolver::keep(int s, double pivot, double squares) {
  const double mean = wanted_.centres && s > 0 ? product(s, 0) / product(0, 0) : 0;
  const double least = greater(kNegligibleResidual * (squares - mean * product(s, 0)),
                               greater(1e3 * kEpsilon * squares, 1e-300));
  return kept_[s] = window_.kept[s / regressors_] && (s < regressors_ || kept_[s % regressors_]) &&
                    pivot > least;
}

void RowSolver::solve(const Equations& equations, const double* right) {
  for (int s = 0; s < size_; ++s) lanes_[s] = splat(kept_[s] ? right[s] : 0);
  equations.solve(lanes_.data());
  for (int s = 0; s < size_; ++s) solution_[s] = lanes_[s][0];
}

double RowSolver::value() const {
  double sum = 0;
  for (int s = size_ - 1; s >= 0; --s) sum += kept_[s] ? functional_[s] * beta_[s] : 0;
  return sum;
}

void RowSolver::write_variances(const Equations& equations, double* variances, double* freedom) {
  solve(equations, functional_.data());
  double *const parts = spare(1), *const shares = spare(2);
  for (Index i = 0; i < window_.padded; i += kLanes) store(parts + i, Vec{});
  combine(solution_.data(), 1, parts);
  if (const auto [noises, versions] = wanted_.noises; noises) {
    for (int version = 0; version < versions; ++version) {
      store(shares + window_.size, Vec{});
      for (Index i = 0; i < window_.size; ++i) {
        const double noise = noises[Index{window_.rows[i]} * versions + version];
        shares[i] = weights()[i] * parts[i] * __builtin_sqrt(noise);
      }
      variances[version] = window_.squares_by_row(shares);
    }
    return;
  }
  if (!wanted_.residuals) {
    // The kernel times the root of the row's own weight.
    for (Index i = 0; i < window_.padded; i += kLanes)
      store(parts + i,
            load(parts + i) * sqrt(load(window_.values[0] + i)) * sqrt(load(weights() + i)));
    return void(*variances = window_.squares_by_row(parts));
  }
  const double total = weighted_product(parts, parts), one = 1;
  for (Index i = 0; i < window_.padded; ++i) {
    const double weight = weights()[i] * parts[i];
    shares[i] = weight * parts[i] / total;
    parts[i] = i < window_.size ? weight * wanted_.residuals[window_.rows[i]] : 0;
  }
  const Sandwich found = window_.sandwich(&one, 1, parts, shares);
  *variances = found.variance, *freedom = found.freedom;
}

// Whether each term that the regressors caused to be dropped has the value that the window's rows
// imply from the kept terms.
bool RowSolver::determined(const Equations& equations) {
  for (int k = 0; k < size_; ++k) {
    if (kept_[k] || !window_.kept[k / regressors_]) continue;
    for (int s = 0; s < size_; ++s) solution_[s] = product(s, k);
    solve(equations, solution_.data());
    double gap = functional_[k], size = __builtin_sqrt(product(k, k) / window_.moments[0][0]);
    for (int s = 0; s < size_; ++s) {
      const double part = kept_[s] ? solution_[s] * functional_[s] : 0;
      gap -= part, size += __builtin_fabs(part);
    }
    // The tolerance is ten times the one that the rank rule applies to the rows.
    if (__builtin_fabs(gap) > 1e-4 * size) return false;
  }
  return true;
}

void RowSolver::write_probe(const Equations& equations, Index number) {
  const Probes& probes = wanted_.probes;
  const double* const z = probes.z + number * probes.stride;
  const auto centred = [&](int s) { return z[s % regressors_] - origin_[s % regressors_]; };
  for (int s = 0; s < size_; ++s) functional_[s] = window_.query[s / regressors_] * centred(s);
  const double base = wanted_.centres ? wanted_.centres[regressors_] : 0;
  probes.predictions[number] =
      !probes.strict || determined(equations) ? value() + origin_[regressors_] + base : kNaN;
  if (!probes.leverages) return;
  solve(equations, functional_.data());
  double leverage = 0;
  for (int s = 0; s < size_; ++s)
    leverage += kept_[s] ? solution_[s] * window_.own[s / regressors_] * centred(s) : 0;
  probes.leverages[number] = leverage;
}

void RowSolver::serve(Index query) {
  const Probes& probes = wanted_.probes;
  const int versions = wanted_.noises.versions, width = regressors_ * versions;
  double* const results =
      (wanted_.variances ? wanted_.variances : wanted_.coefficients) + query * width;
  double* const freedoms = wanted_.freedoms ? wanted_.freedoms + query * regressors_ : nullptr;
  for (int k = 0; k < width; ++k) results[k] = kNaN;
  for (int k = 0; freedoms && k < regressors_; ++k) freedoms[k] = kNaN;
  pass_.degrees[query] = kEmptyWindow;
  for (Index i = 0; window_.size == 0 && i < probes.count(query); ++i) {
    probes.predictions[probes.number(query, i)] = kNaN;
    if (probes.leverages) probes.leverages[probes.number(query, i)] = 0;
  }
  if (window_.size == 0) return;

  make_columns();
  pass_.degrees[query] = window_.full_degree(pass_.design.size);
  const Equations equations(
      SquareMatrix{size_}, matrix_.data(), scratch_.data(),
      [&](int s, Vec pivot, Vec squares) { return keep(s, pivot[0], squares[0]) ? kAllLanes : 0; });
  beta_.fill(0);
  // A second pass, on the residuals, is a step of iterative refinement for the normal equations.
  for (int pass = 0; pass < 2 && wanted_.coefficients; ++pass) {
    for (int s = 0; s < size_; ++s) solution_[s] = weighted_product(columns_[s], spare(0));
    solve(equations, solution_.data());
    for (int s = 0; s < size_; ++s) beta_[s] += solution_[s];
    if (pass == 0) combine(beta_.data(), -1, spare(0));
  }

  for (int k = 0; k < regressors_; ++k) {
    // Without its slopes, a coefficient would be that of some other place in the window.
    bool whole = true;
    for (int t = 0; t < pass_.design.size; ++t)
      whole &= kept_[t * regressors_ + k] || !window_.kept[t];
    if (!whole) continue;
    const double* const centres = k == 0 ? wanted_.centres : nullptr;
    for (int s = 0; s < size_; ++s) {
      const int l = s % regressors_;
      functional_[s] = window_.query[s / regressors_] * (l == k    ? 1
                                                         : centres ? -(centres[l] + origin_[l])
                                                                   : 0);
    }
    const double base = centres ? origin_[regressors_] + centres[regressors_] : 0;
    if (!wanted_.variances) {
      results[k] = value() + base;
      continue;
    }
    write_variances(equations, results + k * versions, freedoms ? freedoms + k : nullptr);
  }
  if (probes.leverages) collector_.find_own();
  for (Index i = 0; i < probes.count(query); ++i) write_probe(equations, probes.number(query, i));
}

}  // namespace

void solve_from_rows(const Pass& pass, const Parts& parts, const Tree& order, Index begin,
                     Index end) {
  Collector collector(pass, parts);
  RowSolver solver(static_cast<const VaryingPass&>(pass), collector);
  for (Index first = begin; first < end; first += kLanes) {
    const Tile tile = start_tile(*parts.list[0].job, &order.rows[first], end - first);
    // A coefficient, like a slope, can rest on rows of tiny weight.
    collector.for_each(tile, tile.lanes, order, first, {.far = true},
                       [&](int lane) { solver.serve(tile.rows[lane]); });
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
