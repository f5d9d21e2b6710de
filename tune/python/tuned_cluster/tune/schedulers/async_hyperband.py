"""Asynchronous successive halving."""

from __future__ import annotations

from typing import Any

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.schedulers.trial_scheduler import TrialScheduler


class AsyncHyperBandScheduler(TrialScheduler):
    kind = "asha"

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float = 100,
        grace_period: float = 1,
        reduction_factor: float = 4,
        brackets: int = 1,
        stop_last_trials: bool = True,
    ) -> None:
        refuse_given("ASHAScheduler", brackets=brackets != 1)
        if not 0 < grace_period <= max_t:
            raise ValueError(f"grace_period must be above 0 and at most max_t, which is {max_t}.")
        self.time_attr, self.metric, self.mode, self.max_t = time_attr, metric, mode, max_t
        self.grace_period, self.reduction_factor = grace_period, reduction_factor
        self.stop_last_trials = stop_last_trials

    def options(self) -> dict[str, Any]:
        return {
            "min_iterations": self.ticks(self.grace_period),
            "reduction_factor": self.reduction_factor,
        }


ASHAScheduler = AsyncHyperBandScheduler
