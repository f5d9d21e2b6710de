"""Finds the `tuned` program."""

import shutil
from pathlib import Path


def path() -> Path:
    """The program that the wheel carries or, for a checkout's package, the one on PATH."""
    carried = Path(__file__).parent / "_dist" / "bin" / "tuned"
    found = shutil.which(carried) or shutil.which("tuned")
    if found is None:
        raise FileNotFoundError(f"tuned is neither at {carried} nor on PATH. Install the wheel.")
    return Path(found)
