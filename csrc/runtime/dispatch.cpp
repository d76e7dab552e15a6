#include "runtime/dispatch.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <atomic>
#include <stdexcept>

namespace pysmooth {
namespace {

// __builtin_cpu_supports would need a runtime library that the Windows compiler lacks.
InstructionSet ask_processor() {
#if defined(__x86_64__)
  const auto all = [](unsigned found, unsigned wanted) { return (found & wanted) == wanted; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT) ||
      !__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    return kBaseline;
  }
  // Wide registers are of use only if the system saves them when it switches threads.
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  constexpr unsigned kSaves256Bits = 0x6, kSaves512Bits = 0xe6;
  if (all(saved, kSaves256Bits) && all(b, bit_AVX2 | bit_BMI2)) {
    const bool wide = all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW);
    return wide && all(saved, kSaves512Bits) ? kAvx512 : kAvx2;
  }
#endif
  return kBaseline;
}

const InstructionSet best = ask_processor();
std::atomic<InstructionSet> active{best};

}  // namespace

InstructionSet best_instruction_set() { return best; }

InstructionSet active_instruction_set() { return active.load(std::memory_order_relaxed); }

void use_instruction_set(int set) {
  if (set < kBaseline || set > best_instruction_set()) {
    throw std::invalid_argument("this processor lacks that instruction set");
  }
  active = static_cast<InstructionSet>(set);
}

}  // namespace pysmooth
