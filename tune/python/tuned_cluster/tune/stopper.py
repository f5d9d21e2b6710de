"""Stoppers, which end a trial or the whole search. They run in the script, and see all trials."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, Callable, Sequence

if TYPE_CHECKING:
    from datetime import timedelta


class Stopper:
    """Both methods are asked at each report, while its trial waits."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Whether that trial ends."""
        return False

    def stop_all(self) -> bool:
        """Whether the search ends."""
        return False


class NoopStopper(Stopper):
    pass


class CombinedStopper(Stopper):
    def __init__(self, *stoppers: Stopper) -> None:
        self.stoppers = stoppers

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return any(stopper(trial_id, result) for stopper in self.stoppers)

    def stop_all(self) -> bool:
        return any(stopper.stop_all() for stopper in self.stoppers)


class FunctionStopper(Stopper):
    def __init__(self, function: Callable[[str, dict[str, Any]], bool]) -> None:
        self.function = function

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self.function(trial_id, result)


class MaximumIterationStopper(Stopper):
    def __init__(self, max_iter: int) -> None:
        self.max_iter = max_iter

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return bool(result["training_iteration"] >= self.max_iter)


class TimeoutStopper(Stopper):
    """The same as `time_budget_s`, which tuned keeps itself."""

    def __init__(self, timeout: float | timedelta) -> None:
        self.timeout = timeout


class TrialPlateauStopper(Stopper):
    """Ends a trial whose last `num_results` values have a standard deviation below `std`."""

    def __init__(
        self,
        metric: str,
        std: float = 0.01,
        num_results: int = 4,
        grace_period: int = 4,
        metric_threshold: float | None = None,
        mode: str | None = None,
    ) -> None:
        if metric_threshold is not None and mode not in ("min", "max"):
            raise ValueError('metric_threshold needs a mode, "min" or "max".')
        self.metric, self.std, self.num_results = metric, std, num_results
        self.grace_period, self.metric_threshold, self.mode = grace_period, metric_threshold, mode
        self._values: dict[str, list[float]] = defaultdict(list)

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        values = self._values[trial_id]
        values.append(result.get(self.metric, math.nan))
        if len(values) < max(self.grace_period, self.num_results):
            return False
        if self.metric_threshold is not None:
            excess = values[-1] - self.metric_threshold
            if excess > 0 if self.mode == "min" else excess < 0:
                return False
        return _deviation(values[-self.num_results:]) < self.std


class ExperimentPlateauStopper(Stopper):
    """Ends the search once its `top` best values have had at most the standard deviation `std`
    for `patience` reports."""

    def __init__(
        self, metric: str, std: float = 0.001, top: int = 10, mode: str = "min", patience: int = 0
    ) -> None:
        if mode not in ("min", "max") or top < 2 or patience < 0 or not std > 0:
            raise ValueError('It needs a mode of "min" or "max", top > 1, patience >= 0, std > 0.')
        self.metric, self.std, self.top, self.mode = metric, std, top, mode
        self.patience = patience
        self._best: list[float] = []
        self._flat_reports = 0

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        if math.isfinite(value := result.get(self.metric, math.nan)):
            self._best = sorted([*self._best, value], reverse=self.mode == "max")[:self.top]
        self._flat_reports = self._flat_reports + 1 if self.has_plateaued() else 0
        return self.stop_all()

    def has_plateaued(self) -> bool:
        return len(self._best) == self.top and _deviation(self._best) <= self.std

    def stop_all(self) -> bool:
        return self.has_plateaued() and self._flat_reports >= self.patience


def _deviation(values: Sequence[float]) -> float:
    mean = sum(values) / len(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values))
