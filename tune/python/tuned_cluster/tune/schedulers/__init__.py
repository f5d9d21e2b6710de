"""Schedulers, which stop, pause and clone trials by their reports."""

from __future__ import annotations

from typing import Any, Callable

from tuned_cluster.tune.schedulers.async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from tuned_cluster.tune.schedulers.hyperband import HyperBandScheduler
from tuned_cluster.tune.schedulers.median_stopping_rule import MedianStoppingRule
from tuned_cluster.tune.schedulers.pbt import PopulationBasedTraining
from tuned_cluster.tune.schedulers.trial_scheduler import (
    AutoScheduler,
    FIFOScheduler,
    TrialScheduler,
)

__all__ = [
    "ASHAScheduler",
    "AsyncHyperBandScheduler",
    "AutoScheduler",
    "FIFOScheduler",
    "HyperBandScheduler",
    "MedianStoppingRule",
    "PopulationBasedTraining",
    "TrialScheduler",
    "create_scheduler",
]

_BY_NAME: dict[str, Callable[..., TrialScheduler]] = {
    "auto": AutoScheduler,
    "fifo": FIFOScheduler,
    "asha": ASHAScheduler,
    "async_hyperband": ASHAScheduler,
    "asynchyperband": ASHAScheduler,
    "hyperband": HyperBandScheduler,
    "median_stopping_rule": MedianStoppingRule,
    "medianstopping": MedianStoppingRule,
    "pbt": PopulationBasedTraining,
}


def create_scheduler(scheduler: str, **arguments: Any) -> TrialScheduler:
    if scheduler.lower() not in _BY_NAME:
        raise ValueError(f"tuned has no scheduler {scheduler!r}. It has: {', '.join(_BY_NAME)}.")
    return _BY_NAME[scheduler.lower()](**arguments)


def checked_scheduler(scheduler: TrialScheduler | str | None) -> TrialScheduler:
    if scheduler is None or isinstance(scheduler, str):
        return create_scheduler(scheduler or "fifo")
    if not isinstance(scheduler, TrialScheduler) or hasattr(scheduler, "on_trial_result"):
        raise NotImplementedError(
            f"scheduler={type(scheduler).__name__} is not supported, since schedulers run in the "
            "tuned program. Use one from tuned_cluster.tune.schedulers, or a Stopper."
        )
    return scheduler
