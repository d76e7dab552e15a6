// Run-time choice among the copies of a function compiled for each instruction set.
#pragma once

namespace pysmooth {

enum InstructionSet { kBaseline, kAvx2, kAvx512 };

InstructionSet best_instruction_set();
InstructionSet active_instruction_set();
// For tests and benchmarks. Throws if the processor lacks it.
void use_instruction_set(int set);

}  // namespace pysmooth

// PYSMOOTH_PER_ISA(void f(int);) declares what a *_simd.cpp file defines, and
// PYSMOOTH_DISPATCH(f)(1) calls the active copy.
#if defined(__x86_64__)
#define PYSMOOTH_PER_ISA(...) \
  namespace baseline {        \
  __VA_ARGS__                 \
  }                           \
  namespace avx2 {            \
  __VA_ARGS__                 \
  }                           \
  namespace avx512 {          \
  __VA_ARGS__                 \
  }
#define PYSMOOTH_DISPATCH(name)                       \
  (active_instruction_set() == kAvx512 ? avx512::name \
   : active_instruction_set() == kAvx2 ? avx2::name   \
                                       : baseline::name)
#else
#define PYSMOOTH_PER_ISA(...) \
  namespace baseline {        \
  __VA_ARGS__                 \
  }
#define PYSMOOTH_DISPATCH(name) baseline::name
#endif
