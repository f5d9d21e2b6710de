"""Writes what lets a node run a worker with no more than an interpreter."""

from __future__ import annotations

import importlib.util
import json
import shlex
import struct
import sys
import zipfile
from pathlib import Path

import cloudpickle

# Any Python can read this, so that one of another version can say so.
_BOOTSTRAP = """\
import json, os, sys
if sys.version_info[:2] != {version!r}:
    text = "its Python, %s, is %d.%d" % ((sys.executable,) + sys.version_info[:2])
    text += {advice!r}
    line = json.dumps(dict(type="error", message=text)) + "\\n"
    os.write(int(os.environ["TUNED_PROTOCOL_FD"]), line.encode())
    sys.exit(1)
sys.path.insert(0, os.path.join(os.environ["TUNED_SHARED_DIR"], "runtime.zip"))
from tuned_cluster._worker.main import main
main()
"""
_START = """\
for python in {pythons}; do
  command -v "$python" >/dev/null && exec "$python" -c {bootstrap}
done
printf '%s\\n' {error} >&"$TUNED_PROTOCOL_FD"
exit 1
"""


def start_script() -> str:
    """For sh. It prefers this very interpreter to the one on the node's PATH."""
    version = "%d.%d" % sys.version_info[:2]
    pythons = [sys.executable, f"python{version}", "python3"]
    remedy = f"Install Python {version} on that node, as {sys.executable} or on PATH."
    advice = f", but the search was started with {version}, and pickled code needs that. {remedy}"
    error = {"type": "error", "message": f"its node has no Python. {remedy}"}
    return _START.format(
        pythons=shlex.join(pythons),
        bootstrap=shlex.quote(_BOOTSTRAP.format(version=sys.version_info[:2], advice=advice)),
        error=shlex.quote(json.dumps(error)),
    )


def _compiled(source: Path) -> bytes | None:
    """Its cached bytecode if that is current, marked so that no time is compared again."""
    try:
        data = Path(importlib.util.cache_from_source(str(source))).read_bytes()
        status = source.stat()
    except OSError:
        return None
    stamp = struct.pack("<II", int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
    if data[:16] != importlib.util.MAGIC_NUMBER + bytes(4) + stamp:
        return None
    return data[:4] + (1).to_bytes(4, "little") + bytes(8) + data[16:]


def write_archive(file: Path) -> None:
    """With this package and cloudpickle."""
    own = Path(__file__).parents[1]
    if own.parent.is_file():  # This process is a worker itself, and runs from such an archive.
        file.symlink_to(own.parent)
        return
    with zipfile.ZipFile(file, "w") as archive:
        for package in (own, Path(cloudpickle.__file__).parent):
            for source in sorted(package.rglob("*.py")):
                name = source.relative_to(package.parent).as_posix()
                archive.writestr(zipfile.ZipInfo(name), source.read_bytes())
                if (compiled := _compiled(source)) is not None:
                    archive.writestr(zipfile.ZipInfo(name + "c"), compiled)
