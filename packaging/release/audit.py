"""Checks that a tree needs nothing of its host but an old C library."""

from pathlib import Path
from typing import Iterator

import elf
from steps import GLIBC, ROOT, ReleaseError
from toolchain import cache_folder

# Those of the C++ library are GCC 12's, so that a program may use that compiler's instead.
NEWEST = {"GLIBC": GLIBC, "GLIBCXX": "3.4.30", "CXXABI": "1.3.13"}


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    if family not in NEWEST:
        return False
    return not number[0].isdigit() or numbers(number) > numbers(NEWEST[family])


def faults_of(file: Path, tree: Path, toolchain: Path) -> Iterator[str]:
    needs = elf.needs_of(file, toolchain)
    yield from (f"needs {version}" for version in needs.versions if is_too_new(version))
    folders = []
    for entry in needs.search_path:
        folders.append(Path(entry.replace("$ORIGIN", str(file.parent))).resolve())
        if not entry.startswith("$ORIGIN") or not folders[-1].is_relative_to(tree.resolve()):
            yield f"looks for libraries in {entry}"
    for name in needs.libraries:
        if not any((folder / name).is_file() for folder in folders):
            yield f"needs the host's {name}"


def check(tree: Path, toolchain: Path) -> None:
    faults = [f"\n  {file.relative_to(tree)} {fault}"
              for file in elf.files_in(tree) for fault in faults_of(file, tree, toolchain)]
    for file in [*tree.glob("lib/cmake/*/*"), *tree.glob("lib/pkgconfig/*")]:
        faults += [f"\n  {file.relative_to(tree)} names {folder}"
                   for folder in (ROOT, cache_folder(), tree) if f"{folder}/" in file.read_text()]
    if faults:
        raise ReleaseError("the release would not run everywhere:" + "".join(faults))
