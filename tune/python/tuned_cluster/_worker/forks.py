"""Runs each trial in a fork of a process that has its imports behind it."""

from __future__ import annotations

import gc
import importlib
import mmap
import os
import signal
import sys
from typing import Any

from . import fork_safety
from .channel import Channel
from .ending import flush_streams
from .paths import is_installed

_MAX_NAMES_BYTES = 1 << 20
# Libraries set these for themselves as they are imported.
_LIBRARIES_VARIABLES = ("KMP_", "TORCHINDUCTOR_", "TF2_BEHAVIOR", "TPU_ML_", "PWD")
_NEVER_PRELOADED = ("this", "antigravity", "__main__")


def _import_settings() -> tuple[Any, ...]:
    """What an import may depend on."""
    names = (name for name in os.environ if not name.startswith(_LIBRARIES_VARIABLES))
    return {name: os.environ[name] for name in names}, sys.path[:]


class Parent:
    """A process that forks. It learns which libraries its forks import, and imports those too."""

    def __init__(self, channel: Channel, files_at_start: dict[str, str]) -> None:
        self._channel = channel
        self._files_at_start = files_at_start
        self._imported = mmap.mmap(-1, _MAX_NAMES_BYTES)  # Forks write the modules' names here.
        self._modules: set[str] = set()
        self._module_count = 0
        self._settings: tuple[Any, ...] = ()
        self.is_forked = False

    def fork_for_each_trial(self, assignment: dict[str, Any] | None) -> dict[str, Any] | None:
        """Returns in each fork, with its trial; or in this process, once it cannot fork safely.

        None stands for the first trial, which has not been asked for yet.
        """
        while fork_safety.can_fork(self._files_at_start):
            self._get_ready()
            names: list[str] = []
            while not names:
                if (pid := os.fork()) == 0:
                    self.is_forked = True
                    fork_safety.reseed()
                    _leave_finalizers_to_the_parent()
                    return assignment
                _share_a_bad_end(os.waitpid(pid, 0)[1])
                assignment = self._channel.ask_for_trial("next")
                os.chdir(assignment["folder"])
                names = self._take_names()
            for name in names:
                try:
                    importlib.import_module(name)
                except BaseException:  # The trial that imports it will say why.
                    continue
            assignment = self._channel.ask_for_trial("hello")  # Which restarts its clock.
        return assignment

    def _get_ready(self) -> None:
        flush_streams()
        self._modules.update(sys.modules)
        self._settings = _import_settings()
        self._module_count = len(sys.modules)
        gc.freeze()  # A collection in a fork would copy every page.

    def _take_names(self) -> list[str]:
        names = self._imported[: self._imported.find(b"\0", 0)].decode().split()
        self._imported[0] = 0
        self._modules.update(names)  # Even one that fails is tried only once.
        return names

    def tell_of_imports(self) -> None:
        """In a fork whose trial has ended."""
        if len(sys.modules) == self._module_count:
            return
        names = []
        for name, module in list(sys.modules.items()):
            if name in self._modules or name.rpartition(".")[2] in _NEVER_PRELOADED:
                continue
            if is_installed(str(getattr(getattr(module, "__spec__", None), "origin", ""))):
                names.append(name)
        # A trial that sets a variable may mean it for its imports.
        if names and _import_settings() == self._settings:
            text = " ".join(names).encode()[: _MAX_NAMES_BYTES - 1] + b"\0"
            self._imported[: len(text)] = text


def _leave_finalizers_to_the_parent() -> None:
    """Or the first fork to end would remove a library's temporary folder."""
    finalize = getattr(sys.modules.get("weakref"), "finalize", None)
    for finalizer in list(getattr(finalize, "_registry", ())):
        finalizer.atexit = False


def _share_a_bad_end(status: int) -> None:
    """Ends this process as its fork has ended, so that tuned reports that."""
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    if code != 0:
        os._exit(code & 255)
