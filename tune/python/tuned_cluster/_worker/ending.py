"""Ends a trial's process."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from typing import Any, NoReturn


def flush_streams() -> None:
    _flush([sys.stdout, sys.stderr])


def _flush(files: list[Any]) -> None:
    for file in files:
        try:
            file.flush()
        except Exception:  # It is closed, or only for reading.
            continue


def exit_quickly() -> NoReturn:
    """Runs the exit handlers and flushes open files, but does not take the modules apart."""
    atexit._run_exitfuncs()
    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    _flush([each for each in gc.get_objects() if issubclass(type(each), buffered)])
    flush_streams()
    os._exit(0)
