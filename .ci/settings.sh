# Sourced by the runs and by each step, so that all their builds are alike and share the cache.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
export PIP_DISABLE_PIP_VERSION_CHECK=1
# Python compiles and keeps the few modules that it imports, sooner than pip compiles them all.
export PIP_COMPILE=false
unset PYTHONDONTWRITEBYTECODE

# Every install compiles the core, and ccache answers all but the first. That takes the same flags,
# and the same paths as seen from the build folder: each copy of the sources is built in its own
# build/dev, and ccache makes the paths below CCACHE_BASEDIR relative.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root SKBUILD_BUILD_DIR=build/dev
export SKBUILD_CMAKE_DEFINE="PYSMOOTH_WERROR=ON"
# The steps keep every core busy already, and OpenBLAS's idle threads spin.
export OPENBLAS_NUM_THREADS=1
