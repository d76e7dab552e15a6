// Numbers 64-bit keys in the order they are first seen.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// 2^64 over the golden ratio, which spreads evenly spaced keys evenly.
constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

PYSMOOTH_INLINE std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 32) * kGolden;
  return (bits ^ bits >> 29) * kGolden;
}

class HashTable {
 public:
  PYSMOOTH_INLINE explicit HashTable(Index expected = 64) {
    while (Index{1} << bits_ < 4 * expected) ++bits_;
    slots_ = Buffer<Slot>(Index{1} << bits_, Slot{0, -1});
  }
  PYSMOOTH_INLINE Index size() const { return size_; }

  // The key's number, or -1.
  PYSMOOTH_INLINE Index find(std::uint64_t key) const { return slot(key, Always{}).number; }
  PYSMOOTH_INLINE Index insert(std::uint64_t key) { return insert(key, Always{}); }

  // For keys that are hashes and may collide: `same(number)` says whether an entry really matches.
  template <class Same>
  PYSMOOTH_INLINE Index find(std::uint64_t key, const Same& same) const {
    return slot(key, same).number;
  }
  template <class Same>
  PYSMOOTH_INLINE Index insert(std::uint64_t key, const Same& same) {
    Slot& found = slot(key, same);
    if (__builtin_expect(found.number >= 0, 1)) return found.number;
    found = {key, size_++};
    // A small table stays nearly empty, because a probe that misses costs a mispredicted branch.
    if (size_ * (bits_ < 15 ? 8 : 2) > slots_.size()) grow();
    return size_ - 1;
  }
  PYSMOOTH_INLINE void prefetch(std::uint64_t key) const { __builtin_prefetch(&slots_[home(key)]); }

 private:
  struct Slot {
    std::uint64_t key;
    Index number;
  };
  struct Always {
    PYSMOOTH_INLINE bool operator()(Index) const { return true; }
  };

  PYSMOOTH_INLINE Index home(std::uint64_t key) const { return key * kGolden >> (64 - bits_); }

  template <class Same>
  PYSMOOTH_INLINE Slot& slot(std::uint64_t key, const Same& same) const {
    for (Index i = home(key);; i = (i + 1) & (slots_.size() - 1)) {
      Slot& here = slots_[i];
      if (here.number < 0 || (here.key == key && same(here.number))) return here;
    }
  }
  void grow();

  int bits_ = 4;
  Index size_ = 0;
  Buffer<Slot> slots_;
};

}  // namespace pysmooth
