#include "varying/interpolated.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {
namespace {

Index width_of(const VaryingOutput& output) {
  const Index regressors = output.wanted.regressors;
  const bool inverse = output.equivalents || output.wanted.probes.leverages;
  return regressors + inverse * regressors * regressors * output.design.size;
}

}  // namespace

InterpolatedCoefficients::InterpolatedCoefficients(const Sample& products,
                                                   const VaryingOutput& output, const Run& run)
    : Interpolation(width_of(output)),
      products_(products),
      output_(output),
      run_(run),
      regressors_(output.wanted.regressors),
      size_(regressors_ * output.design.size) {}

void InterpolatedCoefficients::solve(const Windows& nodes, double* values,
                                     Accuracy accuracy) const {
  const Index count = nodes.count(), entries = width - regressors_;
  const Buffer<double> coefficients(count * regressors_), errors(count * regressors_),
      allowed(count * regressors_), inverses(count * entries), no_centres(regressors_ + 1, 0);
  const Buffer<std::uint8_t> refused(count, false);
  const double* const centres = output_.wanted.centres ? no_centres.data() : nullptr;
  VaryingOutput output{{Output::kVarying, output_.layout, coefficients.data(), regressors_},
                       output_.design,
                       {regressors_, centres, coefficients.data(), nullptr, nullptr, {}},
                       output_.factors,
                       nullptr,
                       entries ? inverses.data() : nullptr};
  output.refused = refused.data(), output.accuracy = {errors.data(), allowed.data()};
  accumulate(products_, nodes, output, run_);

  const Design& design = output_.design;
  for (Index node = 0; node < count; ++node) {
    const Index first = node * width;
    if (refused[node]) {
      std::fill_n(values + first, width, kNaN);
      continue;
    }
    std::copy_n(&coefficients[node * regressors_], regressors_, values + first);
    std::copy_n(&errors[node * regressors_], regressors_, accuracy.errors + first);
    std::copy_n(&allowed[node * regressors_], regressors_, accuracy.allowed + first);
    // Moments that certify the coefficients are good enough for the inverse.
    const double* const inverse = &inverses[node * entries];
    const auto root_of_diagonal = [&](Index k) { return std::sqrt(inverse[k * size_ + k]); };
    for (Index e = 0; e < entries; ++e) {
      const Index s = e % size_, place = first + regressors_ + e;
      const int degree = design.layout.monomials.degree[design.monomial[s / regressors_]];
      values[place] = inverse[e], accuracy.errors[place] = 0;
      accuracy.allowed[place] = kTolerance * root_of_diagonal(e / size_) *
                                root_of_diagonal(s % regressors_) /
                                std::pow(nodes.squared_radius, degree / 2.0);
    }
  }
}

void InterpolatedCoefficients::write_probes(Index query, const double* results) const {
  const Wanted& wanted = output_.wanted;
  const Probes& probes = wanted.probes;
  for (Index i = 0; i < probes.count(query); ++i) {
    const Index number = probes.number(query, i);
    const double* const z = probes.z + number * probes.stride;
    double prediction = 0, leverage = 0;
    for (int k = 0; k < regressors_; ++k) {
      prediction += z[k] * results[k * kBatch];
      for (int l = 0; probes.leverages && l < regressors_; ++l)
        leverage += z[k] * z[l] * results[(regressors_ + k * size_ + l) * kBatch];
    }
    probes.predictions[number] = prediction + (wanted.centres ? wanted.centres[regressors_] : 0);
    if (probes.leverages) probes.leverages[number] = leverage;
  }
}

void InterpolatedCoefficients::write(const Windows& windows, Index first, Index count,
                                     double* results) const {
  for (Index i = 0; i < count; ++i) {
    if (std::isfinite(results[i])) write_probes(windows.query(first + i), results + i);
  }
  double* const inverse = results + regressors_ * kBatch;
  // The intercept goes back from the centred regressors to those that were given.
  if (const double* const centres = output_.wanted.centres) {
    for (Index i = 0; i < count; ++i) results[i] += centres[regressors_];
    for (int k = 1; k < regressors_; ++k) {
      for (Index i = 0; i < count; ++i) results[i] -= centres[k] * results[k * kBatch + i];
      for (int s = 0; output_.equivalents && s < size_; ++s) {
        for (Index i = 0; i < count; ++i)
          inverse[s * kBatch + i] -= centres[k] * inverse[(k * size_ + s) * kBatch + i];
      }
    }
  }
  for (int k = 0; k < regressors_; ++k)
    write_batch(windows, first, count, results + k * kBatch, output_.values + k, regressors_);
  for (Index e = 0, entries = width - regressors_; output_.equivalents && e < entries; ++e)
    write_batch(windows, first, count, inverse + e * kBatch, output_.equivalents + e, entries);
}

}  // namespace pysmooth
