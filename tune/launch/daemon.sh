#!/bin/sh
# Functions for the scripts that `tuned up` and `tuned down` run on a host. They share a shell with
# users' set-up commands, so every name starts with tuned_.

# Usage: tuned_say KEY TEXT. Marked, since a login may print anything.
tuned_say() { printf '\n%s\n' "$2" | sed "2,\$s/^/@tuned-$1 /"; }

tuned_fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

# Others may pass through the folders, as the workers of a root node must, and read nothing.
tuned_privately() (
  umask 066
  "$@"
)

# Usage: tuned_write FILE TEXT. By a built-in command, so that the text is on no command line.
tuned_write() {
  if ! (umask 077 && printf '%s' "$2" >"$1.new") || ! mv -f "$1.new" "$1"; then
    tuned_fail "cannot write $1"
  fi
}

# Usage: tuned_locate FOLDER CLUSTER NODE
tuned_locate() {
  case $1 in
    /*) tuned_root=$1 ;;
    *) tuned_root=$HOME/$1 ;;
  esac
  tuned_cluster=$tuned_root/$2
  tuned_folder=$tuned_cluster/$3
}

# Usage: tuned_runs FOLDER. Sets tuned_pid. The id may be stale, or of a host that shares the disk.
tuned_runs() {
  tuned_pid=$(cat "$1/state/pid" 2>/dev/null) &&
    { tr '\0' '\n' <"/proc/$tuned_pid/cmdline"; } 2>/dev/null | grep -Fxq -- "--state=$1/state"
}

# Usage: tuned_stop FOLDER. The daemon bounds its own draining.
tuned_stop() {
  tuned_runs "$1" || return 0
  kill -TERM "$tuned_pid" || tuned_fail "cannot stop the process $tuned_pid"
  kill -CONT "$tuned_pid" 2>/dev/null
  while tuned_runs "$1"; do sleep 0.1; done
  tuned_say stopped "${1##*/}"
}

# Also those that the file no longer lists for this host.
tuned_stop_nodes() {
  for tuned_each in "$tuned_cluster"/*; do
    [ "${tuned_each##*/}" = head ] || tuned_stop "$tuned_each"
  done
}

# Those of the head that has this folder, by the name that it gives them.
tuned_cancel_jobs() {
  [ -d "$tuned_folder/state/slurm" ] || return 0
  tuned_jobs=tuned-$(cut -c 1-12 "$tuned_folder/state/node.id")
  scancel --user="$(id -u)" --name="$tuned_jobs" || tuned_fail "cannot cancel the Slurm jobs $tuned_jobs"
}

# Usage: tuned_find VERSION KIT PATH. Sets tuned_program, or asks for the kit and ends the script.
tuned_find() {
  tuned_kit=$tuned_root/programs/$2
  for tuned_program in "$tuned_kit/bin/tuned" "$3" "$(command -v tuned)"; do
    [ "$("$tuned_program" --version 2>/dev/null)" != "$1" ] || return 0
  done
  if [ -d "$tuned_kit" ]; then
    tuned_fail "the copy of tuned does not run on this $(uname -m) host: $("$tuned_kit/bin/tuned" --version 2>&1)"
  fi
  tuned_privately mkdir -p "$tuned_root/programs" || tuned_fail "cannot make the folder $tuned_root"
  tuned_say lacks "$tuned_kit"
  exit 0
}

# Usage: tuned_start FUNCTION. That sets up and executes the daemon, which writes its id on joining.
tuned_start() {
  rm -f "$tuned_folder/state/pid"
  [ ! -f "$tuned_folder/log" ] || mv -f "$tuned_folder/log" "$tuned_folder/log.1"
  tuned_write "$tuned_folder/log" ''
  ("$1") </dev/null >>"$tuned_folder/log" 2>&1 &
  until tuned_runs "$tuned_folder"; do
    kill -0 $! 2>/dev/null || tuned_fail "$(tail -n 8 "$tuned_folder/log")"
    sleep 0.1
  done
  tuned_say started "$tuned_folder/log"
}

tuned_set_up() {
  eval "$1" || tuned_fail "this set-up command exited with status $?: $1"
}
