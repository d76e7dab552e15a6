# Sourced by each step.
source "$(dirname "${BASH_SOURCE[0]}")/settings.sh"
export PATH="$root/.venv/bin:$PATH"

# Steps work outside the checkout, where the sources cannot stand in for an install.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# with_copied_sources COMMAND...: for pip, which builds an sdist or a git URL in a temporary folder.
with_copied_sources() {
  TMPDIR=$scratch CCACHE_BASEDIR=$scratch "$@"
}

# new_environment NAME PYTHON_VERSION
new_environment() {
  # pyenv, where it provides the interpreters, runs only the version that this variable names.
  PYENV_VERSION=$2 "python$2" -m venv --without-pip "$1"
}

# install_into NAME PYTHON_VERSION UV_ARGUMENTS...
install_into() {
  new_environment "$1" "$2"
  uv pip install -q --python "$1" "${@:3}"
}

# oldest_environment NAME: the oldest Python, dependencies and extras that pyproject.toml admits.
oldest_environment() {
  uv pip compile -q --resolution lowest-direct --no-deps --all-extras --python-version 3.11 \
    --no-header --no-annotate "$root/pyproject.toml" | tee oldest.txt
  # What only the tests need is as new as these allow. The exceptions are packages whose later
  # releases warn about the old Matplotlib and scikit-learn, refuse the old NumPy, or fail in the
  # last pandas that takes it.
  install_into "$1" 3.11 -r oldest.txt --group "$root/pyproject.toml:test" \
    "pyparsing<3.3" "pytest<9" "pyarrow<22" "python-dateutil<3"
}

# install_variant ENVIRONMENT NAME PIP_ARGUMENTS...: the core compiled another way, in build/NAME.
install_variant() {
  SKBUILD_BUILD_DIR=build/$2 \
    pip wheel -q --no-build-isolation --no-deps --wheel-dir "$2-wheel" "${@:3}" "$root"
  uv pip install -q --python "$1" --no-deps --reinstall "$2-wheel"/*.whl
}

# install_sanitized ENVIRONMENT RUNTIME SANITIZERS INSTRUCTION_SETS
# The other instruction sets are compiled as usual, which ccache has seen before.
install_sanitized() {
  SKBUILD_CMAKE_DEFINE+=";PYSMOOTH_SANITIZE=$3;PYSMOOTH_SANITIZED_SETS=$4" \
    install_variant "$1" "$2" -Cinstall.strip=false
  # Python itself is not instrumented, so `run_tests` preloads the sanitizer's runtime. It preloads
  # the C++ runtime too, or the sanitizer could not intercept exceptions.
  preload="$(g++ -print-file-name="lib$2.so") $(g++ -print-file-name=libstdc++.so)"
}

# Prints those that this processor runs, with the widest last.
instruction_sets() {
  python -c 'from pysmooth._base import runtime; print(*runtime.available_instruction_sets())'
}

# borrow_environment NAME: a new one that sees the packages of .venv, all but its pysmooth. That is
# found through a .pth file, and Python runs none in a folder that another one has added.
borrow_environment() {
  python -m venv --without-pip "$1"
  local site='import sysconfig; print(sysconfig.get_path("purelib"))'
  python -c "$site" >"$("$1/bin/python" -c "$site")/borrowed.pth"
}

# Exactly what cibuildwheel gives the tests, so that a gap in its list shows here.
copy_tests() {
  python - "$root" <<'PYTHON'
import pathlib, shutil, sys, tomllib
root = pathlib.Path(sys.argv[1])
for name in tomllib.loads((root / "pyproject.toml").read_text())["tool"]["cibuildwheel"]["test-sources"]:
    if (root / name).is_dir():
        # `make docs` may be writing to these at this moment.
        ignore = shutil.ignore_patterns("api", "gallery")
        shutil.copytree(root / name, name, ignore=ignore, dirs_exist_ok=True)
    else:
        shutil.copy(root / name, name)
PYTHON
}

# run_tests ENVIRONMENT PYTEST_ARGUMENTS...: never the statistical ones, which `make test` has run.
run_tests() {
  copy_tests
  # A sanitizer's report ends the process, and would be lost if pytest captured more than `sys`.
  LD_PRELOAD=${preload:-} \
    "$1/bin/python" -m pytest -q --capture=sys --ignore tests/statistical "${@:2}"
}

# main_job PYTHON_COMMAND...
main_job() {
  "$@" -W error "$root/.ci/main_job.py" "$root/build/flights.npy"
}
