#include "iterative/collector.hpp"

#include "sums/profile.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

PYSMOOTH_INLINE Job without_proxies(Job job) {
  job.proxies = nullptr;
  return job;
}

}  // namespace

Collector::Collector(const Pass& pass, const Job& job)
    : window(pass),
      pass_(pass),
      job_(job),
      without_proxies_(without_proxies(job)),
      neighbourhood_(job),
      exact_neighbourhood_(without_proxies_),
      bounds_(job),
      columns_(pass.rows ? pass.rows->columns : job.columns),
      factors_(job.columns),
      at_(job.dim),
      cuts_(job.columns) {
  for (int c = 0; c < job.columns; ++c) factors_[c] = 1 / job.sample.factors[c];
}

// Returns the lanes that it has served, which are at least one.
Lanes Collector::collect(const Tile& tile, Lanes lanes, Detail detail) {
  const Kernel kernel = job_.windows.kernel;
  points_ = entries_ = 0, widest = 0;
  const Lanes open = kernel.uniform() ? at_most(Vec{}, tile.squared_radius)
                                      : below(splat(1e-300), tile.squared_radius);
  if (lanes & ~open) return lanes & ~open;
  const double radius = __builtin_sqrt(max_lanes(select(lanes, tile.squared_radius, Vec{})));
  double extent = 0;
  for (int j = 0; j < job_.dim; ++j) {
    const Space& space = job_.sample.space;
    extent = greater(extent, (space.high[j] - space.low[j]) * job_.scale[j] / 2);
  }
  const double natural = lesser(extent, kernel.gaussian() ? radius / 2 : radius);
  Neighbourhood& found = detail.widest >= natural ? neighbourhood_ : exact_neighbourhood_;
  while (!found.collect(tile, lanes, at_.data(), detail.strict, bounds_)) {
    double middle;
    const int axis = found.widest_axis(middle);
    lanes &= below(at_[axis], splat(middle));
  }
  if (found.used_proxies()) widest = natural;
  list_points(found, tile);
  if (pass_.rows) list_rows(tile);
  weigh(detail.faintest);
  return lanes;
}

void Collector::list_points(const Neighbourhood& found, const Tile& tile) {
  const int dim = job_.dim, columns = job_.columns;
  const Tree& tree = job_.sorted->tree;
  Index total = 0;
  for (Index e = 0; e < found.size(); ++e) total += found.list()[e].count * kFan;
  offsets_.grow(total * dim), kernels_.grow(total), values_.grow(total * columns);
  if (pass_.rows) numbers_.grow(total);
  Vec nearest = splat(kInfinity);
  for (Index e = 0; e < found.size(); ++e) {
    const Blocks entry = found.list()[e];
    const double *x = entry.coordinates, *v = entry.values;
    for (Index b = 0; b < entry.count; ++b, x += dim * kFan, v += columns * kFan) {
      for (int i = 0; i < kFan; ++i, ++points_) {
        Vec squared{};
        for (int j = 0; j < dim; ++j) {
          const Vec u = offsets_[points_ * dim + j] = (x[j * kFan + i] - at_[j]) * job_.scale[j];
          squared += u * u;
        }
        kernels_[points_] = squared, nearest = min(nearest, squared);
        if (pass_.rows) {
          const Index position = (x - tree.block(0)) / dim + i;
          numbers_[points_] = position < tree.size ? tree.rows[position] : -1;
          continue;
        }
        for (int c = 0; c < columns; ++c)
          values_[points_ * columns + c] = v[c * kFan + i] * factors_[c];
      }
    }
  }
  entries_ = points_;
  const Profile profile(job_.windows.kernel, tile.squared_radius);
  if (profile.shape != kGaussian) {
    for (Index i = 0; i < points_; ++i) kernels_[i] = profile(kernels_[i]);
    peak_ = splat(1);
    return;
  }
  // Weights are relative to the nearest point's, so that far from the data they do not underflow.
  peak_ = exp2(min(-nearest * profile.factor, splat(500)));
  for (Index first = 0; first < points_; first += kFan) {
    Vec block[kFan];
    for (int i = 0; i < kFan; ++i) block[i] = kernels_[first + i] - nearest;
    profile.weigh<kGaussian>(block);
    for (int i = 0; i < kFan; ++i) kernels_[first + i] = block[i];
  }
}

// Replaces each point by its rows.
void Collector::list_rows(const Tile& tile) {
  const RowTable& rows = *pass_.rows;
  const bool pooled = rows.starts.size() > 0;
  Index total = pooled ? 0 : points_;
  for (Index i = 0; pooled && i < points_; ++i) {
    if (numbers_[i] >= 0) total += rows.starts[numbers_[i] + 1] - rows.starts[numbers_[i]];
  }
  spare_kernels_.grow(total), values_.grow(total * columns_), point_of_.grow(total);
  if (rows.labels) labels_.grow(total);
  const Vec left_out = from_lanes([&](int lane) -> double {
    return pass_.left_out && tile.lanes >> lane & 1 ? pass_.left_out[tile.rows[lane]] : -1;
  });
  entries_ = 0;
  for (Index i = 0; i < points_; ++i) {
    const Index point = numbers_[i];
    if (point < 0) continue;
    const Index end = pooled ? rows.starts[point + 1] : point + 1;
    for (Index k = pooled ? rows.starts[point] : point; k < end; ++k, ++entries_) {
      const Index row = pooled ? rows.members[k] : k;
      for (int c = 0; c < columns_; ++c)
        values_[entries_ * columns_ + c] = rows.values[row * columns_ + c];
      point_of_[entries_] = i, spare_kernels_[entries_] = kernels_[i];
      if (!rows.labels) continue;
      labels_[entries_] = rows.labels[row];
      spare_kernels_[entries_] = left_out == labels_[entries_] + 0.0 ? Vec{} : kernels_[i];
    }
  }
  kernels_.swap(spare_kernels_);
}

// Finds each lane's heaviest entry, and takes the weight from its faintest.
void Collector::weigh(double faintest) {
  const int columns = job_.columns;
  Vec most{};
  heaviest_ = Vec{};
  for (int c = 0; c < columns; ++c) {
    Vec total{}, number{};
    for (Index i = 0; i < entries_; ++i, number += 1) {
      const Vec weight = kernels_[i] * __builtin_fabs(values_[i * columns_ + c]);
      heaviest_ = weight > most ? number : heaviest_;
      total += weight, most = max(most, weight);
    }
    cuts_[c] = total * faintest;
  }
  for (Index i = 0; i < entries_; ++i) {
    Mask counts{};
    for (int c = 0; c < columns; ++c)
      counts |= kernels_[i] * __builtin_fabs(values_[i * columns_ + c]) > cuts_[c];
    kernels_[i] = (Vec)((Mask)kernels_[i] & counts);
  }
}

void Collector::extract(const Tile& tile, int lane) {
  const int dim = job_.dim;
  const double* const kernels = reinterpret_cast<const double*>(kernels_.data()) + lane;
  const double* const offsets = reinterpret_cast<const double*>(offsets_.data()) + lane;
  chosen_.grow(entries_ + 1);
  Row* const chosen = chosen_.data();
  Index size = 0;
  for (Index i = 0; i < entries_; ++i) chosen[size] = i, size += kernels[i * kLanes] > 0;
  window.size = size, window.padded = ceil_div(size, kLanes) * kLanes;
  if ((work_ += (entries_ + 64) * window.design.size) > 1 << 16) work_ = 0, checkpoint();
  if (size == 0) return;

  window.values.resize(1 + columns_, window.padded), window.offsets.resize(dim, window.padded);
  double* const weights = window.values[0];
  for (Index i = 0; i < size; ++i) weights[i] = kernels[Index{chosen[i]} * kLanes];
  for (int c = 0; c < columns_; ++c) {
    double* const out = window.values[1 + c];
    const double* const from = values_.data() + c;
    const Index stride = columns_;
    if (c < job_.columns) {
      for (Index i = 0; i < size; ++i) out[i] = from[chosen[i] * stride] * weights[i];
    } else {
      for (Index i = 0; i < size; ++i) out[i] = from[chosen[i] * stride];
    }
  }
  for (int c = 0; c <= columns_; ++c) {
    for (Index i = size; i < window.padded; ++i) window.values[c][i] = 0;
  }
  Index heaviest = heaviest_[lane];
  if (pass_.rows) {
    if (pass_.rows->labels) window.labels.grow(size);
    for (Index i = 0; pass_.rows->labels && i < size; ++i) window.labels[i] = labels_[chosen[i]];
    heaviest = point_of_[heaviest];
    for (Index i = 0; i < size; ++i) chosen[i] = point_of_[chosen[i]];
  }
  for (int j = 0; j < dim; ++j) {
    const double* const from = offsets + j * kLanes;
    double* const out = window.offsets[j];
    const Index stride = dim * kLanes;
    for (Index i = 0; i < size; ++i) out[i] = from[chosen[i] * stride];
    window.centre[j] = from[heaviest * stride];
    window.place[j] = at_[j][lane] * job_.scale[j];
    window.blur[j] = kEpsilon * __builtin_fabs(window.place[j] + window.centre[j]);
  }
  window.radius = greater(__builtin_sqrt(tile.squared_radius[lane]), 1e-150);
  window.peak = peak_[lane];
  window.make_terms();
}

}  // namespace pysmooth::PYSMOOTH_ISA
