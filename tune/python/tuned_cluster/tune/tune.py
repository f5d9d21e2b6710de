"""tune.run(), the older way to run a search."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from tuned_cluster._driver import folders
from tuned_cluster.tune.analysis import ExperimentAnalysis
from tuned_cluster.tune.error import TuneError, refuse_given
from tuned_cluster.tune.experiment import Trial
from tuned_cluster.tune.tune_config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from tuned_cluster.tune.tuner import Tuner, find_trainable
from tuned_cluster.tune._wrappers import with_resources


def run(
    run_or_experiment: Any,
    *,
    config: Mapping[str, Any] | None = None,
    resources_per_trial: Any = None,
    max_failures: int = 0,
    fail_fast: bool | str = False,
    resume: bool | str | None = None,
    raise_on_failed_trial: bool = True,
    keep_checkpoints_num: int | None = None,
    checkpoint_score_attr: str | None = None,
    checkpoint_freq: int = 0,
    checkpoint_at_end: bool | None = None,
    **settings: Any,
) -> ExperimentAnalysis:
    """`settings` are those of TuneConfig and RunConfig."""
    trainable = find_trainable(run_or_experiment)
    if resources_per_trial:
        trainable = with_resources(trainable, resources_per_trial)
    tune_config, run_config = (_take(kind, settings) for kind in (TuneConfig, RunConfig))
    refuse_given("tune.run", **settings)
    run_config["failure_config"] = FailureConfig(max_failures, fail_fast)
    checkpoints = run_config.get("checkpoint_config") or _checkpoint_config(
        keep_checkpoints_num, checkpoint_score_attr or "", checkpoint_freq, checkpoint_at_end
    )
    if isinstance(checkpoints, Mapping):
        checkpoints = CheckpointConfig(**checkpoints)
    run_config["checkpoint_config"] = checkpoints
    running = RunConfig(**run_config)
    tuner = Tuner(
        trainable, param_space=config, tune_config=TuneConfig(**tune_config), run_config=running
    )
    if resume:
        words = {"TRUE"} if resume is True else set(resume.upper().split("+"))
        if words - {"TRUE", "AUTO", "ERRORED", "RESTART_ERRORED"}:
            raise NotImplementedError(f"tuned does not support resume={resume!r}.")
        path = folders.storage_of(running) / (running.name or "")
        if Tuner.can_restore(path) or "AUTO" not in words:
            tuner = Tuner.restore(
                path,
                trainable,
                resume_errored="ERRORED" in words,
                restart_errored="RESTART_ERRORED" in words,
                param_space=config,
            )
    results = tuner.fit()
    analysis = results._experiment_analysis
    if raise_on_failed_trial and results.errors:
        failed = [trial for trial in analysis.trials if trial.status == Trial.ERROR]
        raise TuneError("Trials did not complete", failed) from results.errors[0]
    return analysis


def _take(kind: Any, settings: dict[str, Any]) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(kind)]
    return {name: settings.pop(name) for name in names if name in settings}


def _checkpoint_config(
    count: int | None, score: str, frequency: int, at_end: bool | None
) -> CheckpointConfig:
    order = "min" if score.startswith("min-") else "max"
    return CheckpointConfig(count, score.removeprefix("min-") or None, order, frequency, at_end)
