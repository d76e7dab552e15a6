#include "sums/series/giants.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sums/series/lattice.hpp"

namespace pysmooth {
namespace {

constexpr Index kMostGiants = 64;
// A sample scales its largest values to about 1, so only a column that is mostly below the inverse
// of this needs a look at every value.
constexpr double kRatio = 0x1p16;

// A size that few of the column's values exceed.
double ordinary_size(const Sample& sample, int column) {
  constexpr Index kSeen = 128, kRank = kSeen - 4;
  double sizes[kSeen];
  for (Index i = 0; i < kSeen; ++i)
    sizes[i] = std::abs(sample.value(i * sample.space.size / kSeen, column));
  std::nth_element(sizes, sizes + kRank, sizes + kSeen);
  return sizes[kRank];
}

}  // namespace

Giants::Giants(const Sample& sample) : limits(sample.columns, kInfinity) {
  const Index dim = sample.space.dim, columns = sample.columns;
  std::vector<std::pair<Index, int>> found;
  for (int c = sample.unit_columns(); c < columns; ++c) {
    const double ordinary = ordinary_size(sample, c), limit = ordinary * (kRatio / 16);
    if (!(ordinary > 0 && ordinary * kRatio < 1)) continue;
    const Index before = std::ssize(found);
    for (Index i = 0; i < sample.space.size && std::ssize(found) <= kMostGiants; ++i) {
      if (std::abs(sample.value(i, c)) > limit) found.emplace_back(i, c);
    }
    if (std::ssize(found) > kMostGiants) {
      found.resize(before);
    } else {
      limits[c] = limit;
    }
  }
  if (found.empty()) return;
  blocks = ceil_div(std::ssize(found), kFan);
  coordinates = Buffer<double>(blocks * dim * kFan);
  values = Buffer<double>(blocks * columns * kFan, 0);
  for (Index i = 0; i < blocks * kFan; ++i) {
    const auto [row, c] = found[std::min<Index>(i, std::ssize(found) - 1)];
    for (Index j = 0; j < dim; ++j)
      coordinates[(i / kFan * dim + j) * kFan + i % kFan] = sample.space.x[row * dim + j];
    if (i < std::ssize(found))
      values[(i / kFan * columns + c) * kFan + i % kFan] = sample.value(row, c);
  }
}

void Giants::remove_from(Cells& cells) const {
  for (Index c = cells.first_column; blocks && c < limits.size(); ++c) {
    double* const column = &cells.values[(c - cells.first_column) * cells.points()];
    std::replace_if(
        column, column + cells.points(), [&](double value) { return std::abs(value) > limits[c]; },
        0.0);
  }
}

}  // namespace pysmooth
