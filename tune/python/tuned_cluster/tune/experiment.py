"""A trial as the script sees it."""

from __future__ import annotations

import math
import os
import re
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from tuned_cluster import _launch
from tuned_cluster._driver.template import CHANGES
from tuned_cluster.tune._checkpoint import Checkpoint
from tuned_cluster.tune.error import TuneError
from tuned_cluster.tune.utils import flatten_dict

if TYPE_CHECKING:
    from tuned_cluster._driver.search import Search


class Trial:
    PENDING, RUNNING, PAUSED = "PENDING", "RUNNING", "PAUSED"
    TERMINATED, ERROR = "TERMINATED", "ERROR"

    def __init__(self, search: Search, folder: Path, number: int, params: dict[str, Any]) -> None:
        self.number = number  # Its id in tuned's own output.
        self.trial_id = _launch.trial_name(number)
        self.trainable_name = search.settings.trainable_name
        self.config = search.space.config_of(params)
        self.path = self.local_path = self.logdir = f"{folder}/trials/{number:06d}"
        self.status = Trial.RUNNING
        self.last_result: dict[str, Any] = {"trial_id": self.trial_id, "config": self.config}
        self.error: BaseException | None = None
        self.cloned_from: Trial | None = None
        self.ranked = True  # False: it ran before a change of code or data that altered results.
        self._params = params
        self._keeping = search.checkpoints
        self._rows: list[dict[str, Any]] = []
        self._checkpoint_names: dict[int, str] = {}
        self._hostname = ""

    def __repr__(self) -> str:
        return f"{self.trainable_name}_{self.trial_id}"

    def read(self, stored: Mapping[str, Any]) -> None:
        """Takes its entry in `tuned results --json`, and reads its folder."""
        state, self._hostname = stored["state"], stored["node"]
        self.ranked = stored["ranked"]
        if state == "failed" and "ended at the experiment's time_budget" not in stored["error"]:
            self.status = Trial.ERROR
            self.error = _launch.read_exception(Path(self.path)) or TuneError(stored["error"])
        else:
            is_unfinished = state in ("pending", "running", "paused")
            self.status = state.upper() if is_unfinished else Trial.TERMINATED
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        matches = (re.fullmatch(r"checkpoint_(\d+)", name) for name in names)
        self._checkpoint_names = {int(match[1]): match[0] for match in matches if match}
        self._rows = _launch.read_reports(Path(self.path)) if "result.json" in names else []
        if self._rows:
            if self.status == Trial.TERMINATED:
                self._rows[-1]["done"] = True
            self.last_result = self.result_of(self._rows[-1], (self._rows[-2:-1] or [{}])[0])

    def result_of(self, row: Mapping[str, Any], previous: Mapping[str, Any]) -> dict[str, Any]:
        """A row of result.json, with the members that Ray adds."""
        result = {
            **row,
            "checkpoint_dir_name": self._checkpoint_names.get(row["training_iteration"]),
            "done": bool(row.get("done")),
            "trial_id": self.trial_id,
            "date": time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(row["timestamp"])),
            "time_this_iter_s": row["time_total_s"] - previous.get("time_total_s", 0),
            "hostname": self._hostname,
            "config": self.config,
        }
        result.pop(_launch.NO_METRIC, None)
        return result

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """One for each iteration. A clone's begin with its ancestors', under their own configs."""
        results: list[dict[str, Any]] = []
        trial: Trial | None = self
        end = math.inf
        while trial is not None:
            rows = [row for row in trial._rows if row["training_iteration"] <= end]
            own = [trial.result_of(row, rows[at - 1] if at else {}) for at, row in enumerate(rows)]
            inherits = bool(rows) and trial._inherits()
            results[:0] = own[1:] if inherits else own
            end = rows[0]["training_iteration"] if inherits else 0
            trial = trial.cloned_from if inherits else None
        return results

    def has_only_inherited(self) -> bool:
        """Whether it is a clone that has neither reported nor failed."""
        if self.cloned_from is None or self.error is not None:
            return False
        return not self._rows or (len(self._rows) == 1 and self._inherits())

    def _inherits(self) -> bool:
        """Whether its first row is its source's, as it is unless that had no checkpoint."""
        first = self._rows[0]
        return self.cloned_from is not None and any(
            row["timestamp"] == first["timestamp"] for row in self.cloned_from._rows
        )

    @property
    def checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """Those that are kept, each with its result. The newest is last or, with a
        `checkpoint_score_attribute`, the best."""
        rows = {row["training_iteration"]: row for row in self.results}
        kept = [
            (Checkpoint(f"{self.path}/{name}"), rows[iteration])
            for iteration, name in sorted(self._checkpoint_names.items())
            if iteration in rows
        ]
        metric = self._keeping.checkpoint_score_attribute or ""
        if metric:
            kept.sort(key=lambda pair: merit(pair[1], metric, self._keeping.checkpoint_score_order))
        return kept

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The newest."""
        names = self._checkpoint_names
        return Checkpoint(f"{self.path}/{names[max(names)]}") if names else None

    @property
    def evaluated_params(self) -> dict[str, Any]:
        """The parts of the config that vary, by their paths."""
        flat = {str(name): value for name, value in flatten_dict(self.config).items()}
        names = (name for name in self._params if name != CHANGES)
        return {name: flat.get(name, self._params[name]) for name in names}

    @property
    def experiment_tag(self) -> str:
        values = ",".join(f"{name}={value}" for name, value in self.evaluated_params.items())
        return f"{self.number}_{values}"

    def is_finished(self) -> bool:
        return self.status in (Trial.TERMINATED, Trial.ERROR)


def lookup(result: Mapping[str, Any], metric: str) -> Any:
    """The value of a metric that may be nested, or None."""
    if metric in result:
        return result[metric]
    return flatten_dict(result).get(metric) if "/" in metric else None


def merit(result: Mapping[str, Any], metric: str, mode: str) -> float:
    """Higher is better. Lowest where the result has no finite value."""
    value = lookup(result, metric)
    if not isinstance(value, (int, float)) or not math.isfinite(value):
        return -math.inf
    return value if mode == "max" else -value
