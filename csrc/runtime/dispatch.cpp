#include "runtime/dispatch.hpp"

#include <atomic>
#include <stdexcept>

namespace pysmooth {

InstructionSet best_instruction_set() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return wide ? kAvx512 : kAvx2;
  }
#endif
  return kBaseline;
}

namespace {
std::atomic<InstructionSet> active{best_instruction_set()};
}

InstructionSet active_instruction_set() { return active.load(std::memory_order_relaxed); }

void use_instruction_set(int set) {
  if (set < kBaseline || set > best_instruction_set()) {
    throw std::invalid_argument("this processor lacks that instruction set");
  }
  active = static_cast<InstructionSet>(set);
}

}  // namespace pysmooth
