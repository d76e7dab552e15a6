# Sourced by .ci/run and .ci/run-extended, to run their steps and report the time of each.
source "$(dirname "${BASH_SOURCE[0]}")/settings.sh"
cd "$root"
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# step COMMAND...
step() {
  echo "=== $* (at $SECONDS s)"
  local TIMEFORMAT="%0R %0U %0S $2"
  { time "$@" 2>&1; } 2>>"$logs/times"
}

# in_background COMMAND...: runs beside the later steps, most of which leave a core idle at times.
in_background() {
  # Job control gives it a process group, by which a failure among the other steps can end it.
  set -m
  "$@" >"$logs/background" </dev/null &
  background=$!
  set +m
  trap 'kill -- -$background 2>/dev/null || true; rm -rf "$logs"' EXIT
}

# Waits for the background, and fails if it did.
finish() {
  local status=0
  wait $background || status=$?
  cat "$logs/background"
  [ $status = 0 ]

  echo "=== seconds by the clock, and of processor time"
  awk '{ printf "%5d %5d  %s\n", $1, $2 + $3, $NF }' "$logs/times"
  # Repeated from the tests' summaries, which are far above by now.
  grep -m1 "NOT TESTED" "$logs/background" || true
  echo "=== all passed in $SECONDS s"
}
