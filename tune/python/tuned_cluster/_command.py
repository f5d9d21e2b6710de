"""The `tuned` command that the wheel puts on PATH."""

import os
import signal
import sys
from pathlib import Path

from tuned_cluster import _program


def main() -> None:
    """Becomes the program, less what Python has changed, since trials would inherit that."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    # In the C locale, Python adds LC_CTYPE.
    if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
        os.environ.pop("LC_CTYPE", None)
    program = str(_program.path())
    os.execv(program, [program, *sys.argv[1:]])
