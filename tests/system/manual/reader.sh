#!/bin/bash
# What a reader has before a page's commands run: the tutorial's search, and other terminals.
export PATH=~/.local/bin:$PATH
mkdir -p work/build
cd work || exit
cp ~/.local/share/doc/tuned-cluster/docs/examples/tutorial/* .
cp ~/program my_program
cp ~/program build/mine
ln -s ~/cluster/node.ticket .

# Usage: meanwhile TEXT ARGUMENT... Returns once tuned has printed the text, and leaves it running.
meanwhile() {
  local log
  log=$(mktemp)
  command tuned "${@:2}" >"$log" 2>&1 &
  until grep -q "$1" "$log"; do
    kill -0 $! || { cat "$log" && return 1; }
    sleep 0.1
  done
}

tuned() {
  case $1 in
    head) meanwhile admin.ticket "$@" ;;
    node) meanwhile offers "$@" --name other ;;
    dashboard) meanwhile token= "$@" ;;
    *) command tuned "$@" ;;
  esac
}
