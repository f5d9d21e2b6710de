"""What the scripts share. It lies beside them, and so it has to travel."""

from __future__ import annotations

import time
from typing import Any, Callable

from tuned_cluster import tune

Config = dict[str, Any]
NODES = ("rooted", "confining")


def tuner_on(
    node: str | None, trainable: Any, space: Config, run: Config | None = None, **options: Any
) -> tune.Tuner:
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(placement={"node": node} if node else None, **options),
        run_config=tune.RunConfig(storage_path="results", verbose=0, **(run or {})),
    )


def last(results: tune.ResultGrid, metric: str) -> list[Any]:
    """Of each trial. None may have failed."""
    for error in results.errors:
        raise error
    return [(result.metrics or {})[metric] for result in results]


def expect(found: Any, wanted: Any) -> None:
    if found != wanted:
        raise AssertionError(f"{found!r} is not {wanted!r}")


def wait_until(holds: Callable[[], object]) -> None:
    """The test that runs the script has the time limit."""
    while not holds():
        time.sleep(0.02)
