"""Writes the archive and the wheel into build/dist, and prints their paths."""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import audit
import compiling
import libraries
import licences
import toolchain
import wheel_file
from steps import ARCH, GLIBC, ROOT, VERSION, ReleaseError, mode_of, say

WHEEL_PLATFORM = f"manylinux_{GLIBC.replace('.', '_')}_{ARCH}"


def make_tree(tree: Path) -> None:
    """Installs there a tuned that runs on any Linux."""
    tools = toolchain.install("toolchain", toolchain.PACKAGES)
    compiling.install_portable(tools, tree)
    licences.gather(tree, tools, libraries.bundle(tree, tools))
    audit.check(tree, tools)


def write_archive(tree: Path, folder: Path) -> Path:
    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = mode_of(tree.parent / member.name)
        member.mtime = int(member.mtime)
        return member

    path = folder / f"{tree.name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(tree, tree.name, filter=without_owner)
    return path


def main() -> None:
    folder = ROOT / "build/dist"
    shutil.rmtree(folder, ignore_errors=True)  # So that a failure leaves no earlier release there.
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / f"tuned-cluster-{VERSION}-linux-{ARCH}"
        make_tree(tree)
        folder.mkdir()
        print(write_archive(tree, folder))
        print(wheel_file.write(tree, WHEEL_PLATFORM, folder))


if __name__ == "__main__":
    try:
        main()
    except ReleaseError as error:
        say(str(error))
        sys.exit(1)
