// Run-time choice among the copies of a function compiled for each instruction set or dimension.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

enum InstructionSet { kBaseline, kAvx2, kAvx512 };

InstructionSet best_instruction_set();
InstructionSet active_instruction_set();
// For tests and benchmarks. Throws if the processor lacks it.
void use_instruction_set(int set);

// Calls body<dim>() for up to three columns, where unrolled loops pay, and body<0>() beyond.
template <class Body>
PYSMOOTH_INLINE auto with_dim(int dim, const Body& body) {
  if (dim == 1) return body.template operator()<1>();
  if (dim == 2) return body.template operator()<2>();
  if (dim == 3) return body.template operator()<3>();
  return body.template operator()<0>();
}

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
