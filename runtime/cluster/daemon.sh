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

# Usage: tuned_is_daemon PID FOLDER. The id may be stale, or of a host that shares the disk.
tuned_is_daemon() {
  tuned_state=$({ tr '\0' '\n' <"/proc/$1/cmdline"; } 2>/dev/null | sed -n 's/^--state=//p')
  # shellcheck disable=SC3013 # Every shell of Linux has it, and a folder has many spellings.
  [ "$tuned_state" -ef "$2/state" ]
}

# Usage: tuned_runs FOLDER. Sets tuned_pid and tuned_host.
tuned_runs() {
  tuned_host=
  { read -r tuned_pid tuned_host <"$1/state/pid"; } 2>/dev/null && tuned_is_daemon "$tuned_pid" "$1"
}

# Hosts may share the folder, as the login nodes behind one name do.
tuned_refuse_elsewhere() {
  if ! tuned_runs "$tuned_folder" && [ -n "$tuned_host" ] && [ "$tuned_host" != "$(uname -n)" ]; then
    tuned_fail "it was started on $tuned_host, and this is $(uname -n). Stop it there or, if it has ended, remove $tuned_folder/state/pid"
  fi
}

# Makes the folder, and keeps another `tuned up` waiting until this script has ended.
tuned_claim() {
  tuned_privately mkdir -p "$tuned_folder" || tuned_fail "cannot make $tuned_folder"
  tuned_privately touch "$tuned_folder/lock" && exec 9>>"$tuned_folder/lock"
  flock 9 2>/dev/null # Not every host or file system has it.
  tuned_refuse_elsewhere
}

# Usage: tuned_stop FOLDER... Each daemon bounds its own draining, which a second signal would end.
tuned_stop() {
  tuned_stopping=
  for tuned_each; do
    tuned_runs "$tuned_each" || continue
    if mkdir "$tuned_each/stopping" 2>/dev/null || [ ! -d "$tuned_each/stopping" ]; then
      kill -TERM "$tuned_pid" || tuned_fail "cannot stop the process $tuned_pid"
      kill -CONT "$tuned_pid" 2>/dev/null
    fi
    tuned_stopping="$tuned_stopping $tuned_pid/${tuned_each##*/}"
  done
  for tuned_each in $tuned_stopping; do
    while tuned_is_daemon "${tuned_each%/*}" "$tuned_cluster/${tuned_each#*/}"; do sleep 0.1; done
    tuned_say stopped "${tuned_each#*/}"
  done
}

# Also those that the file no longer lists for this host.
tuned_stop_nodes() {
  for tuned_each in "$tuned_cluster"/*; do
    [ "${tuned_each##*/}" = head ] || set -- "$@" "$tuned_each"
  done
  tuned_stop "$@"
}

# Those of the head that has this folder. Variables would narrow the choice.
tuned_cancel_jobs() {
  tuned_jobs=$(cat "$tuned_folder/state/slurm/job-name" 2>/dev/null) && [ -n "$tuned_jobs" ] || return 0
  for tuned_each in $(env | sed -n 's/^\(SCANCEL_[A-Z_]*\)=.*/\1/p'); do unset "$tuned_each"; done
  scancel --user="$(id -u)" --name="$tuned_jobs" || tuned_fail "cannot cancel the Slurm jobs $tuned_jobs"
}

# Usage: tuned_find VERSION ARCHIVE_ID PATH. Sets tuned_program, or asks for an archive and exits.
tuned_find() {
  tuned_copy=$tuned_root/programs/$2
  for tuned_program in "$tuned_copy/bin/tuned" "$3" "$(command -v tuned)"; do
    [ "$("$tuned_program" --version 2>/dev/null)" != "$1" ] || return 0
  done
  if [ -d "$tuned_copy" ]; then
    tuned_fail "the copy of tuned does not run on this $(uname -m) host: $("$tuned_copy/bin/tuned" --version 2>&1)"
  fi
  tuned_privately mkdir -p "$tuned_root/programs" || tuned_fail "cannot make the folder $tuned_root"
  tuned_say lacks "$tuned_copy"
  exit 0
}

# Usage: tuned_start FUNCTION. That sets up and executes the daemon. One that runs is left alone.
tuned_start() {
  if [ -d "$tuned_folder/stopping" ]; then
    tuned_stop "$tuned_folder"
    rmdir "$tuned_folder/stopping"
  fi
  ! tuned_runs "$tuned_folder" || return 0
  rm -f "$tuned_folder/state/ready"
  [ ! -f "$tuned_folder/log" ] || mv -f "$tuned_folder/log" "$tuned_folder/log.1"
  tuned_write "$tuned_folder/log" ''
  (exec </dev/null >>"$tuned_folder/log" 2>&1 9>&- && "$1") &
  until [ -e "$tuned_folder/state/ready" ]; do
    kill -0 $! 2>/dev/null || tuned_fail "$(tail -n 8 "$tuned_folder/log")"
    sleep 0.1
  done
  tuned_say started "$tuned_folder/log"
}

tuned_set_up() {
  printf 'set-up: %s\n' "$1" >&2
  eval "$1" || tuned_fail "this set-up command exited with status $?: $1"
}
