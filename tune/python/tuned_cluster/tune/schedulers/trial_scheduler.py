"""What all schedulers share. Each names one that the `tuned` program runs."""

from __future__ import annotations

import math
from typing import Any

MAX_TICKS = 2**31 - 2


class TrialScheduler:
    """Its periods are amounts of the metric `time_attr`, which `tuned` counts in whole ticks."""

    kind = "none"  # Its name in a search file.
    time_attr = "training_iteration"
    metric: str | None = None
    mode: str | None = None
    max_t: float | None = None
    stop_last_trials = True

    def options(self) -> dict[str, Any]:
        """Those that a search file has for it."""
        return {}

    @property
    def tick(self) -> float:
        return 0.01 if self.time_attr == "time_total_s" else 1

    def ticks(self, period: float) -> int:
        return max(1, math.ceil(min(period / self.tick, MAX_TICKS) - 1e-9))


class FIFOScheduler(TrialScheduler):
    """Runs every trial to its end. This is the default."""


class AutoScheduler(TrialScheduler):
    """Stops a trial by its predicted final value. It has nothing to set."""

    kind = "auto"
