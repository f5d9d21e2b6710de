"""Reads what a program or library needs in order to load."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from steps import output_of
from toolchain import tool

C_LIBRARY = re.compile(r"ld-linux[-\w]*\.so\.\d|lib(c|m|dl|rt|pthread)\.so\.\d")


@dataclass(frozen=True)
class Needs:
    libraries: list[str]  # Less the parts of the C library.
    versions: list[str]  # Such as GLIBC_2.17.
    search_path: list[str]


def needs_of(file: Path, toolchain: Path) -> Needs:
    text = output_of(tool(toolchain, "readelf"), "--wide", "--dynamic", "--version-info", file,
                     env={**os.environ, "LC_ALL": "C"})
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", text)
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", text)
    return Needs([name for name in libraries if not C_LIBRARY.fullmatch(name)],
                 re.findall(r"Name: (\S+) +Flags", text),
                 [folder for path in paths for folder in path.split(":")])


def files_in(tree: Path) -> list[Path]:
    """Its programs and shared libraries."""
    def is_elf(file: Path) -> bool:
        with file.open("rb") as opened:
            return opened.read(4) == b"\x7fELF"

    return [file for file in sorted(tree.rglob("*"))
            if file.is_file() and not file.is_symlink() and is_elf(file)]
