// Gram-Schmidt in its Cholesky form: with A'A = LL', the columns of A L^-T are those that
// Gram-Schmidt gives, and all the work is in matrix products over blocks of rows.
//
// Row j of L^-1 holds the coefficients that make result j out of the unit-length inputs. Its norm,
// the column's growth, tells how much cancelled: a pass leaves an error of about growth^2 * eps in
// orthogonality, so passes repeat until the growth is small. Where L cannot be trusted, a shifted
// diagonal still gives a pass that keeps the spans and gains six digits (Fukaya and others, 2020).
#include "subspace/gram_schmidt.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace pysmooth {
namespace {

constexpr double kFinalGrowth = 2;
constexpr double kTrustedGrowth = 1e6;
// Rounding alone gives an exactly dependent column a growth of 1e14 to 1e16.
constexpr double kDependentGrowth = 1e13;
constexpr Index kBlockRows = 2048;
constexpr double kZero = 0, kOne = 1;

class Orthogonaliser {
 public:
  Orthogonaliser(const Run& run, const Blas& blas, double* vectors, Index dim, int k)
      : run_{1, run.poll, run.context},  // BLAS brings its own threads.
        blas_(blas),
        vectors_(vectors),
        dim_(dim),
        stride_(k),
        columns_(k),
        lengths_(k),
        gram_(at(0, k)),
        factor_(at(0, k)),
        inverse_(at(0, k)),
        total_(at(0, k)) {}

  int finish() {
    for (bool first = true;; first = false) {
      measure_gram();
      if (columns_ == 0) return 0;
      const double growth = factorise(0);
      if (!(growth < kTrustedGrowth)) {
        for (double shift = 1e-13; std::isinf(factorise(shift));) shift *= 10;
      }
      // The first pass defines the unit-length inputs to which `total_` refers.
      if (first) std::copy_n(inverse_.data(), inverse_.size(), total_.data());
      undo_normalisation();
      if (!first) accumulate_inverse();
      // Later columns no longer matter, but an earlier one may yet prove dependent.
      columns_ = first_dependent();
      const bool last = growth <= kFinalGrowth;
      // Multiplying by the inverse is faster, but only a triangular solve preserves the spans of
      // ill-conditioned columns.
      apply(last ? blas_.trmm : blas_.trsm, last ? inverse_ : factor_);
      if (last) return columns_;
    }
  }

 private:
  Index at(int row, int column) const { return row + Index{column} * stride_; }

  // BLAS sees each block of rows transposed. Between blocks the user can interrupt.
  template <class Body>
  void for_row_blocks(const Body& body) {
    parallel_ranges(run_, dim_, kBlockRows, [&](Index begin, Index end) {
      body(vectors_ + begin * stride_, static_cast<int>(end - begin));
    });
  }

  // The inner products of the columns, as if each had unit length. Stops at a zero column.
  void measure_gram() {
    // In a long constant column all rounding errors have the same sign, so the blocks are added by
    // Kahan's summation. `factor_` and `inverse_` are free at this point, and serve as scratch
    // space.
    Buffer<double>& part = factor_;
    Buffer<double>& excess = inverse_;
    gram_.fill(0);
    excess.fill(0);
    for_row_blocks([&](const double* block, int rows) {
      blas_.syrk("L", "N", &columns_, &rows, &kOne, block, &stride_, &kZero, part.data(), &stride_);
      for (int j = 0; j < columns_; ++j) {
        for (Index i = at(j, j); i < at(columns_, j); ++i) {
          const double term = part[i] - excess[i], sum = gram_[i] + term;
          excess[i] = (sum - gram_[i]) - term;
          gram_[i] = sum;
        }
      }
    });
    for (int j = 0; j < columns_; ++j) {
      lengths_[j] = std::sqrt(gram_[at(j, j)]);
      if (!(lengths_[j] > 0 && lengths_[j] < kInfinity)) columns_ = j;
    }
    for (int j = 0; j < columns_; ++j) {
      for (int i = j; i < columns_; ++i) gram_[at(i, j)] /= lengths_[i] * lengths_[j];
    }
  }

  // Returns the largest growth, or infinity if the factorisation broke down.
  double factorise(double shift) {
    std::copy_n(gram_.data(), gram_.size(), factor_.data());
    for (int j = 0; j < columns_; ++j) factor_[at(j, j)] += shift;
    int failed = 0;
    blas_.potrf("L", &columns_, factor_.data(), &stride_, &failed);
    if (failed) return kInfinity;
    std::copy_n(factor_.data(), factor_.size(), inverse_.data());
    blas_.trtri("L", "N", &columns_, inverse_.data(), &stride_, &failed);
    const std::vector<double> growths = row_norms(inverse_);
    return failed ? kInfinity : *std::ranges::max_element(growths);
  }

  void undo_normalisation() {
    for (int j = 0; j < columns_; ++j) {
      for (int i = j; i < columns_; ++i) {
        factor_[at(i, j)] *= lengths_[i];
        inverse_[at(i, j)] /= lengths_[j];
      }
    }
  }

  void accumulate_inverse() {
    blas_.trmm("L", "L", "N", "N", &columns_, &columns_, &kOne, inverse_.data(), &stride_,
               total_.data(), &stride_);
  }

  int first_dependent() const {
    const std::vector<double> growths = row_norms(total_);
    return std::ranges::find_if(growths, [](double g) { return g > kDependentGrowth; }) -
           growths.begin();
  }

  std::vector<double> row_norms(const Buffer<double>& lower) const {
    std::vector<double> norms(columns_);
    for (int j = 0; j < columns_; ++j) {
      for (int i = j; i < columns_; ++i) norms[i] += lower[at(i, j)] * lower[at(i, j)];
    }
    for (double& norm : norms) norm = std::isnan(norm) ? kInfinity : std::sqrt(norm);
    return norms;
  }

  void apply(Blas::Triangular routine, const Buffer<double>& lower) {
    for_row_blocks([&](double* block, int rows) {
      routine("L", "L", "N", "N", &columns_, &rows, &kOne, lower.data(), &stride_, block, &stride_);
    });
  }

  const Run run_;
  const Blas& blas_;
  double* const vectors_;
  const Index dim_;
  const int stride_;
  // The leading columns not known to be dependent.
  int columns_;
  Buffer<double> lengths_;
  // Lower triangles. `total_` is the product of every pass's inverse.
  Buffer<double> gram_, factor_, inverse_, total_;
};

}  // namespace

Index gram_schmidt(const Run& run, const Blas& blas, double* vectors, Index dim, int k) {
  return Orthogonaliser(run, blas, vectors, dim, k).finish();
}

}  // namespace pysmooth
