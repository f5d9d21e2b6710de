"""What pip calls to build the wheel from the source (PEP 517)."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import compiling
import release
import wheel_file
from steps import ARCH, ROOT, ReleaseError


class UnsupportedOperation(Exception):
    """PEP 517's name for a hook that cannot do its job."""


def advice() -> str:
    packages = re.findall(r"library_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.DOTALL)[0]
    return ("tuned-cluster compiles a C++ program. Put micromamba on PATH, which fetches all that "
            f"it needs, or on Debian run:\n  sudo apt-get install {' '.join(packages.split())}")


def install_native(tree: Path) -> None:
    if shutil.which("cmake") is None:
        raise ReleaseError(f"neither micromamba nor cmake is on PATH.\n{advice()}")
    try:
        compiling.install_native(tree)
    except compiling.ConfigureError as error:
        raise ReleaseError(f"{error}\n{advice()}") from error


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    """With micromamba, the release's wheel. Else one that needs this machine's libraries."""
    is_portable = shutil.which("micromamba") is not None
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        try:
            (release.make_tree if is_portable else install_native)(tree)
        except ReleaseError as error:
            sys.exit(f"error: {error}")  # pip shows this, and a traceback would bury it.
        platform = release.WHEEL_PLATFORM if is_portable else f"linux_{ARCH}"
        return wheel_file.write(tree, platform, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("tuned-cluster has no source distribution. Install it from git.")
