#!/usr/bin/env bash
# Sourced by each test, which then runs in an empty folder and stops at its first failure.
# shellcheck disable=SC2034 # The tests use these.
set -euo pipefail
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build_dir=${OPCONFORM_BUILD:-$source_dir/build}
opconform=$build_dir/bin/opconform

daemons=()
scratch=$(mktemp -d)
clean_up() {
  ((${#daemons[@]} == 0)) || kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"

# expect_exit CODE COMMAND...
expect_exit() {
  local code=0
  "${@:2}" || code=$?
  ((code == $1)) || { echo "exit code $code, not $1: ${*:2}" >&2 && return 1; }
}

# wait_until COMMAND...: for up to a minute.
wait_until() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

# Below the range that the system hands out, and not listened on by anything.
free_port() {
  local port
  while port=$((20000 + RANDOM % 10000)) && grep -qs "$(printf ':%04X ' $port)" /proc/net/tcp{,6}; do :; done
  echo $port
}
