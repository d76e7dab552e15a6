cmake_minimum_required(VERSION 3.26)
project(pysmooth LANGUAGES CXX)

option(PYSMOOTH_WERROR "Treat compiler warnings as errors" OFF)
option(PYSMOOTH_SELF_CHECK "Build the core's self-check, which needs no Python, instead" OFF)
set(PYSMOOTH_SANITIZE "" CACHE STRING "Sanitizers to compile in, as for -fsanitize=")
set(PYSMOOTH_SANITIZED_SETS "baseline avx2 avx512" CACHE STRING
    "The instruction sets that get them; leave out those that will not run")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)

# A ball's edge must fall alike on every processor, so the compiler fuses nothing by itself.
add_compile_options(-ffp-contract=off -fno-math-errno)
include_directories(csrc)
set(warnings -Wall -Wextra $<$<BOOL:${PYSMOOTH_WERROR}>:-Werror>)
if(PYSMOOTH_SANITIZE)
  # Instrumentation sets off false warnings. -O2 would halve the run and double the compilation.
  set(sanitize -fsanitize=${PYSMOOTH_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -UNDEBUG -w)
  add_link_options(-fsanitize=${PYSMOOTH_SANITIZE})
endif()

file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS csrc/*.cpp)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS csrc/*_simd.cpp)
list(REMOVE_ITEM portable_sources ${simd_sources})

add_library(portable OBJECT ${portable_sources})
target_compile_options(portable PRIVATE ${warnings} ${sanitize})
set(objects $<TARGET_OBJECTS:portable>)

# Each *_simd.cpp is compiled once per instruction set, into a namespace of that name. The
# baseline is linked first, so that the linker keeps its copy of any shared inline function.
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mbmi2 -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()
# Otherwise GCC puts off an unrolled loop's additions to its end, and spills all their terms.
set(keep_order $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
foreach(isa IN LISTS instruction_sets)
  add_library(${isa} OBJECT ${simd_sources})
  target_compile_definitions(${isa} PRIVATE PYSMOOTH_ISA=${isa})
  target_compile_options(${isa} PRIVATE ${warnings} ${keep_order} ${${isa}_flags})
  if(PYSMOOTH_SANITIZED_SETS MATCHES ${isa})
    target_compile_options(${isa} PRIVATE ${sanitize})
  endif()
  list(APPEND objects $<TARGET_OBJECTS:${isa}>)
endforeach()

if(PYSMOOTH_SELF_CHECK)
  file(GLOB check_sources CONFIGURE_DEPENDS tests/core/self_check/*.cpp)
  add_executable(self_check ${check_sources})
  target_compile_options(self_check PRIVATE ${warnings} ${sanitize})
  target_link_libraries(self_check PRIVATE ${objects} Threads::Threads)
  add_dependencies(self_check portable ${instruction_sets})
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(CMAKE_HOST_WIN32)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_platform())"
                  OUTPUT_VARIABLE platform OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT platform STREQUAL "win-amd64")
    message(FATAL_ERROR "On Windows, pysmooth needs a Python for x86-64; this one is for ${platform}")
  endif()
endif()
add_custom_command(
  OUTPUT _core.cpp
  COMMAND Python::Interpreter -m cython --cplus --depfile --module-name pysmooth._core
          ${CMAKE_CURRENT_SOURCE_DIR}/pysmooth/_bindings/core.pyx --output-file _core.cpp
  DEPENDS pysmooth/_bindings/core.pyx
  DEPFILE _core.cpp.dep
  VERBATIM)

# Free-threaded Python has no stable ABI, and there scikit-build-core names no version of it.
if(SKBUILD_SABI_VERSION)
  set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
endif()
# On Windows the module is plain _core.pyd, whichever system's Python runs the build.
if(NOT WIN32)
  set(suffix WITH_SOABI)
endif()
python_add_library(_core MODULE ${stable_abi} ${suffix} _core.cpp)
# Python's headers before 3.12 define this for Microsoft's compiler only.
target_compile_definitions(_core PRIVATE $<$<PLATFORM_ID:Windows>:MS_WIN64>)
target_include_directories(_core PRIVATE include)
target_compile_options(_core PRIVATE ${sanitize})
target_link_libraries(_core PRIVATE ${objects} Threads::Threads)
add_dependencies(_core portable ${instruction_sets})
install(TARGETS _core DESTINATION pysmooth)
install(DIRECTORY include DESTINATION pysmooth)
