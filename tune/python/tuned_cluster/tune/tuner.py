"""Tuner, which runs a search."""

from __future__ import annotations

import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any, Mapping

from tuned_cluster._driver import folders
from tuned_cluster._driver.search import Search, Settings
from tuned_cluster.tune._wrappers import name_of
from tuned_cluster.tune.analysis import ExperimentAnalysis
from tuned_cluster.tune.error import TuneError, refuse_given
from tuned_cluster.tune.experiment import lookup
from tuned_cluster.tune.result import TIME_TOTAL_S, TRAINING_ITERATION
from tuned_cluster.tune.result_grid import ResultGrid
from tuned_cluster.tune.tune_config import RunConfig, TuneConfig

_UNREPORTED = (TRAINING_ITERATION, TIME_TOTAL_S, "time_since_restore", "iterations_since_restore")
_registered: dict[str, Any] = {}


def register_trainable(name: str, trainable: Any) -> None:
    _registered[name] = trainable


def find_trainable(trainable: Any) -> Any:
    found = _registered.get(trainable) if isinstance(trainable, str) else trainable
    if not callable(found):
        raise TuneError(f"A trainable is a function or a tune.Trainable, not {trainable!r}.")
    return found


class Tuner:
    def __init__(
        self,
        trainable: Any,
        *,
        param_space: Mapping[str, Any] | None = None,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
    ) -> None:
        self._trainable = trainable = find_trainable(trainable)
        if not isinstance(param_space or {}, Mapping):
            raise ValueError(f"param_space must be a dict, but is {param_space!r}.")
        self._settings = Settings(
            dict(param_space or {}),
            tune_config or TuneConfig(),
            run_config or RunConfig(),
            trainable_name=name_of(trainable),
        )
        self._restored: Path | None = None
        self._resume_unfinished = True
        self._retry_failed = self._restart_failed = False
        self._results: ResultGrid | None = None

    @classmethod
    def can_restore(cls, path: str | os.PathLike[str], storage_filesystem: Any = None) -> bool:
        refuse_given("Tuner.can_restore", storage_filesystem=storage_filesystem)
        return folders.has_search(folders.newest(path))

    @classmethod
    def restore(
        cls,
        path: str | os.PathLike[str],
        trainable: Any,
        resume_unfinished: bool = True,
        resume_errored: bool = False,
        restart_errored: bool = False,
        param_space: Mapping[str, Any] | None = None,
        storage_filesystem: Any = None,
    ) -> Tuner:
        """The last search under that name, whose fit() goes on with its own settings."""
        refuse_given("Tuner.restore", storage_filesystem=storage_filesystem)
        tuner = cls(trainable)
        tuner._restored = folders.newest(path)
        tuner._settings = folders.load(tuner._restored)
        tuner._resume_unfinished = resume_unfinished
        tuner._retry_failed = resume_errored or restart_errored
        tuner._restart_failed = restart_errored and not resume_errored
        if param_space is not None:
            tuner._take_objects_from(dict(param_space))
        return tuner

    def fit(self) -> ResultGrid:
        """Runs the search. A trial's failure is in its Result, and is not raised.

        After Ctrl-C it raises KeyboardInterrupt, and get_results() has the trials so far.
        """
        from tuned_cluster._driver import process, running

        search = Search(self._settings)
        if self._restored and not self._resume_unfinished:
            earlier = self.get_results()
            unfinished = len(earlier) - earlier.num_terminated - earlier.num_errors
            refuse_given("Tuner.restore", resume_unfinished=unfinished > 0)
        folder = self._restored or self._new_folder()
        interruption = None
        try:
            stored = running.run(
                search, self._trainable, folder, self._retry_failed, self._restart_failed
            )
        except process.Interrupted as signal:
            interruption = signal
        finally:
            folders.release(folder)
        if interruption is not None:
            try:
                stored = process.read_results(folder)
                self._results = ResultGrid(ExperimentAnalysis(folder, _stored=(search, stored)))
            finally:
                interruption.pass_on()
            return self.get_results()
        return self._conclude(search, ExperimentAnalysis(folder, _stored=(search, stored)))

    def get_results(self) -> ResultGrid:
        """Those of the last fit() or, after restore(), those that are stored."""
        if self._results is None:
            if self._restored is None:
                raise RuntimeError("There are no results before fit(), or Tuner.restore().")
            from tuned_cluster._driver.process import read_results

            stored = Search(self._settings), read_results(self._restored)
            self._results = ResultGrid(ExperimentAnalysis(self._restored, _stored=stored))
        return self._results

    def _conclude(self, search: Search, analysis: ExperimentAnalysis) -> ResultGrid:
        self._results = ResultGrid(analysis)
        named = dict.fromkeys(search.stops.bounds, "the metric in `stop`")
        named[search.scheduler.time_attr] = "the scheduler's time_attr"
        for name, role in named.items():
            results = (result for trial in analysis.trials for result in trial.results)
            if name not in _UNREPORTED and all(lookup(each, name) is None for each in results):
                warnings.warn(f"No trial reported {role}, {name!r}.", stacklevel=3)
        for callback in search.callbacks:
            callback.on_experiment_end(trials=analysis.trials)
        if isinstance(search.failures.fail_fast, str) and self._results.errors:
            raise self._results.errors[0]
        if self._results.errors and self._settings.run_config.verbose == 0:
            first = self._results.errors[0]
            print(f"tuned: {self._results.num_errors} failed, as by {first!r}", file=sys.stderr)
        return self._results

    def _new_folder(self) -> Path:
        settings, config = self._settings, self._settings.run_config
        now = time.strftime("%Y-%m-%d_%H-%M-%S")
        name = config.name or f"{settings.trainable_name.strip('<>')}_{now}"
        folder = folders.claim(folders.storage_of(config) / name, bool(config.name))
        settings.name = config.name or folder.name
        if config.name and folder.name != Path(name).name and config.verbose != 0:
            print(f"tuned: note: {name} is in use, so this is {folder.name}.", file=sys.stderr)
        return folder

    def _take_objects_from(self, param_space: dict[str, Any]) -> None:
        """The script's own classes and functions, in place of the copies from the last run."""
        stored = self._settings.param_space
        if param_space.keys() != stored.keys():
            raise ValueError(f"param_space must have the keys that it had: {list(stored)}.")
        outline = Search(self._settings).space.outline()
        self._settings.param_space = param_space
        if Search(self._settings).space.outline() != outline:
            warnings.warn("param_space has changed. The search keeps its own.", stacklevel=3)
            self._settings.param_space = stored
