#include "runtime/memory.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <new>

namespace pysmooth {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(double bytes) {
    std::snprintf(message_, sizeof message_,
                  "this call needs another %.3g GB of working memory, and the system refused it; "
                  "use fewer rows, terms or queries at a time",
                  bytes / 1e9);
  }
  const char* what() const noexcept override { return message_; }

 private:
  char message_[160];
};

}  // namespace

void* allocate(Index count, std::size_t item_size) {
  constexpr std::size_t kLine = 64, kHugePage = std::size_t{1} << 21;
  if (count < 0 || static_cast<std::size_t>(count) > PTRDIFF_MAX / 2 / item_size) {
    throw OutOfMemory(1.0 * count * item_size);
  }
  // malloc and an offset, because the aligned allocators bypass the per-thread cache.
  std::size_t bytes = count * item_size + kLine;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kLine;
  // Round up to a whole huge page, which is cheaper than faulting in a quarter of it as small
  // pages.
  if (alignment == kHugePage && bytes % kHugePage > kHugePage / 4)
    bytes += kHugePage - bytes % kHugePage;
  void* raw = std::malloc(bytes + alignment);
  if (!raw) throw OutOfMemory(bytes);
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
