"""The program that tuned starts on each worker of a Tuner."""

from __future__ import annotations

import json
import linecache
import os
import sys
from typing import Any

from . import paths, pickles
from .by_name import pickle_process_state_by_name
from .channel import Channel
from .ending import exit_quickly, flush_streams


def main() -> None:
    channel = Channel.claim()  # First, or importing `tune` would take this for a plain script.
    if channel is None:
        sys.exit("Only tuned starts this program.")
    shared_dir = os.environ["TUNED_SHARED_DIR"]
    with open(os.path.join(shared_dir, "settings.json"), encoding="utf-8") as file:
        settings = json.load(file)
    paths.install(shared_dir, settings)
    for name, lines in settings["sources"].items():  # For tracebacks, and `inspect`.
        linecache.cache[name] = (0, None, lines, name)
    if "inline" in os.environ.get("MPLBACKEND", ""):  # A notebook's, which a node may lack.
        del os.environ["MPLBACKEND"]
    try:
        if settings["reuse_actors"]:
            _run_in_this_process(channel, settings)
        else:
            _run_in_forks(channel, settings)
    except EOFError:  # There is no next trial.
        pass
    exit_quickly()


def _load(channel: Channel, settings: dict[str, Any], preloads: bool) -> Any:
    """Gives the Runner, or fails the trial and exits."""
    try:
        from ..tune import _wrappers
        from .runner import Runner

        pickle_process_state_by_name()
        job = pickles.load("trainable.pkl")
        if preloads:
            _wrappers.preload_parameters()
        return Runner(channel, job, settings)
    except BaseException as error:
        from .trial import Trial

        if isinstance(error, ModuleNotFoundError):
            error.msg = f"{error}. Install it for {sys.executable} on this node."
            if sys.executable != settings["python"]:
                error.msg += f" Workers here cannot run the script's own {settings['python']}."
            error.args = (error.msg,)
        Trial(channel, channel.ask_for_trial("hello")).fail(error)
        sys.exit(0)


def _run_in_this_process(channel: Channel, settings: dict[str, Any]) -> None:
    runner = _load(channel, settings, preloads=False)
    assignment = channel.ask_for_trial("hello")
    try:
        while runner.run(assignment):  # A failure may have ruined a GPU's state, or a module's.
            flush_streams()
            assignment = channel.ask_for_trial("next")
    finally:
        runner.close()


def _run_in_forks(channel: Channel, settings: dict[str, Any]) -> None:
    """There are two parents. The first holds only libraries, and its fork imports the user's code.

    If that leaves a state that trials can share, the fork becomes the parent of them all.
    Otherwise it runs one trial itself, and each later trial imports the user's code anew.
    """
    from .fork_safety import ImportWatch, open_files
    from .forks import Parent

    files = open_files()
    parent = Parent(channel, files)
    assignment = parent.fork_for_each_trial(None)
    watch = ImportWatch()
    runner = _load(channel, settings, preloads=True)
    if not watch.has_seen_trial_state():
        second = Parent(channel, files)
        assignment = second.fork_for_each_trial(assignment)
        parent = second if second.is_forked else parent
    runner.run(assignment or channel.ask_for_trial("hello"))
    if parent.is_forked:
        parent.tell_of_imports()
