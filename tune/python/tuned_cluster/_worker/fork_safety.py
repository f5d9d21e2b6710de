"""Whether a fork of this process is as good as a process that starts anew."""

from __future__ import annotations

import gc
import os
import random
import sys
from types import FunctionType, ModuleType
from typing import Any

_APPENDS = os.O_WRONLY | os.O_APPEND
_STATELESS_FILES = ("/dev/null", "/dev/urandom", "/dev/random")
# These libraries start their threads again in a fork.
_RESTARTED_THREADS = ("jemalloc_bg_thd\n",)
_GENERATORS = {"Random", "RandomState", "Generator"}
_MAX_OBJECTS_SEEN = 100_000


def open_files() -> dict[str, str]:
    files = {}
    for fd in os.listdir("/proc/self/fd"):
        try:
            files[fd] = os.readlink(f"/proc/self/fd/{fd}")
        except OSError:  # That of the listing itself.
            continue
    return files


def _has_threads() -> bool:
    def is_restarted(thread: str) -> bool:
        try:
            with open(f"/proc/self/task/{thread}/comm") as name:
                return name.read() in _RESTARTED_THREADS
        except OSError:
            return True

    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    return not all(is_restarted(thread) for thread in others)


def _is_shareable(fd: str, file: str) -> bool:
    is_a_mapped_pickle = os.path.dirname(file) == os.path.realpath(os.environ["TUNED_SHARED_DIR"])
    if is_a_mapped_pickle or file in _STATELESS_FILES:
        return True
    import fcntl

    is_a_log = fcntl.fcntl(int(fd), fcntl.F_GETFL) & _APPENDS == _APPENDS
    return is_a_log and not file.startswith(os.getcwd())


def can_fork(files_at_start: dict[str, str]) -> bool:
    """False with a thread, or with a new descriptor: a GPU's, a connection, or a file's offset."""
    for fd, file in open_files().items():
        if files_at_start.get(fd) != file and not _is_shareable(fd, file):
            return False
    threading = sys.modules.get("threading")
    if threading is not None and threading.active_count() > 1:
        return False
    if not _has_threads():
        return True
    # OpenBLAS ends its threads before a fork, and starts them again when it needs them.
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    return not _has_threads()


def reseed() -> None:
    """In a fork. The module `random` does so by itself."""
    if (numpy_random := sys.modules.get("numpy.random")) is not None:
        numpy_random.seed()
    if (generator := getattr(sys.modules.get("torch"), "default_generator", None)) is not None:
        generator.seed()


def _has_used_numpy() -> bool:
    module: Any = sys.modules.get("numpy.random")
    if module is None:
        return False
    bits = module.mtrand._rand._bit_generator
    if bits._seed_seq is None:  # It has been seeded.
        return True
    now, unused = bits.state["state"], type(bits)(bits._seed_seq).state["state"]
    return bool(now["pos"] != unused["pos"] or (now["key"] != unused["key"]).any())


def _has_used_torch() -> bool:
    module: Any = sys.modules.get("torch")
    if module is None:
        return False
    unused = module.Generator().manual_seed(module.initial_seed())
    is_seeded = module.initial_seed() < 2**32  # Its own seeds have 53 bits or more.
    return is_seeded or not module.equal(unused.get_state(), module.get_rng_state())


class ImportWatch:
    """Notices where the user's modules, as they are imported, do what each trial must do anew."""

    def __init__(self) -> None:
        self._random_state = random.getstate()
        self._folder = os.getcwd()
        self._files = set(os.listdir())

    def has_seen_trial_state(self) -> bool:
        try:
            return (
                random.getstate() != self._random_state
                or os.getcwd() != self._folder
                or set(os.listdir()) != self._files
                or _has_used_numpy()
                or _has_used_torch()
                or self._holds_a_generator_or_the_folder()
            )
        except (AttributeError, KeyError):  # A library has changed, so nothing is known.
            return True

    def _holds_a_generator_or_the_folder(self) -> bool:
        shared_dir = os.path.join(os.environ["TUNED_SHARED_DIR"], "modules")
        level = [
            value
            for module in list(sys.modules.values())
            if str(getattr(getattr(module, "__spec__", None), "origin", "")).startswith(shared_dir)
            for name, value in vars(module).items()
            if not name.startswith("__")
        ]
        for _ in range(4):
            inner = []
            for value in level[:_MAX_OBJECTS_SEEN]:
                kind = type(value)
                if kind.__name__ in _GENERATORS:
                    return True
                if kind is str or kind.__name__ == "PosixPath":
                    if self._folder in str(value):
                        return True
                elif kind is FunctionType:
                    inner.append(value.__defaults__)
                elif not issubclass(kind, (type, ModuleType)) and not _is_a_method(value):
                    inner += gc.get_referents(value)
            level = inner
        return False


def _is_a_method(value: Any) -> bool:
    """Such as `random.choice`, which holds the global generator."""
    return type(value).__name__ in ("method", "builtin_function_or_method")
