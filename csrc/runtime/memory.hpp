// Uninitialised, cache-line aligned arrays that per-instruction-set code may use too.
#pragma once

#include <cstddef>
#include <cstdint>

#define PYSMOOTH_INLINE inline __attribute__((always_inline))
// The same for a lambda.
#define PYSMOOTH_INLINED __attribute__((always_inline))

namespace pysmooth {

using Index = std::int64_t;
// A stored row number. Its width sets the limit on rows.
using Row = std::int32_t;
constexpr Index kMostRows = 2'000'000'000;

// Throws std::bad_alloc. A vector load may run up to 64 bytes past the end of the block.
void* allocate(Index count, std::size_t item_size);
void release(void* block) noexcept;

// Every member is inlined, so no copy compiled for a wide instruction set reaches the linker.
template <class T>
class Buffer {
 public:
  PYSMOOTH_INLINE Buffer() {}
  PYSMOOTH_INLINE explicit Buffer(Index size)
      : data_(static_cast<T*>(allocate(size, sizeof(T)))), size_(size) {}
  PYSMOOTH_INLINE Buffer(Index size, T value) : Buffer(size) { fill(value); }
  PYSMOOTH_INLINE Buffer(Buffer&& other) noexcept { swap(other); }
  PYSMOOTH_INLINE Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  PYSMOOTH_INLINE ~Buffer() { release(data_); }

  PYSMOOTH_INLINE T* data() const { return data_; }
  PYSMOOTH_INLINE Index size() const { return size_; }
  PYSMOOTH_INLINE T& operator[](Index i) const { return data_[i]; }

  PYSMOOTH_INLINE void fill(T value) {
    for (Index i = 0; i < size_; ++i) data_[i] = value;
  }
  // Makes room for `size` items and keeps those already there.
  PYSMOOTH_INLINE void grow(Index size) {
    if (size <= size_) return;
    Buffer larger(size > 2 * size_ ? size : 2 * size_);
    if (size_) __builtin_memcpy(larger.data_, data_, size_ * sizeof(T));
    swap(larger);
  }
  PYSMOOTH_INLINE void swap(Buffer& other) noexcept {
    T* data = data_;
    const Index size = size_;
    data_ = other.data_, size_ = other.size_;
    other.data_ = data, other.size_ = size;
  }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

PYSMOOTH_INLINE constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

template <class T>
PYSMOOTH_INLINE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
PYSMOOTH_INLINE constexpr T greater(T a, T b) {
  return a > b ? a : b;
}

constexpr double kInfinity = __builtin_inf();
constexpr double kNaN = __builtin_nan("");
constexpr double kEpsilon = 0x1p-52;

}  // namespace pysmooth
