#include "collect/collector.hpp"

namespace pysmooth::PYSMOOTH_ISA {

struct OwnParts::Held {
  Job job;
  Proxies* view;
  Held* next;
};

OwnParts::Owner::~Owner() {
  while (Held* const first = held) held = first->next, delete first->view, delete first;
}

OwnParts::OwnParts(const Parts& shared)
    : whole_(shared.whole),
      output_(shared.list[0].job->output),
      widths_(whole_.space.dim),
      list_(shared.count) {
  for (int p = 0; p < shared.count; ++p) {
    const Job& given = *shared.list[p].job;
    Held* const held = new Held{Job(given.sample, given.windows, output_), nullptr, owner_.held};
    owner_.held = held;
    if (given.proxies) held->view = new Proxies(*given.proxies, widths_.data());
    held->job.sorted = given.sorted, held->job.proxies = held->view;
    list_[p] = shared.list[p], list_[p].job = &held->job;
  }
}

void OwnParts::set(Detail detail) {
  output_.care.for_slopes = detail.far;
  for (int j = 0; j < widths_.size(); ++j)
    widths_[j] = detail.widest > 0 ? 2 * detail.widest / whole_.space.scale[j] : -1;
}

Collector::Collector(const Pass& pass, const Parts& parts)
    : window(pass),
      pass_(pass),
      job_(*parts.list[0].job),
      space_(parts.whole.space),
      columns_(pass.rows ? pass.rows->columns : job_.columns),
      parts_(parts),
      gathering_(parts_.parts()),
      images_(space_),
      frame_(job_.dim),
      at_(job_.dim),
      cuts_(job_.columns),
      scratch_(2 * job_.dim) {}

void Collector::collect(const Tile& tile, Lanes lanes, double allowed) {
  for (int j = 0; j < job_.dim; ++j)
    frame_.centre[j] = at_[j], frame_.unit[j] = splat(job_.scale[j]);
  frame_.nearest = frame_.log2_factor = Vec{};
  const bool gaussian = job_.windows.kernel.gaussian();
  // Far from the points, weights are taken relative to the nearest one's, or they would underflow.
  if (lanes & below(list_points(), splat(gaussian ? 0x1p-32 : 0)))
    gathering_.find_nearest(frame_, false), list_points();
  if (pass_.rows) list_rows(tile, lanes);
  double extent = 0;
  for (int j = 0; j < job_.dim; ++j)
    extent = greater(extent, (space_.high[j] / 2 - space_.low[j] / 2) * job_.scale[j]);
  // The traversal itself keeps a Gaussian's proxies within half a radius.
  const double radius = __builtin_sqrt(max_lanes(select(lanes, tile.squared_radius, Vec{})));
  widest = proxied_ ? lesser(lesser(allowed, extent), gaussian ? radius / 2 : radius) : 0;
}

// Returns each lane's largest weight.
Vec Collector::list_points() {
  const int dim = job_.dim, columns = job_.columns;
  const Index total = gathering_.blocks() * kFan;
  by_lane_.resize(kLanes * (1 + dim), total), values_.resize(columns_, total);
  if (pass_.rows) points_.grow(total);
  entries_ = 0, proxied_ = false;
  Vec most{};
  gathering_.visit(frame_, [&](const Weighed& block) PYSMOOTH_INLINED {
    for (int field = 0; field <= dim; ++field) {
      const Vec* const from = field ? block.offsets + (field - 1) * kFan : block.weights;
      for (int first = 0; first < kFan; first += kLanes) {
        Vec square[kLanes];
        for (int i = 0; i < kLanes; ++i) square[i] = from[first + i];
        for (int i = 0; field == 0 && i < kLanes; ++i) most = max(most, square[i]);
        transpose(square);
        for (int lane = 0; lane < kLanes; ++lane)
          store(by_lane_[lane * (1 + dim) + field] + entries_ + first, square[lane]);
      }
    }
    for (int c = 0; c < columns; ++c) {
      const double undo = 1 / pass_.sample.factors[c];
      for (int i = 0; i < kFan; i += kLanes)
        store(values_[c] + entries_ + i, load(block.values + c * kFan + i) * undo);
    }
    for (int i = 0; pass_.rows && i < kFan; ++i) points_[entries_ + i] = block.point(i);
    entries_ += kFan, proxied_ |= !block.rows;
  });
  return most;
}

// Replaces each point by its rows.
void Collector::list_rows(const Tile& tile, Lanes lanes) {
  const RowTable& table = *pass_.rows;
  const int fields = 1 + job_.dim;
  // A point's values may include the factor for its category's level. Its rows' values do not, so
  // the factor is moved into the kernel weights.
  for (Index i = 0; i < entries_; ++i) {
    int c = 0;
    while (c < job_.columns && values_[c][i] == 0) ++c;
    if (c < job_.columns && !space_.categories) continue;
    const double factor = c == job_.columns ? 0
                                            : values_[c][i] * pass_.sample.factors[c] /
                                                  pass_.sample.value(points_[i], c);
    for (int lane = 0; lane < kLanes; ++lane) kernels(lane)[i] *= factor;
  }
  if (table.starts.size() == 0) {
    rows_.swap(points_);
  } else {
    Index total = 0;
    for (Index i = 0; i < entries_; ++i)
      total += table.starts[points_[i] + 1] - table.starts[points_[i]];
    const Index padded = ceil_div(total, kFan) * kFan;
    spare_.resize(kLanes * fields, padded), rows_.grow(padded);
    Index next = 0;
    for (Index i = 0; i < entries_; ++i) {
      const Index start = table.starts[points_[i]], count = table.starts[points_[i] + 1] - start;
      for (Index k = 0; k < count; ++k) rows_[next + k] = table.members[start + k];
      // Whole vectors overrun into the next point's rows, or into the columns' spare room.
      for (int field = 0; field < kLanes * fields; ++field) {
        for (Index k = 0; k < count; k += kLanes)
          store(spare_[field] + next + k, splat(by_lane_[field][i]));
      }
      next += count;
    }
    for (; next < padded; ++next) {
      rows_[next] = 0;
      for (int field = 0; field < kLanes * fields; ++field) spare_[field][next] = 0;
    }
    by_lane_.swap(spare_), entries_ = padded;
    values_.resize(columns_, padded);
  }
  // These loops only gather values, so the processor can overlap their cache misses.
  const Row* const rows = rows_.data();
  for (Index c = 0, count = entries_, stride = columns_; c < stride; ++c) {
    double* __restrict const out = values_[c];
    const double* const from = table.values + c;
    for (Index i = 0; i < count; ++i) out[i] = from[rows[i] * stride];
  }
  for_each_lane(pass_.left_out ? lanes : 0, [&](int lane) {
    const Index label = pass_.left_out[tile.rows[lane]], *const labels = table.labels;
    double* const weights = kernels(lane);
    for (Index i = 0, count = entries_; i < count; ++i) weights[i] *= labels[rows[i]] != label;
  });
}

// Sets the least weight that counts in each column, and returns the heaviest entry.
Index Collector::weigh(int lane, double faintest) {
  const double* const weights = kernels(lane);
  Vec most{}, where{};
  for (int c = 0; c < job_.columns; ++c) {
    const double* const values = values_[c];
    Vec total{}, numbers = lane_numbers();
    for (Index i = 0; i < entries_; i += kLanes, numbers += kLanes) {
      const Vec weight = load(weights + i) * abs(load(values + i));
      where = weight > most ? numbers : where;
      total += weight, most = max(most, weight);
    }
    cuts_[c] = sum_lanes(total) * faintest;
  }
  return min_lanes(most == max_lanes(most) ? where : splat(kInfinity));
}

void Collector::extract(const Tile& tile, int lane, double faintest) {
  const int dim = job_.dim, weighed = job_.columns;
  if ((work_ += (entries_ + 64) * window.design.size) > 1 << 16) work_ = 0, checkpoint();
  const Index heaviest = weigh(lane, faintest);
  const bool named = pass_.rows && (pass_.rows->labels || window.repeats);
  window.values.resize(1 + columns_, entries_), window.offsets.resize(dim, entries_);
  if (named) window.rows.grow(entries_);
  const double* const weights = kernels(lane);
  // Nearly all the entries that are kept lie in long runs, so whole runs are copied.
  Index size = 0;
  const auto copy = [&](Index begin, Index end) {
    const auto each = [&](double* out, const auto& value) {
      for (Index i = begin; i < end; i += kLanes) store(out + size + (i - begin), value(i));
    };
    each(window.values[0], [&](Index i) { return load(weights + i); });
    for (int c = 0; c < columns_; ++c) {
      const double* const from = values_[c];
      each(window.values[1 + c], [&](Index i) {
        return c < weighed ? load(from + i) * load(weights + i) : load(from + i);
      });
    }
    for (int j = 0; j < dim; ++j) {
      const double* const from = offsets(lane, j);
      each(window.offsets[j], [&](Index i) { return load(from + i); });
    }
    for (Index i = begin; named && i < end; ++i) window.rows[size + i - begin] = rows_[i];
    size += end - begin;
  };
  Index start = 0;
  for (Index first = 0; first < entries_; first += kLanes) {
    Lanes counts = 0;
    for (int c = 0; c < weighed; ++c)
      counts |= below(splat(cuts_[c]), load(weights + first) * abs(load(values_[c] + first)));
    if (counts == kAllLanes) continue;
    if (counts == 0 && start == first) {
      start += kLanes;
      continue;
    }
    for_each_lane(kAllLanes & ~counts, [&](int i) {
      if (start < first + i) copy(start, first + i);
      start = first + i + 1;
    });
  }
  if (start < entries_) copy(start, entries_);
  window.size = size, window.padded = ceil_div(size, kLanes) * kLanes;
  if (size == 0) return;

  for (int c = 0; c <= columns_; ++c) store(window.values[c] + size, Vec{});
  for (int j = 0; j < dim; ++j) {
    const double place = at_[j][lane] * job_.scale[j];
    window.centre[j] = offsets(lane, j)[heaviest];
    // On the sphere, the tangent axes move with the query. A neighbour's polynomial therefore needs
    // no shift, and the place counts as 0.
    window.place[j] = space_.sphere > 0 && j < 3 ? 0 : place;
    window.blur[j] = kEpsilon * greater(__builtin_fabs(place + window.centre[j]),
                                        window.design.axes.grain[j] * job_.scale[j]);
  }
  window.radius = greater(__builtin_sqrt(tile.squared_radius[lane]), 1e-150);
  lane_ = lane;
  window.make_terms();
}

void Collector::find_own() {
  const int dim = job_.dim;
  const Kernel kernel = job_.windows.kernel;
  const double peak = exp2(min(-frame_.log2_factor, splat(500)))[lane_];
  const double squared_radius = window.radius * window.radius;
  double *const at = scratch_.data(), *const offset = at + dim;
  for (int t = 0; t < window.design.size; ++t) window.own[t] = peak * window.query[t];
  if (!copies_overlap(space_, kernel, squared_radius)) return;
  window.own.fill(0);
  for (int j = 0; j < dim; ++j) at[j] = at_[j][lane_];
  const Profile profile(kernel, splat(squared_radius));
  images_.for_each(at, at, {kernel, squared_radius, 100, true},
                   [&](const double* shift, double factor) {
                     double squared = 0;
                     for (int j = 0; j < dim; ++j)
                       offset[j] = -shift[j] * job_.scale[j], squared += offset[j] * offset[j];
                     window.add_own(offset, peak * factor * profile(splat(squared))[0]);
                   });
}

}  // namespace pysmooth::PYSMOOTH_ISA
