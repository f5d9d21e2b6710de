"""Finds the modules that a node would lack: those on sys.path that are not installed."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Iterable

from .._worker.paths import is_installed

_OWN_PACKAGES = ("tuned_cluster", "cloudpickle")  # These travel apart.
_CODE = (".py", ".so")
_NO_SOURCE = {"pyvenv.cfg", "conda-meta", "experiment.db"}  # An environment's, or results.
_IMPORTED = re.compile(rb"\b(?:from|import)[ \t]+([\w., \t]+)|[\"'](\w+)[.\"':]")
# A folder with more entries than this holds data.
_MAX_ENTRIES = 2000
_MAX_LEVELS_WITHOUT_A_PACKAGE = 4
# A package's other files travel if they are few and small, as its settings and templates are.
_MAX_DATA_FILES_IN_A_FOLDER = 100
_MAX_DATA_FILE_BYTES = 1 << 20
_MAX_DATA_BYTES = 32 << 20
# From here on, only a folder whose name occurs in the code travels.
_MANY_FILES = 2000


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            visible = (entry for entry in found if not entry.name.startswith((".", "__pycache__")))
            return sorted(visible, key=lambda entry: entry.name)
    except OSError:
        return []


def _is_crowded(folder: str) -> bool:
    """Whether it holds much that has nothing to do with the script, as a home folder does."""
    real = Path(folder).resolve()
    home = Path(os.path.expanduser("~")).resolve()
    return home.is_relative_to(real) or real == Path(tempfile.gettempdir()).resolve()


def _travels(entry: str) -> bool:
    if is_installed(entry) or entry == os.path.dirname(sys.executable):
        return False
    if entry != os.path.abspath(sys.path[0]):  # Such as the target of a `pip install`.
        return not any(each.name.endswith(".dist-info") for each in _entries(entry))
    return True


class Modules:
    """`names` may be those of modules that the trainable imports. `left_out` are folders."""

    def __init__(self, names: Iterable[str], left_out: Iterable[Path]) -> None:
        self.files: dict[str, str] = {}  # By its path among the shared files, where each is.
        self.sys_path: list[tuple[str, str | None]] = []  # Each entry, and its copy's path.
        self.other_roots: list[tuple[str, str]] = []  # Of modules that were found in other ways.
        self.names = set(names)
        self._seen = {os.path.realpath(folder) for folder in left_out}
        self._data_bytes = 0
        self._waiting: list[tuple[os.DirEntry[str], str]] = []  # Folders that nothing names yet.
        self._roots = 0

        for entry in dict.fromkeys(os.path.abspath(each) for each in sys.path):
            self.sys_path.append((entry, self._add_entry(entry) if _travels(entry) else None))
        self._add_loaded_from_elsewhere()
        self._add_named_folders()

    def unimported_script(self) -> list[str]:
        """The main script, unless a module imports it. What trials use of it is in the pickle."""
        script = os.path.abspath(getattr(sys.modules.get("__main__"), "__file__", None) or "")
        stem = Path(script).stem
        names = [name for name, source in self.files.items() if source == script]
        word = re.escape(os.fsencode(stem))
        statement = re.compile(rb"(?m)^[ \t]*(?:from +%b |import .*\b%b\b)" % (word, word))
        sources = map(_source_text, self.files.values())
        return [] if stem in sys.modules or any(map(statement.search, sources)) else names

    def _new_root(self) -> str:
        self._roots += 1
        return f"modules/{self._roots}"

    def _add_entry(self, entry: str) -> str | None:
        if os.path.isfile(entry):  # An archive.
            root = self._new_root()
            self.files[root] = entry
            return root
        found = [each for each in _entries(entry) if each.name not in _OWN_PACKAGES]
        if not found:
            return None
        root = self._new_root()
        is_crowded = _is_crowded(entry)
        for each in found:
            name = f"{root}/{each.name}"
            if each.name.endswith(_CODE) and os.path.isfile(each):
                self._add_file(each.path, name)
            elif each.name.isidentifier() and os.path.isdir(each):
                is_likely = not is_crowded and len(self.files) < _MANY_FILES
                if is_likely and any(file.name.endswith(_CODE) for file in _entries(each.path)):
                    self._add_folder(each.path, name)
                else:
                    self._waiting.append((each, name))
        return root

    def _add_loaded_from_elsewhere(self) -> None:
        """Such as an editable installation's, or from an entry that has left sys.path again."""
        entries = {entry for entry, _ in self.sys_path}
        roots: dict[str, str] = {}
        for name, module in sorted(sys.modules.copy().items(), key=lambda item: item[0]):
            if "." in name or name.startswith("__") or name in _OWN_PACKAGES:
                continue
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or not file.endswith(_CODE):
                continue
            file = os.path.abspath(file)
            is_a_package = os.path.basename(file) == "__init__.py"
            source = os.path.dirname(file) if is_a_package else file
            folder, own_name = os.path.split(source)
            is_found_there = folder in entries and own_name.partition(".")[0] == name
            if is_installed(file) or is_found_there or not os.path.exists(source):
                continue
            root = roots[folder] = roots.get(folder) or self._new_root()
            if is_a_package:
                self._add_folder(source, f"{root}/{name}")
            else:
                self._add_file(source, f"{root}/{name}.{own_name.partition('.')[2]}")
        self.other_roots = list(roots.items())

    def _add_named_folders(self) -> None:
        read = 0
        while self._waiting:
            for source in list(self.files.values())[read:]:
                self.names.update(_imported_by(source))
            read = len(self.files)
            waiting, self._waiting = self._waiting, []
            for folder, name in waiting:
                if folder.name in self.names or folder.name in sys.modules:
                    self._add_folder(folder.path, name)
                else:
                    self._waiting.append((folder, name))
            if read == len(self.files):
                return

    def _add_file(self, source: str, name: str) -> None:
        if os.access(source, os.R_OK):
            self.files[name] = source

    def _add_folder(
        self, folder: str, name: str, levels: int = 1, in_package: bool = False
    ) -> None:
        """`levels` counts the folders in a row, down to this one, that may be no packages."""
        real = os.path.realpath(folder)
        entries = _entries(folder)
        listed = {entry.name for entry in entries}
        is_a_package = "__init__.py" in listed
        is_data = len(entries) > _MAX_ENTRIES or levels > _MAX_LEVELS_WITHOUT_A_PACKAGE
        if real in self._seen or (is_data and not is_a_package) or listed & _NO_SOURCE:
            return
        in_package = in_package or is_a_package
        self._seen.add(real)  # Against a link that leads in a circle.
        data = []
        for entry in entries:
            inner = f"{name}/{entry.name}"
            if os.path.isdir(entry) and (in_package or entry.name.isidentifier()):
                self._add_folder(entry.path, inner, 1 if is_a_package else levels + 1, in_package)
            elif os.path.isfile(entry) and entry.name.endswith(_CODE):
                self._add_file(entry.path, inner)
            elif os.path.isfile(entry) and in_package:
                data.append((entry, inner))
        self._seen.remove(real)
        for entry, inner in data if len(data) <= _MAX_DATA_FILES_IN_A_FOLDER else ():
            size = entry.stat().st_size
            if size <= min(_MAX_DATA_FILE_BYTES, _MAX_DATA_BYTES - self._data_bytes):
                self._data_bytes += size
                self._add_file(entry.path, inner)


def _source_text(file: str) -> bytes:
    try:
        return Path(file).read_bytes() if file.endswith(".py") else b""
    except OSError:
        return b""


def _imported_by(source: str) -> set[str]:
    """The words in a module's import statements, and those that start its texts."""
    found = _IMPORTED.findall(_source_text(source))
    return set(re.findall(r"\w+", b" ".join(map(b" ".join, found)).decode()))
