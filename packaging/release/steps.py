"""What the release's steps share: the project's facts, and running commands."""

import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Mapping, Optional, Union

ROOT = Path(__file__).resolve().parents[2]
ARCH = platform.machine()
GLIBC = "2.28"
VERSION = re.findall(r"project\(tuned VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]

Word = Union[str, Path]


class ReleaseError(Exception):
    """Its text says what is wrong, and what to do."""


def say(text: str) -> None:
    print(f"release: {text}", file=sys.stderr, flush=True)


def run(*words: Word, env: Optional[Mapping[str, str]] = None) -> None:
    """Runs a command whose output shows progress. It goes to standard error."""
    if subprocess.run(words, env=env, stdout=sys.stderr.fileno()).returncode != 0:
        raise ReleaseError(f"this failed: {shlex.join(map(str, words))}")


def output_of(*words: Word, env: Optional[Mapping[str, str]] = None) -> str:
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        command = shlex.join(map(str, words))
        raise ReleaseError(f"this failed: {command}\n{done.stdout}{done.stderr}")
    return done.stdout


def mode_of(path: Path) -> int:
    """The mode that it is released with, whatever the umask."""
    return 0o755 if path.stat().st_mode & 0o100 else 0o644
