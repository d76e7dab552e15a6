# Sourced by each step.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$root/.venv/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1

# Steps work outside the checkout, where the sources cannot stand in for an install.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# install_into NAME PYTHON_VERSION PIP_ARGUMENTS...
install_into() {
  # pyenv, where it provides the interpreters, runs only the version that this variable names.
  PYENV_VERSION=$2 "python$2" -m venv "$1"
  "$1/bin/pip" install -q "${@:3}"
}

# main_job PYTHON_COMMAND...
main_job() {
  "$@" -W error "$root/.ci/main_job.py" "$root/build/flights.npy"
}
