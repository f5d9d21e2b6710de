"""Stops a trial that is worse than the median of the others."""

from __future__ import annotations

from typing import Any

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.schedulers.trial_scheduler import TrialScheduler


class MedianStoppingRule(TrialScheduler):
    kind = "median_rule"

    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        grace_period: float = 60.0,
        min_samples_required: int = 3,
        min_time_slice: float = 0,
        hard_stop: bool = True,
    ) -> None:
        refuse_given(
            "MedianStoppingRule", min_time_slice=min_time_slice != 0, hard_stop=not hard_stop
        )
        self.time_attr, self.metric, self.mode = time_attr, metric, mode
        self.grace_period, self.min_samples_required = grace_period, min_samples_required

    def options(self) -> dict[str, Any]:
        return {
            "min_iterations": self.ticks(self.grace_period),
            "min_trials": max(self.min_samples_required, 1),
        }
