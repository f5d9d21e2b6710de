#!/bin/sh
# Usage: without_root.sh TUNED LIBRARY_FOLDER TEST...
# Runs a test whose TestCluster belongs to an ordinary user, and so confines users' workers.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
# The build may lie where that user cannot enter.
cp -R "$1" "$2"/libtuned.so* "$2/tuned-cluster" "$copy"
shift 2
as_user=
if [ "$(id -u)" = 0 ]; then
  as_user='setpriv --reuid=64123 --regid=64123 --clear-groups --pdeathsig=keep'
fi
printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec %s "%s/tuned" "$@"\n' "$copy" "$as_user" "$copy" \
  >"$copy/daemon"
chmod -R a+rx "$copy"
if ! $as_user "$copy/tuned-cluster/launcher" --try-confinement; then
  printf '\n[  SKIPPED ] no worker can be confined here\n'
  exit 0
fi
TUNED_TEST_DAEMON=$copy/daemon "$@"
