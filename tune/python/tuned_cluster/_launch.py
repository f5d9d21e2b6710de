"""Writes what a search's trials run, and reads back what they leave in storage."""

from __future__ import annotations

import json
import os
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping

from ._travel import runtime
from ._travel.modules import Modules
from ._travel.pickles import PickleWriter
from ._worker import errors, values
from ._worker.runner import Job, overrides
from ._worker.stop_rule import Stop
from ._worker.trial import NO_METRIC, trial_name
from .tune._wrappers import check_trainable, name_of

__all__ = [
    "NO_METRIC",
    "TrialOptions",
    "decoded_report",
    "prepare",
    "read_exception",
    "read_reports",
    "resources_of",
    "trial_name",
]


@dataclass(frozen=True)
class TrialOptions:
    name: str = ""  # The experiment's.
    metric: str | None = None
    stop: Stop = None  # Lower bounds on metrics, or a function of the trial's id and its result.
    reuse_actors: bool = False
    checkpoint_frequency: int = 0  # These two are for classes.
    checkpoint_at_end: bool | None = None
    storage: Path | None = None  # The folder that holds the experiment's, which must not travel.
    resources: Mapping[str, float] | None = None  # In Ray's spelling, for get_context().
    is_population: bool = False  # Then reset_config() may leave the state to load_checkpoint().


def resources_of(trainable: Any) -> dict[str, float] | None:
    """What with_resources() has asked for, by the names "CPU", "GPU", "memory" and custom ones."""
    return getattr(trainable, "_tuned_resources", None)


def prepare(
    folder: Path,
    trainable: Any,
    make_config: Callable[[dict[str, Any], int], dict[str, Any]],
    options: TrialOptions,
) -> dict[str, Any]:
    """Writes what travels into `folder`, and returns the search file's keys that run it.

    Where `options.metric` is None, the keys include `metric` and `mode`. A change of `make_config`,
    or of what it holds, counts as a change of code.
    """
    _check(trainable, options)
    folder.mkdir(parents=True, exist_ok=True)
    others = set(os.listdir(folder))
    pickles = PickleWriter(folder)
    try:
        pickles.write("trainable.pkl", Job(trainable, make_config, options.stop))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The trainable, its parameters or its search space cannot be pickled: {error}. "
            "Make such an object inside the trainable, and not in a variable that it uses."
        ) from error
    modules = Modules(pickles.names, [folder, options.storage or folder])
    for name, source in modules.files.items():
        os.makedirs(os.path.dirname(link := os.path.join(folder, name)), exist_ok=True)
        os.symlink(source, link)

    checkpoint_every = options.checkpoint_frequency if isinstance(trainable, type) else 1
    settings = {
        "python": sys.executable,
        "host": os.uname().nodename,
        "sys_path": modules.sys_path,
        "other_roots": modules.other_roots,
        "sources": pickles.sources(),
        "experiment_name": options.name,
        "trainable_name": name_of(trainable),
        "resources": dict(options.resources or resources_of(trainable) or {}),
        "reuse_actors": options.reuse_actors,
        "is_population": options.is_population,
        "checkpoint_every": checkpoint_every,
        "checkpoint_at_end": options.checkpoint_at_end is not False,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "start.sh").write_bytes(os.fsencode(runtime.start_script()))
    runtime.write_archive(folder / "runtime.zip")
    unwatched = ["settings.json", "start.sh", "runtime.zip", *modules.unimported_script()]
    return {
        "command": ["sh", "-c", '. "$TUNED_SHARED_DIR/start.sh"'],
        "protocol": 1,
        "files": [],
        "shared_files": sorted(set(os.listdir(folder)) - others),
        "fingerprints": {**dict.fromkeys(unwatched, "not watched"), **pickles.fingerprints},
        "reuse_actors": True,  # Of the worker. Its Python forks where each trial is to be fresh.
        "checkpoint_every": checkpoint_every,
        **({"metric": NO_METRIC, "mode": "min"} if options.metric is None else {}),
    }


def _check(trainable: Any, options: TrialOptions) -> None:
    check_trainable(trainable)
    if hasattr(trainable, "default_resource_request"):
        raise ValueError("default_resource_request() is not supported. Use tune.with_resources().")
    is_a_class = isinstance(trainable, type)
    for name in ("checkpoint_frequency", "checkpoint_at_end"):
        if getattr(options, name) and not is_a_class:
            raise ValueError(f"`{name}` is for classes. A function passes checkpoints to report().")
        if getattr(options, name) and not overrides(trainable, "save_checkpoint"):
            raise ValueError(f"`{name}` needs a save_checkpoint() in {name_of(trainable)}.")
    stop = options.stop
    if stop is None or callable(stop):
        return
    if not isinstance(stop, Mapping) or not all(hasattr(v, "__float__") for v in stop.values()):
        raise ValueError(
            "`stop` is a function of a trial's id and its result, or a dict of numbers, with a "
            f"nested name as in 'val/loss'; but got {stop!r:.100}."
        )


def read_reports(trial_dir: Path) -> list[dict[str, Any]]:
    """The rows of the trial's result.json, each with its metrics as they were reported.

    Nested metrics are nested again, and ints, bools, NaN, text and lists are themselves. `config`
    is still the flat parameters, and `trial_id` the number.
    """
    try:
        lines = (trial_dir / "result.json").read_bytes().split(b"\n")[:-1]
    except FileNotFoundError:
        return []
    return [decoded_report(row) for row in json.loads(b"[" + b",".join(lines) + b"]")]


def decoded_report(row: dict[str, Any]) -> dict[str, Any]:
    """The same for one row, which it changes."""
    row.pop(NO_METRIC, None)
    for name, value in row.items():
        if type(value) in (str, list, dict) and name != "config":
            row[name] = values.decode(value)
    return row


def read_exception(trial_dir: Path) -> BaseException | None:
    """What a failed trial's last attempt raised, with the remote traceback as its cause."""
    return errors.load(trial_dir)
