// Varying coefficients from moments, wherever those are well clear of the rank rule.
#include "finish/common.hpp"
#include "finish/normal_equations.hpp"
#include "varying/question.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Sums below this have lost digits to underflow.
constexpr double kTiny = 1e-280;

class VaryingFinisher final : public Finisher {
 public:
  explicit VaryingFinisher(const VaryingOutput& output)
      : output_(output),
        wanted_(output.wanted),
        design_(output.design),
        regressors_(wanted_.regressors),
        size_(regressors_ * design_.size),
        matrix_(size_ * size_),
        norms_(regressors_ + 1),
        noises_(size_ + 1),
        beta_(size_),
        inverse_(regressors_ * size_),
        probe_(regressors_),
        scratch_(NormalEquations<0>::space(size_)) {}

  Lanes certify(const Tile& tile, Lanes lanes, const Moments& moments) override {
    read_matrix(moments, regressors_ + !wanted_.variances);
    return lanes &
           ~(wanted_.variances ? write_variances(tile, lanes) : solve(tile, lanes, moments));
  }
  void write_careful(const Tile& tile, Lanes lanes, const Vec*, const Frame&, const Vec*) override {
    write_empty(tile, lanes);
  }
  void write_empty(const Tile& tile, Lanes lanes) override {
    for_each_lane(lanes, [&](int lane) { output_.refused[tile.rows[lane]] = true; });
  }

 private:
  // What turns the sums for the product of two regressors, or y, into the core's units.
  PYSMOOTH_INLINE double unit_of(int column) const {
    return 1 / (output_.factors[0] * (column ? output_.factors[column] : 1));
  }
  PYSMOOTH_INLINE int column_of(int k, int l) const {
    return product_column(greater(k, l), lesser(k, l), wanted_.centres);
  }
  // The sum of such a product and a monomial, and the error of that sum at degree 0.
  PYSMOOTH_INLINE Vec entry(const Moments& moments, int k, int l, Index monomial) const {
    const int column = column_of(k, l);
    return moments.sums[output_.layout.offset(column) + monomial] * unit_of(column);
  }
  PYSMOOTH_INLINE Vec error_of(const Moments& moments, int k, int l) const {
    return moments.errors[column_of(k, l)] * unit_of(column_of(k, l));
  }
  void read_matrix(const Moments& moments, int columns);
  Lanes solve(const Tile& tile, Lanes lanes, const Moments& moments);
  void write_probes(const Tile& tile, Lanes lanes);
  Lanes write_variances(const Tile& tile, Lanes lanes);

  const VaryingOutput& output_;
  const Wanted& wanted_;
  const Design& design_;
  const int regressors_, size_;
  // `norms_` are the roots of the sums of squares of the regressors and y. Entry [s][t] of the
  // matrix is off by at most noises_[s] * noises_[t], and the last of those is for y.
  Buffer<Vec> matrix_, norms_, noises_;
  // The solution, and the rows of the matrix's inverse for the regressors themselves.
  Buffer<Vec> beta_, inverse_;
  Buffer<Vec> probe_, scratch_;
};

// `columns` counts the regressors, and y if the sample has it.
void VaryingFinisher::read_matrix(const Moments& moments, int columns) {
  // The largest error at degree 0, as a share of the product of the two norms.
  Vec share{};
  for (int k = 0; k < columns; ++k) {
    norms_[k] = sqrt(max(entry(moments, k, k, 0) - error_of(moments, k, k), splat(kTiny)));
    for (int l = 0; l <= k && l < regressors_; ++l)
      share = max(share, min(error_of(moments, k, l) / (norms_[k] * norms_[l]), splat(1)));
  }
  if (columns > regressors_) noises_[size_] = sqrt(share + kRounding) * norms_[regressors_];
  for (int s = 0; s < size_; ++s) {
    const int k = s % regressors_, term = s / regressors_;
    for (int t = 0; t <= s; ++t) {
      const Index monomial = design_.product[term * design_.size + t / regressors_];
      matrix_[s * size_ + t] = entry(moments, k, t % regressors_, monomial);
    }
    Vec grown = norms_[k];
    for (int d = output_.layout.monomials.degree[design_.monomial[term]]; d > 0; --d)
      grown *= moments.growth;
    noises_[s] = sqrt(fma(share * grown, grown, kRounding * abs(matrix_[s * size_ + s])));
  }
}

// With u a row of the inverse, a coefficient moves by u (db - dM beta). That error is measured
// relative to the coefficient or, if it is small, to the size of y over the size of its regressor.
Lanes VaryingFinisher::solve(const Tile& tile, Lanes sound, const Moments& moments) {
  const int count = regressors_;
  for (int s = 0; s < size_; ++s)
    beta_[s] = entry(moments, count, s % count, design_.monomial[s / count]);
  const NormalEquations<0> equations(SquareMatrix{size_}, matrix_.data(), scratch_.data(),
                                     [&](int s, Vec pivot, Vec diagonal) {
                                       sound &= below(max(1e-8 * diagonal, splat(kTiny)), pivot) &
                                                below(1e5 * noises_[s] * noises_[s], pivot);
                                       return kAllLanes;
                                     });
  if (!sound) return 0;
  equations.solve(beta_.data());
  Vec spread = noises_[size_];
  for (int s = 0; s < size_; ++s) spread = fma(abs(beta_[s]), noises_[s], spread);
  for (int k = 0; k < count; ++k) {
    Vec *const u = &inverse_[k * size_], gain{};
    for (int s = 0; s < size_; ++s) u[s] = splat(s == k);
    equations.solve(u);
    for (int s = 0; s < size_; ++s) gain = fma(abs(u[s]), noises_[s], gain);
    const Vec error = gain * spread;
    const Vec allowed = kTolerance * max(abs(beta_[k]), norms_[count] / norms_[k]);
    sound &= at_most(error, allowed);
    if (output_.accuracy.errors) write_accuracy(output_, tile, sound, k, error, allowed);
    sound &= at_most(gain * gain, kTolerance * u[k]);
  }
  write_probes(tile, sound);

  if (const double* const centres = wanted_.centres) {
    beta_[0] += centres[count];
    for (int k = 1; k < count; ++k) {
      beta_[0] -= centres[k] * beta_[k];
      for (int s = 0; s < size_; ++s) inverse_[s] -= centres[k] * inverse_[k * size_ + s];
    }
  }
  for (int k = 0; k < count; ++k) scatter(tile, sound, beta_[k], wanted_.coefficients + k, count);
  for (int s = 0; output_.equivalents && s < count * size_; ++s)
    scatter(tile, sound, inverse_[s], output_.equivalents + s, count * size_);
  return sound;
}

void VaryingFinisher::write_probes(const Tile& tile, Lanes lanes) {
  const Probes& probes = wanted_.probes;
  for (Index i = 0;; ++i) {
    Index numbers[kLanes] = {};
    for_each_lane(lanes, [&](int lane) {
      if (i >= probes.count(tile.rows[lane])) return void(lanes &= ~(1u << lane));
      numbers[lane] = probes.number(tile.rows[lane], i);
    });
    if (!lanes) return;
    Vec prediction{}, leverage{};
    for (int k = 0; k < regressors_; ++k) {
      probe_[k] = from_lanes([&](int lane) { return probes.z[numbers[lane] * probes.stride + k]; });
      prediction = fma(probe_[k], beta_[k], prediction);
    }
    if (wanted_.centres) prediction += wanted_.centres[regressors_];
    for_each_lane(lanes, [&](int lane) { probes.predictions[numbers[lane]] = prediction[lane]; });
    if (!probes.leverages) continue;
    for (int s = 0; s < (output_.copies ? size_ : regressors_); ++s) {
      Vec weight{}, own = probe_[s % regressors_];
      for (int k = 0; k < regressors_; ++k)
        weight = fma(probe_[k], inverse_[k * size_ + s], weight);
      if (output_.copies) own *= gather(tile, output_.copies + s / regressors_, design_.size);
      leverage = fma(weight, own, leverage);
    }
    for_each_lane(lanes, [&](int lane) { probes.leverages[numbers[lane]] = leverage[lane]; });
  }
}

Lanes VaryingFinisher::write_variances(const Tile& tile, Lanes sound) {
  Vec* const u = beta_.data();
  for (int k = 0; k < regressors_; ++k) {
    Vec variance{}, gain{};
    for (int s = 0; s < size_; ++s) {
      u[s] = gather(tile, output_.equivalents + k * size_ + s, regressors_ * size_);
      Vec before{};
      for (int t = 0; t < s; ++t) before = fma(matrix_[s * size_ + t], u[t], before);
      variance = fma(u[s], fma(matrix_[s * size_ + s], u[s], before + before), variance);
      gain = fma(abs(u[s]), noises_[s], gain);
      sound &= below(splat(kTiny), matrix_[s * size_ + s]);
    }
    // A standard error has half the relative error of its square.
    sound &= at_most(gain * gain, 2 * kTolerance * variance);
    const int versions = wanted_.noises.versions;
    scatter(tile, sound, variance, wanted_.variances + k * versions, regressors_ * versions);
  }
  return sound;
}

}  // namespace

Finisher* new_varying_finisher(const Output& output) {
  return new VaryingFinisher(static_cast<const VaryingOutput&>(output));
}

}  // namespace pysmooth::PYSMOOTH_ISA
