"""Sorts the forms of RunConfig's `stop` by where they are judged."""

from __future__ import annotations

import math
from typing import Any, Callable, Mapping

from tuned_cluster.tune.stopper import (
    CombinedStopper,
    MaximumIterationStopper,
    NoopStopper,
    Stopper,
    TimeoutStopper,
)


class Stops:
    def __init__(self, stop: Any) -> None:
        self.bounds: dict[str, float] = {}  # These two are judged in the trial.
        self.function: Callable[[str, dict[str, Any]], bool] | None = None
        self.time_budget_s = math.inf
        self.stoppers: list[Stopper] = []  # These are judged in the script.
        self._add(stop)

    def bound(self, metric: str, value: float) -> None:
        self.bounds[metric] = min(value, self.bounds.get(metric, value))

    def in_trial(self) -> Any:
        bounds, function = self.bounds, self.function
        if function is None or not bounds:
            return function or bounds or None
        return lambda trial_id, result: function(trial_id, result) or any(
            result.get(metric, -math.inf) >= bound for metric, bound in bounds.items()
        )

    def _add(self, stop: Any) -> None:
        if stop is None or type(stop) is NoopStopper:
            return
        if type(stop) is CombinedStopper:
            for part in stop.stoppers:
                self._add(part)
        elif type(stop) is MaximumIterationStopper:
            self.bound("training_iteration", stop.max_iter)
        elif isinstance(stop, TimeoutStopper):
            self.time_budget_s = min(self.time_budget_s, seconds(stop.timeout))
        elif isinstance(stop, Stopper):
            self.stoppers.append(stop)
        elif isinstance(stop, Mapping):
            for metric, value in stop.items():
                if not hasattr(value, "__float__"):
                    raise ValueError(f"stop[{metric!r}] must be a number. Join nested keys by /.")
                self.bound(metric, value)
        elif callable(stop) and not hasattr(stop, "stop_all"):
            self.function = stop
        else:
            raise ValueError(f"stop must be a dict, a function or a tune.Stopper: {stop!r}.")


def seconds(time: Any) -> Any:
    return time.total_seconds() if hasattr(time, "total_seconds") else time
