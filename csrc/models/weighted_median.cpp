// A radix selection. Doubles that are not negative have the same order as their bits read as
// integers.
#include "models/weighted_median.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace pysmooth {
namespace {

using Key = std::uint64_t;

// A running total within this relative distance of one half counts as exactly one half.
constexpr double kSlack = 1e-12;
// Up to this many values are sorted directly.
constexpr Index kFew = 256;
constexpr int kBucketBits = 14;

struct Item {
  Key key;
  double weight;
};

// What is left of a search for the two middle values.
struct Middle {
  std::vector<Item> items;
  // The weight up to and including the lower and the upper one, counted from the first item.
  double lower, upper;
};

// Keeps the items in the buckets that hold the two middle values.
template <class Get>
void narrow(Index count, const Get& get, Key least, Key most, Middle& middle) {
  const int shift = std::max<int>(std::bit_width(most - least) - kBucketBits, 0);
  std::vector<double> totals(((most - least) >> shift) + 1);
  for (Index i = 0; i < count; ++i) totals[(get(i).key - least) >> shift] += get(i).weight;
  Key first = 0;
  for (; first + 1 < totals.size() && totals[first] < middle.lower; ++first) {
    middle.lower -= totals[first], middle.upper -= totals[first];
  }
  Key last = first;
  for (double through = totals[last]; last + 1 < totals.size() && through < middle.upper;) {
    through += totals[++last];
  }
  std::vector<Item> kept;
  for (Index i = 0; i < count; ++i) {
    if (((get(i).key - least) >> shift) - first <= last - first) kept.push_back(get(i));
  }
  middle.items.swap(kept);
}

}  // namespace

double weighted_median(const double* values, const double* weights, Index count) {
  if (!weights && count <= kFew) {
    Key keys[kFew], *const upper = keys + count / 2;
    for (Index i = 0; i < count; ++i) keys[i] = std::bit_cast<Key>(values[i]);
    std::nth_element(keys, upper, keys + count);
    const Key lower = count % 2 ? *upper : *std::max_element(keys, upper);
    return std::bit_cast<double>(lower) / 2 + std::bit_cast<double>(*upper) / 2;
  }
  const double half = (weights ? std::reduce(weights, weights + count) : count) / 2;
  Middle middle{{}, half * (1 - kSlack), half * (1 + kSlack)};
  std::vector<Item>& items = middle.items;
  const auto given = [&](Index i) {
    return Item{std::bit_cast<Key>(values[i]), weights ? weights[i] : 1};
  };
  if (count > kFew) narrow(count, given, 0, INT64_MAX, middle);
  for (Index i = 0; count <= kFew && i < count; ++i) items.push_back(given(i));
  const auto precedes = [](Item a, Item b) { return a.key < b.key; };
  // Stop if a round drops nothing, as happens with ties or a gap between the two middle values.
  for (Index before = count + 1; std::ssize(items) > kFew && std::ssize(items) < before;) {
    const auto [least, most] = std::minmax_element(items.begin(), items.end(), precedes);
    before = items.size();
    narrow(before, [&](Index i) { return items[i]; }, least->key, most->key, middle);
  }
  std::sort(items.begin(), items.end(), precedes);
  const auto reaching = [&](double weight) {
    auto item = items.begin();
    for (; item + 1 < items.end() && item->weight < weight; ++item) weight -= item->weight;
    return std::bit_cast<double>(item->key);
  };
  return reaching(middle.lower) / 2 + reaching(middle.upper) / 2;
}

}  // namespace pysmooth
