"""Carries a trial's exception home: as a text for its error, and as an object in its folder."""

from __future__ import annotations

import os
import pickle
import traceback
from pathlib import Path
from typing import Any

FILE_NAME = "error.pkl"


class RemoteTraceback(Exception):
    """The cause of an exception that was raised in a trial. Its text is the traceback there."""


def describe(error: BaseException) -> str:
    """Starts with a summary, since tuned groups failures by their first line."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("tuned_cluster."):
        frames = frames.tb_next
    summary = f"{type(error).__name__}: {traceback.TracebackException(type(error), error, None)}"
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    text = summary.splitlines()[0][:500] + "\n" + "".join(lines).rstrip()[-100_000:]
    return text.encode(errors="backslashreplace").decode()


def _rebuild(kind: type[BaseException], args: tuple[Any, ...], state: dict[str, Any]) -> Any:
    error = kind.__new__(kind, *args)
    error.args = args
    vars(error).update(state)
    return error


class _WithoutInit:
    """Pickles an exception whose __init__ does not take its `args`."""

    def __init__(self, error: BaseException, args: tuple[Any, ...], state: dict[str, Any]) -> None:
        self._parts = (type(error), args, state)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._parts


def store(error: BaseException, text: str, folder: str) -> None:
    import cloudpickle

    for form in (
        error,
        _WithoutInit(error, error.args, vars(error)),
        _WithoutInit(error, (text.partition("\n")[0].partition(": ")[2],), {}),
    ):
        try:
            data = cloudpickle.dumps(form)
            if form is error and str(pickle.loads(data)) != str(error):
                continue
            Path(folder, FILE_NAME).write_bytes(pickle.dumps((text, data)))
            return
        except Exception:  # Its text still comes home.
            continue


def load(trial_dir: Path) -> BaseException | None:
    try:
        text, data = pickle.loads((trial_dir / FILE_NAME).read_bytes())
        errors = (trial_dir / "error.txt").read_bytes().decode(errors="replace")
        error: BaseException = pickle.loads(data)
    except Exception:  # There is none, or this process lacks its module.
        return None
    _, found, later = errors.rpartition(text)
    if not found or "\ntrial " in later:  # A later attempt has failed in another way.
        return None
    error.__cause__ = RemoteTraceback("\n" + text.partition("\n")[2])
    return error


def discard(folder: str) -> None:
    """Removes what an earlier attempt has stored."""
    if os.path.exists(file := os.path.join(folder, FILE_NAME)):
        os.remove(file)
