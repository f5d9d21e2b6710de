"""The results of a search, as tune.run() returns them."""

from __future__ import annotations

import math
import os
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Sequence

from tuned_cluster._driver import folders
from tuned_cluster._driver.search import Search
from tuned_cluster.tune.experiment import Trial, lookup, merit
from tuned_cluster.tune.tune_config import check_mode
from tuned_cluster.tune.utils import flatten_dict

if TYPE_CHECKING:
    from tuned_cluster.tune._checkpoint import Checkpoint

_AVERAGED = {"last": 1, "last-5-avg": 5, "last-10-avg": 10, "avg": 0, "all": 0}


class ExperimentAnalysis:
    def __init__(
        self,
        experiment_checkpoint_path: str | os.PathLike[str],
        *,
        default_metric: str | None = None,
        default_mode: str | None = None,
        _stored: tuple[Search, Mapping[str, Any]] | None = None,
    ) -> None:
        folder = Path(experiment_checkpoint_path)
        if _stored is None:
            from tuned_cluster._driver.process import read_results

            folder = folders.newest(folder)
            _stored = Search(folders.load(folder)), read_results(folder)
        search, stored = _stored
        self.experiment_path = str(folder)
        self.default_metric = default_metric or search.metric
        self.default_mode = default_mode or search.mode
        self._ranked_by = next(iter(search.objectives.items()), None)
        self.all_trials: list[Trial] = []  # By their numbers, with those that PBT has replaced.
        for entry in stored["trials"]:
            trial = Trial(search, folder, entry["id"], entry["params"])
            trial.read(entry)
            if entry["cloned_from"] is not None:
                trial.cloned_from = self.all_trials[entry["cloned_from"]]
            self.all_trials.append(trial)
        best = stored["best"]
        self._best: Trial | None = self.all_trials[best["id"]] if best else None
        front = stored.get("pareto_front", [best] if best else [])
        self.pareto_front = [self.all_trials[entry["id"]] for entry in front if self._ranked_by]
        self.confirmation: dict[str, Any] | None = stored["confirmation"]
        shown = self._without_repeats(stored["trials"])
        shown = self._population(shown) if search.pbt else shown
        numbers: list[int] = [entry["id"] for entry in shown if _has_begun(entry)]
        self.trials = [self.all_trials[number] for number in numbers]

    def _without_repeats(self, entries: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """After a change, tuned runs the best trial again. One of its runs stands for all."""

        def standing(entry: Mapping[str, Any]) -> tuple[bool, ...]:
            is_best = self._ranked_by is not None and self.all_trials[entry["id"]] is self._best
            return _has_begun(entry), is_best, entry["ranked"]

        runs: dict[int, list[Mapping[str, Any]]] = {}
        for entry in entries:
            first = entry
            while first["rerun_of"] is not None:
                first = entries[first["rerun_of"]]
            runs.setdefault(first["id"], []).append(entry)
        return [max(each, key=standing) for each in runs.values()]

    def _population(self, entries: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """Without one trial for each clone. Those that were replaced are the first to be cut
        short, and at one selection the worst. A clone that has not trained replaces nobody."""

        def standing(entry: Mapping[str, Any]) -> tuple[Any, ...]:
            trial = self.all_trials[entry["id"]]
            value = merit(trial.last_result, *self._ranked_by) if self._ranked_by else 0
            iteration = trial.last_result.get("training_iteration", 0)
            has_trained = not trial.has_only_inherited()
            return has_trained, not entry["cut_short"], trial is self._best, iteration, value

        clones = sum(entry["cloned_from"] is not None for entry in entries)
        return sorted(sorted(entries, key=standing)[clones:], key=itemgetter("id"))

    def get_best_trial(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Trial | None:
        """By the search's own metric and mode, it is the one that tuned names. Never one that has
        failed or is not ranked, unless there is no other."""
        if len(self.trials) == 1:
            return self.trials[0]
        metric, mode = self._goal(metric, mode)
        if scope not in _AVERAGED:
            raise ValueError(f"scope must be one of {', '.join(_AVERAGED)}, but is {scope!r}.")
        if (metric, mode) == self._ranked_by and scope == "last" and filter_nan_and_inf:
            return self._best
        scored = []
        for trial in self.trials:
            score = _score(trial, metric, mode, scope) if trial.ranked and not trial.error else None
            if isinstance(score, (int, float)) and (math.isfinite(score) or not filter_nan_and_inf):
                scored.append((trial, score))
        best: Trial | None = best_by(scored, mode, scored[0][0] if scored else None)
        return best

    def get_best_config(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> dict[str, Any] | None:
        trial = self.get_best_trial(metric, mode, scope)
        return trial.config if trial else None

    def get_best_checkpoint(
        self, trial: Trial, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        metric, mode = self._goal(metric or self.default_metric or "training_iteration", mode)
        scored = ((checkpoint, lookup(result, metric)) for checkpoint, result in trial.checkpoints)
        best: Checkpoint | None = best_by(scored, mode)
        return best

    def get_last_checkpoint(
        self, trial: Trial | None = None, metric: str = "training_iteration", mode: str = "max"
    ) -> Checkpoint | None:
        trial = trial or self.get_best_trial(metric, mode)
        return trial.checkpoint if trial else None

    def get_all_configs(self, prefix: bool = False) -> dict[str, dict[str, Any]]:
        return {
            trial.trial_id: flatten_dict({"config": trial.config}) if prefix else trial.config
            for trial in self.trials
        }

    def dataframe(self, metric: str | None = None, mode: str | None = None) -> Any:
        """A row for each trial: its last result or, with both arguments, its best."""
        check_mode(mode)
        if mode and not metric:
            raise ValueError("A `mode` needs a `metric`.")
        rows = []
        has_unranked = not all(trial.ranked for trial in self.trials)
        for trial in self.trials:
            result = trial.last_result
            if metric and mode:
                scored = ((each, lookup(each, metric)) for each in trial.results)
                result = best_by(scored, mode, result)
            if "training_iteration" in result:
                mark: dict[str, Any] = {"trial_ranked": trial.ranked} if has_unranked else {}
                rows.append({**result, "logdir": trial.trial_id, **mark})
        return table_of(rows)

    @property
    def best_trial(self) -> Trial:
        trial = self.get_best_trial()
        if trial is None:
            raise ValueError(f"No trial has ended with a finite {self.default_metric!r}.")
        return trial

    @property
    def best_config(self) -> dict[str, Any]:
        return self.best_trial.config

    @property
    def best_result(self) -> dict[str, Any]:
        return self.best_trial.last_result

    @property
    def best_path(self) -> str:
        return self.best_trial.path

    best_logdir = best_path

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        return self.get_best_checkpoint(self.best_trial)

    @property
    def best_dataframe(self) -> Any:
        return table_of(self.best_trial.results)

    @property
    def best_result_df(self) -> Any:
        return table_of([self.best_result]).set_index("trial_id")

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        return {trial.trial_id: trial.last_result for trial in self.trials}

    @property
    def results_df(self) -> Any:
        return table_of(self.results.values()).set_index("trial_id")

    @property
    def trial_dataframes(self) -> dict[str, Any]:
        return {trial.trial_id: table_of(trial.results) for trial in self.trials}

    def _goal(self, metric: str | None, mode: str | None) -> tuple[str, str]:
        metric, mode = metric or self.default_metric, mode or self.default_mode
        check_mode(mode)
        if not metric or not mode:
            missing = "mode" if metric else "metric"
            raise ValueError(f"No `{missing}` is known. Pass it here, or give it to TuneConfig.")
        return metric, mode


def table_of(results: Iterable[Mapping[str, Any]]) -> Any:
    import pandas

    return pandas.DataFrame([flatten_dict(result) for result in results])


def best_by(scored: Iterable[tuple[Any, Any]], mode: str, default: Any = None) -> Any:
    """The first item with the best score that is neither None nor NaN."""
    pairs = [pair for pair in scored if pair[1] is not None and pair[1] == pair[1]]
    return (max if mode == "max" else min)(pairs, key=itemgetter(1))[0] if pairs else default


def _has_begun(entry: Mapping[str, Any]) -> bool:
    return bool(entry["attempts"] or entry["error"])


def _score(trial: Trial, metric: str, mode: str, scope: str) -> Any:
    if scope == "last" and (last := lookup(trial.last_result, metric)) is not None:
        return last
    values = [lookup(result, metric) for result in trial.results]
    values = [value for value in values if isinstance(value, (int, float))][-_AVERAGED[scope]:]
    if not values:
        return None
    if scope == "all":
        return best_by(zip(values, values), mode, math.nan)
    return sum(values) / len(values)
