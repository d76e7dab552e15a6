#include "runtime/memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace pysmooth {

void* allocate(Index count, std::size_t item_size) {
  constexpr std::size_t kLine = 64, kHugePage = std::size_t{1} << 21;
  if (count < 0 || static_cast<std::size_t>(count) > PTRDIFF_MAX / 2 / item_size) {
    throw std::bad_alloc();
  }
  // malloc and an offset, because the aligned allocators bypass the per-thread cache.
  std::size_t bytes = count * item_size + kLine;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kLine;
  // A last huge page is cheaper than the small ones in a quarter of it.
  if (alignment == kHugePage && bytes % kHugePage > kHugePage / 4)
    bytes += kHugePage - bytes % kHugePage;
  void* raw = std::malloc(bytes + alignment);
  if (!raw) throw std::bad_alloc();
  const auto start = (reinterpret_cast<std::uintptr_t>(raw) + alignment) & ~(alignment - 1);
  void** block = reinterpret_cast<void**>(start);
  block[-1] = raw;
#ifdef MADV_HUGEPAGE
  // Faulting in small pages costs more than most passes over the data.
  if (alignment == kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void release(void* block) noexcept {
  if (block) std::free(static_cast<void**>(block)[-1]);
}

}  // namespace pysmooth
