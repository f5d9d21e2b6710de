"""Gives a worker the sys.path that fit() had, with the modules that have travelled."""

from __future__ import annotations

import os
import sys
from importlib import machinery
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def is_installed(path: str) -> bool:
    """Whether that absolute path is part of Python, or of an environment's packages."""
    steps = path.split(os.sep)
    return (
        "site-packages" in steps
        or "dist-packages" in steps
        or (path + os.sep).startswith(_STANDARD_LIBRARY + os.sep)
    )


def _has_original(copy: str, original: str, is_the_same_host: bool) -> bool:
    """Only opening tells: os.access() knows nothing of what confines a worker."""
    try:
        with open(original, "rb") as one, open(copy, "rb") as other:
            return is_the_same_host or one.read() == other.read()
    except OSError:
        return False


def install(shared_dir: str, settings: dict[str, Any]) -> None:
    """Keeps sys.path[0], which holds this package."""
    originals: dict[str, str] = {}
    entries = sys.path[:1]
    is_the_same_python = sys.executable == settings["python"]
    for original, copy in settings["sys_path"]:
        if copy is not None:
            originals[os.path.join(shared_dir, copy)] = original
            entries.append(os.path.join(shared_dir, copy))
        if is_the_same_python or not is_installed(original):
            entries.append(original)
    for original, copy in settings["other_roots"]:
        originals[os.path.join(shared_dir, copy)] = original
        entries.append(os.path.join(shared_dir, copy))
    sys.path[:] = dict.fromkeys(entries + [entry for entry in sys.path if entry])
    is_the_same_host = os.uname().nodename == settings["host"]

    class Loader(machinery.SourceFileLoader):
        """Where this node has the original, __file__ names that: data may lie beside it."""

        def exec_module(self, module: ModuleType) -> None:
            copy = str(self.path)
            for top, source in originals.items():
                file = source + copy[len(top):]
                if copy.startswith(top + os.sep) and _has_original(copy, file, is_the_same_host):
                    module.__file__ = file
            super().exec_module(module)

    def find(path: str) -> machinery.FileFinder:
        if not path.startswith(shared_dir) or not os.path.isdir(path):
            raise ImportError
        return machinery.FileFinder(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Loader, machinery.SOURCE_SUFFIXES),
        )

    sys.path_hooks.insert(0, find)
