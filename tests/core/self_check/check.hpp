// Checks the core against direct sums, on processors for which CI has an emulator but no Python.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "sums/kernel.hpp"

namespace pysmooth::check {

using Vector = std::vector<double>;

constexpr Index kRows = 6000, kQueries = 101;

// Random rows, responses and queries in the unit cube.
struct Case {
  // Rounded coordinates make ties, and put points exactly on the edges of balls.
  Case(int dim, bool rounded) : dim(dim), x(kRows * dim), y(kRows), at(kQueries * dim) {
    std::mt19937_64 bits(dim);
    for (Vector* values : {&x, &y, &at}) {
      for (double& value : *values) {
        value = rounded ? bits() % 21 / 20.0 : std::ldexp(bits() >> 11, -53);
      }
    }
  }

  Vector squared_distances(const double* query) const {
    Vector squared(kRows);
    for (Index i = 0; i < kRows * dim; ++i) {
      const double offset = x[i] - query[i % dim];
      squared[i / dim] += offset * offset;
    }
    return squared;
  }
  const double* query(Index q) const { return &at[q * dim]; }

  const int dim;
  Vector x, y, at;
};

inline double weight(Kernel kernel, double squared, double squared_radius) {
  if (kernel.gaussian()) return std::exp(-squared / squared_radius / 2);
  if (squared > squared_radius) return 0;
  return std::pow(1 - std::pow(squared / squared_radius, kernel.power / 2.0), kernel.exponent);
}

// A function that every local line reproduces.
inline double plane(const double* point, int dim) {
  double value = 1;
  for (int j = 0; j < dim; ++j) value += point[j];
  return value;
}

void expect(bool condition, const char* what, int dim);
inline void expect_close(double found, double wanted, const char* what, int dim) {
  expect(std::abs(found - wanted) <= 1e-9 * std::abs(wanted), what, dim);
}

void check_sums(const Case& data, Kernel kernel);
// These two give their own meanings to the columns, of which there must be 3 and 1.
void check_grid_on_sphere(const Case& data);
void check_geometries(const Case& data, Kernel kernel);
void check_dependence(Case data, Kernel kernel);
void check_models(const Case& data, Kernel kernel);
// This takes the responses as the entries of an array.
void check_grids(const Case& data, Kernel kernel);
void check_splines(const Case& data);
void check_neighbors(const Case& data, Index k);
void check_sparse_map(const Case& data);

}  // namespace pysmooth::check
