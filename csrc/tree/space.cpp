#include "tree/space.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "runtime/cached.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

// With a bandwidth of this many times an axis's range, every kernel is flat to within rounding.
constexpr double kFlat = 0x1p54;

int count_axes(int columns, Geometry geometry) {
  int axes = columns;
  for (int j = 0; geometry.roles && j < columns; ++j)
    axes += (geometry.roles[j] == kLatitude) - (geometry.roles[j] >= kCategory);
  return std::max(axes, 1);
}

// Evenly spaced values of one axis: at most `most` of them.
std::vector<double> some_values(const Space& space, int axis, Index most) {
  std::vector<double> values;
  values.reserve(std::min(most, space.size));
  for (Index i = 0; i < space.size; i += space.size / most + 1) {
    values.push_back(space.x[i * space.dim + axis]);
  }
  return values;
}

// Half of the widest range, which cannot overflow.
double half_extent(const Space& space) {
  double extent = 0;
  for (int j = 0; j < space.dim; ++j)
    extent = std::max(extent, space.high[j] / 2 - space.low[j] / 2);
  return extent;
}

// A quarter of the largest median absolute deviation. Dividing by 4 avoids overflow.
double typical_spread(const Space& space) {
  double spread = 0;
  for (int j = 0; j < space.dim; ++j) {
    std::vector<double> some = some_values(space, j, 256);
    const double middle = median(some.data(), some.size());
    for (double& value : some) value = std::abs(value / 4 - middle / 4);
    spread = std::max(spread, median(some.data(), some.size()));
  }
  return spread;
}

// Scaling a huge range down must not make the squares of its finest steps vanish.
void check_steps(const Space& space, double least) {
  double finest = kInfinity;
  for (int j = 0; j < space.dim; ++j) {
    std::vector<double> values = some_values(space, j, space.size + 1);
    std::sort(values.begin(), values.end());
    for (Index i = 1; i < space.size; ++i) {
      if (const double step = values[i] / 2 - values[i - 1] / 2) finest = std::min(finest, step);
    }
  }
  if (finest >= least) return;
  char message[200];
  std::snprintf(message, sizeof message,
                "x spans %.0e in steps as fine as %.0e, so its squared distances would overflow or "
                "vanish; remove the extreme values",
                2 * half_extent(space), 2 * finest);
  throw std::invalid_argument(message);
}

}  // namespace

struct Space::Caches {
  Cached<Tree> tree;
};

Space::Space(const double* rows, Index size, int columns, Geometry geometry,
             const double* bandwidth)
    : x(rows),
      size(size >= 1 && size <= kMostRows
               ? size
               : throw std::invalid_argument("x must have 1 to 2e9 rows")),
      dim(count_axes(columns, geometry)),
      scale(dim),
      low(dim),
      high(dim),
      columns(columns),
      caches_(new Caches) {
  if (!geometry.roles) return;
  roles_ = Buffer<std::uint8_t>(columns), places_ = Buffer<int>(columns, -1);
  std::copy_n(geometry.roles, columns, roles_.data());
  lambdas = Buffer<double>(columns), ordered = Buffer<bool>(columns);
  bool moved = false;
  for (int j = 0, axis = 3 * std::count(geometry.roles, geometry.roles + columns, kLatitude);
       j < columns; ++j) {
    const double length = geometry.sizes[j];
    if (roles_[j] >= kCategory) {
      lambdas[categories] = length, ordered[categories] = roles_[j] == kOrdered;
      places_[j] = categories++;
    } else if (roles_[j] >= kLatitude) {
      places_[j] = 0, sphere = length;
    } else if (roles_[j] == kCycle && bandwidth && std::isinf(bandwidth[j])) {
      // With an infinite bandwidth all copies on a cycle weigh the same, so the column becomes a
      // constant axis.
      ++axis, moved = true;
    } else {
      places_[j] = axis++;
      if (roles_[j] == kLine) continue;
      if (periods.size() == 0) periods = Buffer<double>(dim, 0);
      periods[places_[j]] = length;
    }
  }
  if (!moved && sphere == 0 && categories == 0) {
    roles_ = {}, places_ = {};
    return;
  }
  const Queries placed = place(rows, size, placed_);
  x = placed.at, codes = placed.codes;
}

Space::Space(const double* x, Index size, int columns, Lengths lengths, Geometry geometry)
    : Space(x, size, columns, geometry, lengths.bandwidth) {
  measure();
  // Until the scales are known, they hold each axis's bandwidth.
  double* const bandwidth = scale.data();
  scale.fill(1);
  for (int j = 0; j < columns; ++j) {
    const int axis = places_.size() ? places_[j] : j, role = roles_.size() ? roles_[j] : 0;
    if (axis < 0 || role > kLatitude) continue;
    double length = lengths.bandwidth[j];
    if (role == kLatitude) {
      // The coordinates are rounded, and a closed ball must still hold the points on its edge.
      const double slack = lengths.closed ? 8 * kEpsilon * sphere : 0;
      std::fill_n(bandwidth, 3,
                  std::isinf(length) ? kFlat * sphere : chord_of(length, sphere) + slack);
      continue;
    }
    if (std::isinf(length)) {
      const double extent = high[axis] / 2 - low[axis] / 2;
      length = extent > 0 ? std::min(kFlat * extent, 1e308) : 1e308;
    }
    bandwidth[axis] = length;
  }
  if (std::count(bandwidth, bandwidth + dim, bandwidth[0]) == dim) {
    share_scale(bandwidth[0]);
    return;
  }
  for (int j = 0; j < dim; ++j) {
    const double length = bandwidth[j];
    scale[j] = 1 / std::max(length, 1e-308);
    if (lengths.closed ? scale[j] * length > 1 : scale[j] * length < 1) {
      scale[j] = std::nextafter(scale[j], lengths.closed ? 0 : kInfinity);
    }
  }
  check_range({high.data(), 1});
}

Space::Space(const Space& whole, const Row* points, Index count)
    : Space(nullptr, count, whole.dim, {}, nullptr) {
  placed_ = Buffer<double>(count * dim), x = placed_.data();
  for (Index i = 0; i < count; ++i)
    std::copy_n(whole.x + Index{points[i]} * dim, dim, &placed_[i * dim]);
  measure();
  std::copy_n(whole.scale.data(), dim, scale.data());
}

Space::Space(const double* rows, Index size, int dim, Whitening inverse)
    : Space(rows, size, dim, {}, nullptr) {
  whitening = Buffer<double>(Index{dim} * dim), origin_ = Buffer<double>(dim);
  std::copy_n(inverse.matrix, whitening.size(), whitening.data());
  // Rotating about a point among the data keeps the digits that a large offset would cost.
  for (int j = 0; j < dim; ++j) {
    std::vector<double> some = some_values(*this, j, 1024);
    origin_[j] = median(some.data(), some.size());
  }
  x = place(rows, size, placed_).at;
  measure();
  share_scale(1);
}

Space::Space(const double* rows, Index size, int columns, Purpose purpose, Geometry geometry)
    : Space(rows, size, columns, geometry, nullptr) {
  for_distances = purpose == kDistances;
  if (for_distances) norm = geometry.norm;
  if (norm == kCosine && !geometry.unit_points) x = place(rows, size, placed_).at;
  measure();
  const double extent = half_extent(*this);
  if (purpose == kSpans) {
    const double spread = typical_spread(*this);
    share_scale(spread > 0 ? spread : extent > 0 ? extent : 1);
  } else if (extent > 1e120) {
    check_steps(*this, extent / 1e120 * 1e-150);
    share_scale(extent / 1e120);
  } else {
    // A length of one half has the scale 1.
    share_scale(extent > 0 && extent < 1e-60 ? extent : 0.5);
  }
}

Space::~Space() { delete caches_; }

void Space::measure() {
  column_bounds(x, size, dim, low.data(), high.data());
  int on_sphere = 0;
  for (int j = 0; j < dim; ++j)
    (sphere > 0 && j < 3 ? on_sphere : varying_axes) += low[j] < high[j];
  varying_axes += on_sphere ? 2 : 0;
}

void Space::share_scale(double length) {
  int exponent;
  std::frexp(length, &exponent);
  scale.fill(std::ldexp(1.0, std::clamp(-exponent, -1020, 1020)));
  squared_radius = squared(length);
  check_range({high.data(), 1});
}

double Space::squared(double length) const { return squared_of(norm, length, scale[0]); }

const Tree& Space::tree(const Run& run) const {
  return *caches_->tree.get(
      0, [&] { return std::make_shared<Tree>(x, nullptr, size, dim, scale.data(), run); });
}

Queries Space::own_points() const { return {x, size, true, codes}; }

Queries Space::place(const double* at, Index count, Buffer<double>& storage) const {
  if (norm == kCosine) {
    storage = unit_rows(at, count, dim);
    return {storage.data(), count};
  }
  if (roles_.size()) {
    storage = Buffer<double>(count * (dim + categories), 0);
    double* const levels = storage.data() + count * dim;
    const Index longitude = std::find(&roles_[0], &roles_[0] + columns, kLongitude) - &roles_[0];
    for (Index i = 0; i < count; ++i, at += columns) {
      for (int j = 0; j < columns; ++j) {
        if (roles_[j] >= kCategory) {
          levels[i * categories + places_[j]] = at[j];
        } else if (roles_[j] == kLatitude) {
          place_on_sphere(at[j], at[longitude], sphere, &storage[i * dim]);
        } else if (roles_[j] != kLongitude && places_[j] >= 0) {
          storage[i * dim + places_[j]] = at[j];
        }
      }
    }
    return {storage.data(), count, false, categories ? levels : nullptr};
  }
  if (whitening.size() == 0) return {at, count};
  storage = Buffer<double>(count * dim);
  for (Index i = 0; i < count; ++i) {
    for (int k = 0; k < dim; ++k) {
      double sum = 0;
      for (int j = 0; j <= k; ++j) sum += (at[i * dim + j] - origin_[j]) * whitening[k * dim + j];
      // What overflowed must fail `check_range`, which a NaN would slip through.
      storage[i * dim + k] = std::isnan(sum) ? kInfinity : sum;
    }
  }
  return {storage.data(), count};
}

void Space::check_range(Queries queries) const {
  if (queries.own || queries.count == 0) return;
  if (queries.count > kMostRows) throw std::invalid_argument("at must have at most 2e9 rows");
  const double *least = queries.at, *most = queries.at;
  Buffer<double> bounds;
  if (queries.count > 1) {
    bounds = Buffer<double>(2 * dim);
    column_bounds(queries.at, queries.count, dim, &bounds[0], &bounds[dim]);
    least = &bounds[0], most = &bounds[dim];
  }
  const double farthest = norm == kManhattan ? 1e150 / dim : 1e150;
  for (int j = 0; j < dim; ++j) {
    const double period = periods.size() ? periods[j] : 0;
    if (!(std::max({high[j] - least[j], most[j] - low[j], period}) * scale[j] < farthest)) {
      throw std::invalid_argument(
          "squared distances would overflow: some points lie more than 1e150 bandwidths (or "
          "typical distances) apart; remove the extreme values or use a larger bandwidth");
    }
  }
}

QueryOrder::QueryOrder(const Space& space, Queries queries, const Run& run, Subset subset)
    : owned_(!queries.own || subset.rows) {
  const Index count = subset.rows ? subset.count : queries.count;
  tree_ = owned_ ? new Tree(queries.at, subset.rows, count, space.dim, space.scale.data(), run)
                 : &space.tree(run);
}

QueryOrder::~QueryOrder() {
  if (owned_) delete tree_;
}

}  // namespace pysmooth
