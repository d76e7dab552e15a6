# A toolchain of Clang, libc++ and LLD, from the Python package ziglang. It compiles for ZIG_TARGET
# on any system, and on Windows links all but the system's own libraries statically.
if(NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE python)
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -X utf8 -c
          "import pathlib, ziglang; print(pathlib.Path(ziglang.__file__).parent.as_posix())"
  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8 COMMAND_ERROR_IS_FATAL ANY)
find_program(zig zig PATHS ${folder} NO_DEFAULT_PATH REQUIRED)

# Without a target, zig would use every instruction of the processor that it runs on.
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${ZIG_TARGET})
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES Python_EXECUTABLE ZIG_TARGET)
# zig compiles its libraries anew for each mode of optimisation, so CMake's probes get that of the
# core. Unless told, it also keeps debugging information.
set(CMAKE_CXX_FLAGS_INIT "-O3 -g0")
