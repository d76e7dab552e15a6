#include "wide/screen.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {
namespace {

constexpr Index kSample = 15;
// Covers underflow, in the floats and in the exact distances.
constexpr double kUnderflow = 0x1p-100;

// A sum of dim + 1 floats errs by 1.07 (dim + 1) 2^-24 times the sum of their sizes, up to
// kMostColumns, and that sum is at most 2 (|a|^2 + |b|^2). The rest covers the rounding of the
// inputs to floats, and all that happens in doubles, `round_cosine` included.
double score_error(Index dim) { return 2.2 * (dim + 8) * 0x1p-24; }

double median(std::vector<double>& values) {
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// A power of two that brings typical coordinates near 1. The queries decide, unless they coincide.
double choose_scale(const WideRows& x, const WideRows& at, std::span<const Index> queries,
                    const double* centre) {
  std::vector<double> reaches;
  const auto measure = [&](const double* point) {
    double reach = 0;
    for (Index j = 0; j < x.dim; ++j) reach = greater(reach, std::abs(point[j] - centre[j]));
    if (reach > 0) reaches.push_back(reach);
  };
  for (Index i = 0; i < kSample; ++i) measure(at[queries[i * queries.size() / kSample]]);
  const Buffer<double> room(x.dim);
  for (Index i = 0; i < kSample / 2; ++i)
    measure(PYSMOOTH_DISPATCH(read_row)(x, i * x.count / (kSample / 2), room.data()));
  return reaches.empty() ? 1 : std::ldexp(1, -std::clamp(std::ilogb(median(reaches)), -250, 250));
}

}  // namespace

Index screen_group_size(Index queries, Index dim, int workers) {
  // Each group converts all the rows again, which costs as much as scoring about 50 queries.
  const Index most = std::clamp<Index>((1 << 22) / dim, kPanel, 1024);
  const Index groups = ceil_div(ceil_div(queries, most), workers) * workers;
  return queries ? ceil_div(ceil_div(queries, groups), kPanel) * kPanel : kPanel;
}

std::vector<double> median_centre(const WideRows& x, std::span<const Index> rows) {
  std::vector<double> centre(x.dim), column(kSample);
  for (Index j = 0; j < x.dim; ++j) {
    for (Index i = 0; i < kSample; ++i) column[i] = x[rows[i * rows.size() / kSample]][j];
    centre[j] = median(column);
  }
  return centre;
}

Screen::Screen(const WideRows& x, const WideRows& at, std::span<const Index> queries,
               const double* centre)
    : x_(x),
      frame_{centre, choose_scale(x, at, queries, centre), score_error(x.dim)},
      bounds_(ceil_div(queries.size(), kPanel)),
      panels_(panels() * kPanel * x.dim, 0),
      tile_(ceil_div(lesser<Index>(kTile, x.count), kStrip) * kStrip * (x.dim + kChunk)),
      norms_(kTile),
      scores_(kTile * kPanel) {
  for (Index query = 0; query < std::ssize(queries); ++query) pack_query(query, at[queries[query]]);
}

void Screen::pack_query(Index query, const double* point) {
  const Index lane = query % kPanel;
  const auto coordinate = [&](Index j) { return (point[j] - frame_.centre[j]) * frame_.scale; };
  double norm = 0;
  for (Index j = 0; j < x_.dim; ++j) norm += coordinate(j) * coordinate(j);

  // The distance D is at most score + lower + 2 error (|a|^2 + |b|^2), and |b|^2 <= 2 |a|^2 + 2 D.
  PanelBounds& bounds = bounds_[query / kPanel];
  bounds.slope = 1 / (1 - 4 * frame_.error);
  if (norm > kQueryNorm || x_.dim > kMostColumns) {
    bounds.lower[lane] = -kInfinity, bounds.upper[lane] = kInfinity;
    return;
  }
  bounds.lower[lane] = (1 - frame_.error) * norm - kUnderflow;
  bounds.upper[lane] = ((1 + 5 * frame_.error) * norm + kUnderflow) * bounds.slope;
  float* packed = panels_.data() + (query - lane) * x_.dim + lane;
  for (Index j = 0; j < x_.dim; ++j) packed[j * kPanel] = -2 * coordinate(j);
}

void Screen::load_tile(std::span<const Index> rows) {
  tile_rows_ = rows.size();
  PYSMOOTH_DISPATCH(pack_tile)(frame_, x_, rows.data(), tile_rows_, tile_.data(), norms_.data());
}

const float* Screen::score(Index panel) {
  PYSMOOTH_DISPATCH(score_tile)(panels_.data() + panel * kPanel * x_.dim, tile_.data(),
                                norms_.data(), tile_rows_, x_.dim, scores_.data());
  return scores_.data();
}

double Screen::farthest(Index query, float score) const {
  return score < kFarScore ? score * bounds_[0].slope + upper(query) : kInfinity;
}

float Screen::limit(Index query, double squared_distance) const {
  const double score = squared_distance - lower(query);
  constexpr float kNone = kInfinity;
  return score < kFarScore ? std::nextafter(static_cast<float>(score), kNone) : kNone;
}

}  // namespace pysmooth
