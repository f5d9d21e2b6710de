"""Judges RunConfig's `stop` in the trial."""

from __future__ import annotations

import sys
import time
from typing import Any, Callable, Mapping, Union

from .trial import Trial

Stop = Union[Mapping[str, float], Callable[[str, "dict[str, Any]"], bool], None]


def _find(result: Mapping[str, Any], name: str) -> Any:
    """The value under a name such as "val/loss", or None."""
    if name in result:
        return result[name]
    for key, value in result.items():
        if isinstance(value, Mapping) and name.startswith(f"{key}/"):
            return _find(value, name[len(f"{key}/"):])
    return None


class StopRule:
    """For one attempt."""

    def __init__(self, stop: Stop, config: dict[str, Any], trial: Trial) -> None:
        self._stop = stop
        self._config = config
        self._restored_s = self._last_s = trial.seconds
        self._reports = 0

    def __call__(self, trial: Trial, metrics: Mapping[str, Any]) -> bool:
        now_s = trial.seconds
        self._reports += 1
        result = {
            "training_iteration": trial.iteration,
            "time_this_iter_s": now_s - self._last_s,
            "done": False,
            **metrics,
            "time_total_s": now_s,
            "time_since_restore": now_s - self._restored_s,
            "iterations_since_restore": self._reports,
            "timestamp": time.time(),
            "trial_id": trial.id,
            "config": self._config,
        }
        self._last_s = now_s
        if callable(self._stop):
            return bool(self._stop(trial.id, result))
        for name, bound in (self._stop or {}).items():
            value = _find(result, name)
            if value is not None and value >= bound:
                return True
            if value is None and self._reports == 1:
                print(f"tuned: `stop` names {name!r}, which this report lacks.", file=sys.stderr)
        return False
