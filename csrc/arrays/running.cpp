// The values around a slab are sorted once, and a window is then a bit set of their ranks. From one
// query to the next, the quantile moves by only one or two members of that set.
#include "arrays/running.hpp"

#include <bit>
#include <cmath>

#include "tree/spatial_order.hpp"

namespace pysmooth {
namespace {

// The number of queries whose windows are found in one batch.
constexpr Index kBatch = 1024;

class RankSet {
 public:
  explicit RankSet(Index ranks) : words_(ranks / 64 + 1, 0) {}

  // Adds the rank if `change` is 1, and removes it if `change` is -1.
  void toggle(Index rank, Index change) {
    words_[rank >> 6] ^= std::uint64_t{1} << (rank & 63);
    size += change, before_ += rank < cursor_ ? change : 0;
  }

  // Returns the member that has exactly `smaller` members below it. Requires smaller < size.
  Index find(Index smaller) {
    for (; before_ > smaller; --before_) cursor_ = last_before(cursor_);
    for (cursor_ = first_from(cursor_); before_ < smaller; ++before_)
      cursor_ = first_from(cursor_ + 1);
    return cursor_;
  }

  Index size = 0;

 private:
  Index first_from(Index rank) const {
    Index word = rank >> 6;
    std::uint64_t bits = words_[word] & ~std::uint64_t{0} << (rank & 63);
    while (!bits) bits = words_[++word];
    return 64 * word + std::countr_zero(bits);
  }
  Index last_before(Index rank) const {
    Index word = rank >> 6;
    std::uint64_t bits = words_[word] & ~(~std::uint64_t{0} << (rank & 63));
    while (!bits) bits = words_[--word];
    return 64 * word + 63 - std::countl_zero(bits);
  }

  const Buffer<std::uint64_t> words_;
  // A rank, and the number of members below it.
  Index cursor_ = 0, before_ = 0;
};

}  // namespace

void run_quantile(const Grid& grid, double level, const Bundle& one, const Patch& results,
                  const Run& run) {
  Patch input;
  input.read(grid, one.values, grid.around(results.region, grid.far), 1);
  const Stretch points = input.region[kLastAxis], queries = results.region[kLastAxis];
  double* const values = input.data();
  const Buffer<Index> places(points.size()), ranks(points.size(), -1);
  Index count = 0;
  for (Index i = 0; i < points.size(); ++i) {
    if (std::isinf(values[i])) refuse_infinity();
    values[count] = values[i], places[count] = i;
    count += !std::isnan(values[i]);
  }
  const double scale = 1;
  // Each record holds a value and its position before sorting.
  const Buffer<double> records = spatial_order(values, nullptr, count, 1, &scale, run);
  for (Index rank = 0; rank < count; ++rank)
    ranks[places[static_cast<Index>(records[2 * rank + 1])]] = rank;

  RankSet members(count);
  Stretch held{points.begin, points.begin};
  const auto toggle = [&](Index position, Index change) {
    if (const Index rank = ranks[position - points.begin]; rank >= 0) members.toggle(rank, change);
  };
  const Buffer<Stretch> windows(kBatch);
  double* result = results.data();
  for (Index first = queries.begin; first < queries.end; first += kBatch) {
    checkpoint();
    const Stretch batch{first, lesser(first + kBatch, queries.end)};
    grid.axes[kLastAxis].neighbors_of_each(batch, grid.far, windows.data());
    for (Index i = 0; i < batch.size(); ++i) {
      while (held.end < windows[i].end) toggle(held.end++, 1);
      while (held.begin < windows[i].begin) toggle(held.begin++, -1);
      // The factor undoes rounding that would put level * size just above a whole number.
      const Index smaller = level * (1 - 1e-13) * static_cast<double>(members.size);
      *result++ = members.size ? records[2 * members.find(smaller)] : kNaN;
    }
  }
}

}  // namespace pysmooth
