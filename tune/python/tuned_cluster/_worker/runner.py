"""Runs a function or a Trainable for one trial after another."""

from __future__ import annotations

import os
from types import GeneratorType
from typing import Any, Callable, Mapping, NamedTuple

from ..tune import _session
from ..tune._trainable import Trainable
from .channel import Channel
from .stop_rule import Stop, StopRule
from .trial import NO_METRIC, Saving, Trial

# Ray's name for a bare number that a function returns or yields.
_BARE_METRIC = "_metric"


class Job(NamedTuple):
    """All that gives a trial's result its meaning."""

    trainable: Any
    make_config: Callable[[dict[str, Any], int], dict[str, Any]]
    stop: Stop


def overrides(kind: type[Trainable], method: str) -> bool:
    return getattr(kind, method) is not getattr(Trainable, method)


class Runner:
    def __init__(self, channel: Channel, job: Job, settings: dict[str, Any]) -> None:
        self._channel = channel
        self._job = job
        self._settings = settings
        self._idle: Trainable | None = None  # For reset_config().

    def run(self, assignment: dict[str, Any]) -> bool:
        """False where the trial has failed."""
        trial = Trial(self._channel, assignment)
        trial.name = f"{self._settings['trainable_name']}_{trial.id}"
        trial.experiment_name = self._settings["experiment_name"]
        trial.resources = self._settings["resources"]
        _session.enter(trial)
        pid = os.getpid()
        try:
            self._run(trial, assignment["params"])
        except BaseException as error:
            if os.getpid() != pid:
                raise
            if not isinstance(error, SystemExit) or error.code not in (0, None):
                trial.fail(error)
        if os.getpid() != pid:  # The trainable has forked, and its copy has returned too.
            os._exit(0)
        if trial.metric == NO_METRIC and trial.iteration == 0:
            trial.should_stop = None
            trial.report({})
        trial.close()
        return not trial.has_failed

    def close(self) -> None:
        trial = _session.current()
        if self._idle is not None and trial is not None:
            trial.folder = os.getcwd()  # Its own has gone to storage.
            self._idle.stop()

    def _run(self, trial: Trial, params: dict[str, Any]) -> None:
        os.environ["PWD"] = _working_directory(trial)
        os.chdir(os.environ["PWD"])
        if trial.checkpoint is not None:
            from . import errors

            errors.discard(trial.folder)
        config = self._job.make_config(params, trial.number)
        if self._job.stop:
            trial.should_stop = StopRule(self._job.stop, config, trial)
        trainable = self._job.trainable
        if isinstance(trainable, type):
            self._run_class(trainable, config, trial)
        elif not trial.is_over:
            _run_function(trainable, config, trial)

    def _run_class(self, kind: type[Trainable], config: dict[str, Any], trial: Trial) -> None:
        trial.is_a_class = True
        instance, self._idle = self._idle, None
        would_inherit = self._settings["is_population"] and trial.checkpoint is None
        if instance is not None and (would_inherit or not instance.reset(config)):
            instance.stop()
            instance = None
        if instance is None:
            instance = kind(config=config)
        try:
            self._train(instance, trial)
            if self._settings["reuse_actors"] and overrides(kind, "reset_config"):
                self._idle = instance
        except BaseException as error:
            if not isinstance(error, SystemExit):
                trial.fail(error)  # First, so that an error in cleanup() does not hide it.
            raise
        finally:
            if self._idle is None:
                instance.stop()

    def _train(self, instance: Trainable, trial: Trial) -> None:
        if trial.checkpoint is not None and overrides(type(instance), "load_checkpoint"):
            instance._iteration = trial.iteration
            instance.restore(trial.checkpoint)
            trial.has_restored = True
        saving = None
        if overrides(type(instance), "save_checkpoint"):
            every, at_end = self._settings["checkpoint_every"], self._settings["checkpoint_at_end"]
            saving = Saving(instance._save_to, every, at_end)
        while not trial.is_over:
            result = instance._take_step()
            is_asked = saving is not None and bool(result.get("should_checkpoint"))
            trial.report(result, saving._replace(now=True) if saving and is_asked else saving)


def _working_directory(trial: Trial) -> str:
    """Ray's variable asks for the script's, which a node may lack."""
    scripts = os.environ.get("TUNE_ORIG_WORKING_DIR", "")
    stays = os.environ.get("RAY_CHDIR_TO_TRIAL_DIR") == "0" and os.path.isdir(scripts)
    return scripts if stays else trial.folder


def _run_function(function: Callable[..., Any], config: dict[str, Any], trial: Trial) -> None:
    output = function(config)
    if not isinstance(output, GeneratorType):
        if (metrics := _metrics_of(output, trial, True)) is not None:
            trial.report(metrics, is_last=True)
        return
    try:
        for each in output:
            metrics = _metrics_of(each, trial, False)
            if metrics is not None and not trial.report(metrics):
                return
    finally:
        output.close()


def _metrics_of(output: Any, trial: Trial, is_returned: bool) -> Mapping[str, Any] | None:
    if output is None or isinstance(output, Mapping):
        return output or None
    if not hasattr(output, "__float__") or getattr(output, "shape", ()) != ():
        raise ValueError(
            f"A trainable returns or yields a dict or a number, but got {output!r:.100}."
        )
    if is_returned and trial.iteration > 0:  # It may be a status, so it is not the metric.
        return {_BARE_METRIC: output} if output else None
    return {_BARE_METRIC: output, trial.metric: output}
