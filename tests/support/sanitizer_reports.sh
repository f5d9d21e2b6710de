#!/bin/sh
# Runs before and after the tests of the presets `sanitize` and `races`.
# Usage: sanitizer_reports.sh clear|check FOLDER
set -eu
if [ "$1" = clear ]; then
  rm -rf "$2"
  exec mkdir -m 1777 "$2"
fi
if rmdir "$2" 2>/dev/null; then exit 0; fi
tail -v -n +1 "$2"/*
echo "The sanitizers have reported faults. The reports above are in $2."
exit 1
