#include "tree/spatial_order.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/dispatch.hpp"
#include "tree/tree.hpp"

namespace pysmooth {
namespace {

// A segment up to this size is finished by one task, inside the second-level cache.
constexpr Index kTaskSize = 1 << 14;
// With more buckets than this, the scattered writes would need more cache lines than stay resident.
constexpr Index kMostBuckets = 2048, kMostCachedBuckets = 8192;
constexpr Index kInsertionSize = 24;
// Halvings made by one sort. More means fewer passes but thinner nodes (rows A5 and C1).
constexpr int kMostHalvings = 3;

// A run of records, in one of the two buffers that the sorts alternate between.
struct Segment {
  Index begin, size;
  bool in_spare;
};

// An integer that sorts in the same order as the double.
std::uint64_t ordinal(double value) {
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);
  return bits ^ (bits >> 63 | INT64_MIN);
}

// kDim is the number of columns, or 0 if that is known only at run time.
template <int kDim>
class Sorter {
 public:
  Sorter(double* records, double* spare, int dim, const double* scale)
      : records_(records), spare_(spare), dim_(dim), scale_(scale), extents_(3 * dim) {}

  // Makes the records of a single column straight in their first buckets, which saves two passes
  // through memory. Returns false, and writes nothing, if it cannot tell the values apart.
  bool deal(const double* x, Index size, std::vector<Segment>& children) {
    measure(x, 1, size);
    const Index buckets = coarse_buckets(size);
    const auto bucket = by_value(0, buckets);
    if (!bucket) return false;
    distribute(
        size, buckets, records_, [&](Index i) { return (*bucket)(x[i]); },
        [&](Index i, double* record) { record[0] = x[i], record[1] = static_cast<double>(i); });
    list_buckets({0, size, false}, buckets, children);
    return true;
  }

  // Splits a large segment once, into `children`; finishes a small one.
  void advance(Segment segment, std::vector<Segment>& children) {
    // Scratch space that is reused stays in the cache, and may leave the spare buffer untouched.
    scratch_begin_ = segment.size <= kTaskSize && !segment.in_spare ? segment.begin : -1;
    if (scratch_begin_ >= 0) scratch_.grow(segment.size * width());
    if (segment.size <= kTaskSize) return finish(segment);
    if (kDim != 1) return split(segment, [&](Segment child) { children.push_back(child); });
    // The first buckets were spaced by value, which suits most data. These are spaced by ordinal,
    // which terminates on any data.
    const Index buckets = coarse_buckets(segment.size);
    if (!distribute_by_ordinal(segment, 0, buckets)) return settle(segment);
    list_buckets(other(segment), buckets, children);
  }

 private:
  int dim() const { return kDim ? kDim : dim_; }
  Index width() const { return dim() + 1; }
  double* start(Segment segment) const {
    if (!segment.in_spare) return records_ + segment.begin * width();
    if (scratch_begin_ < 0) return spare_ + segment.begin * width();
    return scratch_.data() + (segment.begin - scratch_begin_) * width();
  }
  static Segment other(Segment segment) { return {segment.begin, segment.size, !segment.in_spare}; }
  void copy(const double* from, double* to, Index records = 1) const {
    std::memcpy(to, from, records * width() * sizeof(double));
  }
  void settle(Segment segment) const {
    if (segment.in_spare) copy(start(segment), start(other(segment)), segment.size);
  }

  static Index coarse_buckets(Index size) { return std::min(size / 512, kMostBuckets); }
  void list_buckets(Segment whole, Index buckets, std::vector<Segment>& children) const {
    for (Index b = 0, begin = 0; b < buckets; begin = ends_[b++]) {
      if (ends_[b] > begin)
        children.push_back({whole.begin + begin, ends_[b] - begin, whole.in_spare});
    }
  }

  void finish(Segment segment) {
    if (kDim == 1) {
      sort_in_place(segment, 0, 1);
    } else if (segment.size > kFan) {
      return split(segment, [&](Segment child) { finish(child); });
    }
    settle(segment);
  }

  // The range of a sample on each axis, which an outlier seldom widens.
  void measure(const double* first, Index stride, Index size) {
    const Index step = size > 4096 ? size / 256 | 1 : size / 32 | 1;
    for (int j = 0; j < dim(); ++j) {
      double low = first[j], high = low;
      for (Index i = step; i < size; i += step) {
        low = lesser(low, first[i * stride + j]), high = greater(high, first[i * stride + j]);
      }
      extents_[3 * j] = low, extents_[3 * j + 1] = high;
      extents_[3 * j + 2] = (high - low) * scale_[j];
    }
  }
  int widest() const {
    int axis = 0;
    for (int j = 1; j < dim(); ++j) axis = extents_[3 * j + 2] > extents_[3 * axis + 2] ? j : axis;
    return axis;
  }

  template <class Emit>
  void split(Segment segment, const Emit& emit) {
    measure(start(segment), width(), segment.size);
    const int axis = widest();
    const int remaining = std::bit_width<std::uint64_t>((segment.size - 1) / kFan);
    // As many halvings as this axis would get on the way to the blocks, were the points uniform.
    int halvings = 0;
    for (int step = 0; step < remaining && halvings < kMostHalvings; ++step) {
      const int next = widest();
      halvings += next == axis;
      extents_[3 * next + 2] /= 2;
    }
    const Index part = Index{kFan} << (remaining - halvings);
    const Index buckets = std::min(2 * segment.size, Index{32} << halvings);
    if (const auto bucket = by_value(axis, buckets)) {
      distribute(segment, axis, buckets, *bucket);
      refine(segment = other(segment), axis, buckets, part, 0);
    } else {
      sort_in_place(segment, axis, part);
    }
    for (Index begin = 0; begin < segment.size; begin += part) {
      emit({segment.begin + begin, std::min(part, segment.size - begin), segment.in_spare});
    }
  }

  // Sorts well enough that parts of the given size barely overlap; exactly, for parts of one.
  void sort_in_place(Segment segment, int axis, Index part, Index offset = 0) {
    if (segment.size > kInsertionSize) {
      const Index buckets = std::min<Index>(std::bit_ceil<std::uint64_t>(2 * segment.size),
                                            part == 1 ? kMostCachedBuckets : 256);
      if (!distribute_by_ordinal(segment, axis, buckets)) return;
      refine(other(segment), axis, buckets, part, offset);
      if (part > 1) return copy(start(other(segment)), start(segment), segment.size);
    } else {
      copy(start(segment), start(other(segment)), segment.size);
    }
    insertion_sort(start(other(segment)), start(segment), segment.size, axis);
  }

  // Sorts the crowded buckets that straddle two parts. The first part began `offset` earlier.
  void refine(Segment segment, int axis, Index buckets, Index part, Index offset) {
    const Index crowded = part == 1 ? kInsertionSize : std::max<Index>(3, part / 16);
    if (largest_ <= crowded) return;
    const std::size_t base = pending_.size();
    for (Index b = 0, begin = 0; b < buckets; begin = ends_[b++]) {
      if (ends_[b] - begin > crowded && ((offset + begin) ^ (offset + ends_[b] - 1)) >= part) {
        pending_.push_back({segment.begin + begin, ends_[b] - begin, segment.in_spare});
      }
    }
    while (pending_.size() > base) {
      const Segment bucket = pending_.back();
      pending_.pop_back();
      sort_in_place(bucket, axis, part, offset + bucket.begin - segment.begin);
    }
  }

  void insertion_sort(const double* from, double* to, Index size, int axis) const {
    for (Index i = 0; i < size; ++i, from += width()) {
      double* place = to + i * width();
      for (; place != to && place[axis - width()] > from[axis]; place -= width()) {
        copy(place - width(), place);
      }
      copy(from, place);
    }
  }

  // Equal buckets over the measured range, if it has a width.
  auto by_value(int axis, Index buckets) const {
    const double low = extents_[3 * axis], last = buckets - 1;
    const double factor = last / (extents_[3 * axis + 1] - low);
    const auto bucket = [=](double value) {
      return static_cast<int>(lesser(greater((value - low) * factor + 0.5, 0.0), last));
    };
    return factor > 0 && factor < kInfinity ? std::optional(bucket) : std::nullopt;
  }
  // Returns false, and moves nothing, if the values are all equal.
  bool distribute_by_ordinal(Segment segment, int axis, Index buckets) {
    const double* value = start(segment) + axis;
    std::uint64_t low = UINT64_MAX, high = 0;
    for (Index i = 0; i < segment.size; ++i, value += width()) {
      low = lesser(low, ordinal(*value)), high = greater(high, ordinal(*value));
    }
    if (low == high) return false;
    const int shift = std::bit_width((high - low) / buckets);
    distribute(segment, axis, buckets, [=](double v) { return (ordinal(v) - low) >> shift; });
    return true;
  }

  // Into the other buffer.
  template <class Bucket>
  void distribute(Segment segment, int axis, Index buckets, const Bucket& bucket) {
    const double* from = start(segment);
    distribute(
        segment.size, buckets, start(other(segment)),
        [&](Index i) { return bucket(from[i * width() + axis]); },
        [&](Index i, double* record) { copy(from + i * width(), record); });
  }

  // A stable counting sort. Leaves each bucket's end in `ends_`.
  template <class Key, class Write>
  void distribute(Index size, Index buckets, double* to, const Key& key, const Write& write) {
    ends_.grow(buckets), keys_.grow(size);
    Row* const ends = ends_.data();
    std::uint16_t* const keys = keys_.data();
    std::fill_n(ends, buckets, 0);
    for (Index i = 0; i < size; ++i) keys[i] = key(i);
    for (Index i = 0; i < size; ++i) ++ends[keys[i]];
    Row total = 0, largest = 0;
    for (Index b = 0; b < buckets; ++b) {
      const Row count = ends[b];
      ends[b] = total, total += count, largest = greater(largest, count);
    }
    largest_ = largest;
    const bool cached = size <= kTaskSize;
    for (Index i = 0; i < size; ++i) {
      double* place = to + ends[keys[i]]++ * width();
      // There are too many streams of stores for the hardware prefetcher.
      if (!cached) __builtin_prefetch(place + 8 + width(), 1);
      write(i, place);
    }
  }

  double *const records_, *const spare_;
  // Replaces the spare buffer from record `scratch_begin_` on, unless that is -1.
  Buffer<double> scratch_;
  Index scratch_begin_ = -1;
  const int dim_;
  const double* const scale_;
  // Low, high and scaled width of each axis.
  Buffer<double> extents_;
  Buffer<Row> ends_;
  Buffer<std::uint16_t> keys_;
  Index largest_ = 0;
  std::vector<Segment> pending_;
};

template <int kDim>
Buffer<double> order(const double* x, const Row* subset, Index size, int any_dim,
                     const double* scale, const Run& run) {
  const int dim = kDim ? kDim : any_dim;
  const bool sorted =
      kDim == 1 &&
      (subset ? std::is_sorted(subset, subset + size, [x](Row a, Row b) { return x[a] < x[b]; })
              : std::is_sorted(x, x + size));
  Buffer<double> records(size * (dim + 1)), spare(sorted ? 0 : size * (dim + 1));
  std::vector<Segment> segments;
  if (kDim != 1 || subset || sorted || size <= kTaskSize ||
      !Sorter<kDim>(records.data(), spare.data(), dim, scale).deal(x, size, segments)) {
    parallel_ranges(run, size, 1 << 16, [&](Index begin, Index end) {
      const int dim = kDim ? kDim : any_dim;
      for (Index i = begin; i < end; ++i) {
        const Index row = subset ? subset[i] : i;
        for (int j = 0; j < dim; ++j) records[i * (dim + 1) + j] = x[row * dim + j];
        records[i * (dim + 1) + dim] = static_cast<double>(row);
      }
    });
    if (!sorted) segments.push_back({0, size, false});
  }
  while (!segments.empty()) {
    // Many small segments share a task, and so its scratch space.
    const Index count = segments.size(), batch = ceil_div(count, 256);
    std::vector<std::vector<Segment>> children(ceil_div(count, batch));
    parallel_ranges(run, count, batch, [&](Index begin, Index end) {
      Sorter<kDim> sorter(records.data(), spare.data(), dim, scale);
      for (Index i = begin; i < end; ++i) sorter.advance(segments[i], children[begin / batch]);
    });
    segments.clear();
    for (const auto& some : children) segments.insert(segments.end(), some.begin(), some.end());
  }
  return records;
}

}  // namespace

Buffer<double> spatial_order(const double* x, const Row* subset, Index size, int dim,
                             const double* scale, const Run& run) {
  return with_dim(dim, [&]<int kDim> { return order<kDim>(x, subset, size, dim, scale, run); });
}

}  // namespace pysmooth
