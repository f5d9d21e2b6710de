"""The results of a search, as Tuner.fit() returns them."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, overload

from tuned_cluster._driver import folders
from tuned_cluster.tune.analysis import ExperimentAnalysis, best_by, table_of
from tuned_cluster.tune.experiment import Trial, lookup
from tuned_cluster.tune.tune_config import check_mode

if TYPE_CHECKING:
    from tuned_cluster.tune._checkpoint import Checkpoint

_UNSHOWN = {"checkpoint_dir_name", "config", "date", "done", "hostname", "time_this_iter_s"}
_UNSHOWN |= {"time_total_s", "timestamp", "training_iteration", "trial_id"}


class Result:
    """One trial. `metrics` is its last report, and `checkpoint` its newest."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.config, self.metrics = trial.config, trial.last_result
        self.path, self.error = trial.path, trial.error
        self.checkpoint = trial.checkpoint
        self.filesystem = None  # As in a Checkpoint: the path is local.
        self.ranked = trial.ranked  # tuned's own.

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Result:
        folder = folders.local_path(path, "path")
        analysis = ExperimentAnalysis(f"{folder.parents[1]}.fit1")  # And not a later fit().
        return cls(analysis.all_trials[int(folder.name)])

    def __repr__(self) -> str:
        metrics = {name: value for name, value in self.metrics.items() if name not in _UNSHOWN}
        error = f"error={type(self.error).__name__!r}, " if self.error else ""
        return f"Result({error}{metrics=}, path={self.path!r}, checkpoint={self.checkpoint!r})"

    @cached_property
    def metrics_dataframe(self) -> Any:
        return table_of(self._trial.results)

    @cached_property
    def best_checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """All that are kept, each with its metrics. The newest or the best is last."""
        return self._trial.checkpoints

    def get_best_checkpoint(self, metric: str, mode: str) -> Checkpoint:
        check_mode(mode)
        scored = ((each, lookup(metrics, metric)) for each, metrics in self.best_checkpoints)
        best: Checkpoint | None = best_by(scored, mode)
        if best is None:
            raise RuntimeError(f"{self.path} has no checkpoint with the metric {metric!r}.")
        return best


class ResultGrid:
    def __init__(self, experiment_analysis: ExperimentAnalysis) -> None:
        self._experiment_analysis = analysis = experiment_analysis
        self._results = {trial: Result(trial) for trial in analysis.trials}
        self._in_order = list(self._results.values())
        self.experiment_path = analysis.experiment_path
        self.filesystem = None
        # The rest is tuned's own.
        self.report_path = str(Path(analysis.experiment_path, "report.html"))
        self.pareto_front = [self._result_of(trial) for trial in analysis.pareto_front]
        self.confirmation = analysis.confirmation

    def __len__(self) -> int:
        return len(self._in_order)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._in_order)

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...

    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self._in_order[index]

    def __repr__(self) -> str:
        return "ResultGrid<[\n" + "".join(f"  {result!r}\n" for result in self) + "]>"

    @property
    def errors(self) -> list[BaseException]:
        return [result.error for result in self if result.error is not None]

    @property
    def num_errors(self) -> int:
        return len(self.errors)

    @property
    def num_terminated(self) -> int:
        return sum(trial.status == Trial.TERMINATED for trial in self._results)

    def get_best_result(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Result:
        analysis = self._experiment_analysis
        trial = analysis.get_best_trial(metric, mode, scope, filter_nan_and_inf)
        if trial is None:
            raise RuntimeError(
                f"No best trial found for the metric {metric or analysis.default_metric!r}: each "
                "has failed, lacks a finite value, or breaks a constraint."
            ) from next(iter(self.errors), None)
        return self._result_of(trial)

    def get_dataframe(
        self, filter_metric: str | None = None, filter_mode: str | None = None
    ) -> Any:
        """A row for each trial: its last result or, with both arguments, its best."""
        return self._experiment_analysis.dataframe(filter_metric, filter_mode)

    def _result_of(self, trial: Trial) -> Result:
        return self._results.get(trial) or Result(trial)
