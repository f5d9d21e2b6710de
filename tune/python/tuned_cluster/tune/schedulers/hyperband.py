"""Brackets of successive halving."""

from __future__ import annotations

from typing import Any

from tuned_cluster.tune.schedulers.trial_scheduler import TrialScheduler


class HyperBandScheduler(TrialScheduler):
    kind = "hyperband"

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float = 81,
        reduction_factor: float = 3,
        stop_last_trials: bool = True,
    ) -> None:
        if not max_t > 0:
            raise ValueError(f"max_t must be above 0, but is {max_t}.")
        self.time_attr, self.metric, self.mode, self.max_t = time_attr, metric, mode, max_t
        self.reduction_factor, self.stop_last_trials = reduction_factor, stop_last_trials

    def options(self) -> dict[str, Any]:
        first_rung = self.ticks(min(1, self.max_t or 1))
        return {"min_iterations": first_rung, "reduction_factor": self.reduction_factor}
