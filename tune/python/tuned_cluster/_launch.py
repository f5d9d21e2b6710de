"""Writes what a search's trials run, and reads back what they leave in storage."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Union

Stop = Union[Mapping[str, float], Callable[[str, "dict[str, Any]"], bool], None]

# The metric of a search that names none. Each report then has it, with the value 0.
NO_METRIC = "tuned_no_metric"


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


def trial_name(trial: int) -> str:
    """A trial's id as its trainable sees it."""
    return f"{trial:05d}"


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
    raise NotImplementedError


def read_reports(trial_dir: Path) -> list[dict[str, Any]]:
    """The rows of the trial's result.json, each with its metrics as they were reported.

    Nested metrics are nested again, and ints, bools, NaN, text and lists are themselves. `config`
    is still the flat parameters, and `trial_id` the number.
    """
    raise NotImplementedError


def read_exception(trial_dir: Path) -> BaseException | None:
    """What the trial's last attempt raised, with the remote traceback as its cause."""
    raise NotImplementedError
