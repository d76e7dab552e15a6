#include "wide/copies.hpp"

#include <bit>
#include <cstring>

namespace pysmooth {
namespace {

// Doubles that hold whole numbers differ only in their top bits. A 64-bit product would lose those,
// so both halves of a 128-bit product are kept.
std::uint64_t mix(std::uint64_t value) {
  const auto product = static_cast<unsigned __int128>(value) * 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

template <class Word>
Word word_at(const char* place) {
  Word word;
  std::memcpy(&word, place, sizeof word);
  return word;
}

// The size is a multiple of 4 bytes.
std::uint64_t hash_row(const char* row, Index size) {
  // Independent chains hide the latency of the multiplication.
  std::uint64_t chains[4] = {1, 2, 3, 4}, hash = 0;
  Index j = 0;
  for (; j + 32 <= size; j += 32) {
    for (int c = 0; c < 4; ++c)
      chains[c] = mix(chains[c] ^ word_at<std::uint64_t>(row + j + 8 * c));
  }
  for (const std::uint64_t chain : chains) hash = mix(hash ^ chain);
  for (; j < size; j += 4) hash = mix(hash ^ word_at<std::uint32_t>(row + j));
  return mix(hash);
}

}  // namespace

std::vector<Index> first_copies(const Run& run, const WideRows& x) {
  const Index piece = ceil_div(1 << 18, x.dim), size = x.dim * x.entry_size();
  const Buffer<std::uint64_t> hashes(x.count);
  parallel_ranges(run, x.count, piece, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) hashes[i] = hash_row(x.stored(i), size);
  });
  const std::uint64_t mask = std::bit_ceil<std::uint64_t>(2 * x.count) - 1;
  const Buffer<Index> table(mask + 1, -1);
  const auto same = [&](Index a, Index b) {
    return hashes[a] == hashes[b] && !std::memcmp(x.stored(a), x.stored(b), size);
  };
  std::vector<Index> first(x.count);
  parallel_ranges(Run{1, run.poll, run.context}, x.count, piece, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      std::uint64_t slot = hashes[i] & mask;
      while (table[slot] >= 0 && !same(table[slot], i)) slot = (slot + 1) & mask;
      if (table[slot] < 0) table[slot] = i;
      first[i] = table[slot];
    }
  });
  return first;
}

}  // namespace pysmooth
