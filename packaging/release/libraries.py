"""Copies into an installed tree the shared libraries that it needs, and has it find them there."""

import shutil
from pathlib import Path

import elf
from steps import ReleaseError, output_of
from toolchain import tool

# A process must have only one of each, so users' programs share them with tuned.
RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")
# A node puts this folder beside its copy of the program: see runtime/code/install.cpp.
BACKTRACE_LIBRARIES = ".backtrace-libraries"


def private_name(name: str) -> str:
    """A name that neither stands in for a user's library nor is found in LD_LIBRARY_PATH."""
    return name if name.startswith(("libtuned.", *RUNTIME)) else f"libtuned.{name[len('lib'):]}"


def copy_needed(files: list[Path], folder: Path, toolchain: Path) -> list[Path]:
    """Copies what the files need, directly or not, and returns the originals."""
    folder.mkdir(exist_ok=True)
    originals = []
    pending = list(files)
    while pending:
        file = pending.pop()
        for name in elf.needs_of(file, toolchain).libraries:
            original, copy = toolchain / "lib" / name, folder / private_name(name)
            if copy.exists():
                continue
            if not original.exists():
                raise ReleaseError(f"{file.name} needs {name}, which {original.parent} lacks.")
            shutil.copyfile(original, copy)
            output_of(tool(toolchain, "strip"), copy)
            originals.append(original.resolve())
            pending.append(copy)
    return originals


def bundle(tree: Path, toolchain: Path) -> list[Path]:
    """Returns the toolchain's files that it has copied."""
    programs = tree / "lib/tuned-cluster"
    backtrace = programs / "backtrace"
    others = [file for file in elf.files_in(tree) if file != backtrace]
    originals = copy_needed(others, tree / "lib", toolchain)
    originals += copy_needed([backtrace], programs / BACKTRACE_LIBRARIES, toolchain)

    # A program gets DT_RPATH, which comes before an older C++ library in LD_LIBRARY_PATH. A library
    # gets DT_RUNPATH, since a node would have to copy and edit one with DT_RPATH.
    search_paths = {tree / "bin/tuned": "$ORIGIN/../lib",
                    **{file: "$ORIGIN/.." for file in others if file.parent == programs},
                    backtrace: f"$ORIGIN/{BACKTRACE_LIBRARIES}"}
    patchelf = toolchain / "bin/patchelf"
    for file in elf.files_in(tree):
        if file in search_paths:
            output_of(patchelf, "--force-rpath", "--set-rpath", search_paths[file], file)
        else:
            output_of(patchelf, "--set-rpath", "$ORIGIN", file)
        # In one call, since each leaves another copy of the symbols' names in the file.
        names = [] if file in search_paths else ["--set-soname", file.name]
        for name in elf.needs_of(file, toolchain).libraries:
            names += ["--replace-needed", name, private_name(name)]
        if names:
            output_of(patchelf, *names, file)
    return originals
