"""What a function calls during its trial, be it a Tuner's or a script's under `tuned run`."""

from __future__ import annotations

import json
import os
import sys
import warnings
from _thread import get_ident
from typing import Any, Mapping

from .._worker.channel import Channel
from .._worker.ending import exit_quickly
from .._worker.trial import Saving, Trial
from .._worker.values import encode_metrics
from ._checkpoint import Checkpoint

# In the trial's folder. Nothing in .tuned-checkpoint is collected.
_LATEST_NAME = ".latest"
_LATEST = os.path.join(".tuned-checkpoint", _LATEST_NAME)

_trial: Trial | None = None
_thread = 0  # The one that runs the trainable.
_has_asked_for_checkpoint = False


def enter(trial: Trial) -> None:
    global _trial, _thread, _has_asked_for_checkpoint
    _trial, _thread, _has_asked_for_checkpoint = trial, get_ident(), False


def current() -> Trial | None:
    return _trial


def report(metrics: Mapping[str, Any], *, checkpoint: Checkpoint | None = None) -> None:
    """Ends one iteration. Where the trial is to stop or pause, this raises SystemExit.

    The checkpoint's folder may be removed once this returns. Outside a trial, this prints the
    metrics as a line of JSON.
    """
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        raise TypeError("`checkpoint` is a Checkpoint, as from Checkpoint.from_directory(folder).")
    trial = _trial
    if trial is None:
        return _print_report(metrics, checkpoint)
    if trial.is_a_class:
        return warnings.warn("A Trainable reports by returning from step().", stacklevel=2)
    if trial.report(metrics, None if checkpoint is None else _saving(checkpoint)):
        if checkpoint is not None and _has_asked_for_checkpoint:
            _keep_for_get_checkpoint(checkpoint, trial)
        return
    if trial.refused_reports > 0 and get_ident() == _thread:  # It has caught the SystemExit.
        exit_quickly()
    raise SystemExit(0)


def _print_report(metrics: Mapping[str, Any], checkpoint: Checkpoint | None) -> None:
    if checkpoint is not None and "TUNED_PROTOCOL_FD" in os.environ:
        warnings.warn(
            "This checkpoint is not stored: the program that started this script has closed "
            f"descriptor {os.environ['TUNED_PROTOCOL_FD']}. Start the script directly.",
            stacklevel=3,
        )
    if sys.stdout is not None:
        print(json.dumps(encode_metrics(metrics)), flush=True)


def _copy(source: str, target: str, **options: Any) -> None:
    import shutil

    shutil.copytree(
        source, target, ignore=lambda *_: [_LATEST_NAME], dirs_exist_ok=True, **options
    )


def _saving(checkpoint: Checkpoint) -> Saving:
    if not os.path.isdir(checkpoint.path):
        raise FileNotFoundError(f"The checkpoint's folder {checkpoint.path} does not exist.")
    return Saving(lambda folder: _copy(checkpoint.path, folder))


def _keep_for_get_checkpoint(checkpoint: Checkpoint, trial: Trial) -> None:
    """tuned takes its copy away, and the function may remove its own."""
    import shutil

    def link(source: str, target: str) -> None:
        try:
            os.link(os.path.realpath(source), target)
        except OSError:
            shutil.copy2(source, target)

    latest = os.path.join(trial.folder, _LATEST)
    if checkpoint.path != latest:
        shutil.rmtree(latest, ignore_errors=True)
        _copy(checkpoint.path, latest, copy_function=link)
    trial.checkpoint = latest


def get_checkpoint() -> Checkpoint | None:
    """The latest checkpoint: the one to resume from, after a pause, a failure or a cloning."""
    global _has_asked_for_checkpoint
    if _trial is None:
        return None
    _has_asked_for_checkpoint = _trial.has_restored = True
    return None if _trial.checkpoint is None else Checkpoint(_trial.checkpoint)


class TuneContext:
    """Tells of the trial that is running. Outside one, each method returns None."""

    def get_trial_id(self) -> str | None:
        return _trial.id if _trial else None

    def get_trial_name(self) -> str | None:
        return _trial.name if _trial else None

    def get_trial_dir(self) -> str | None:
        """The trial's working directory, whose files go to storage."""
        return _trial.folder if _trial else None

    def get_experiment_name(self) -> str | None:
        return _trial.experiment_name if _trial else None

    def get_trial_resources(self) -> TrialResources | None:
        return TrialResources(_trial.resources or {"CPU": 1.0}) if _trial else None


class TrialResources:
    def __init__(self, amounts: Mapping[str, float]) -> None:
        self.required_resources = dict(amounts)
        self.head_cpus = amounts.get("CPU", 0.0)
        self.bundles = [dict(amounts)]


def get_context() -> TuneContext:
    return TuneContext()


# At the import, so that tuned reads nothing that the script prints before its first report.
if (_channel := Channel.claim()) is not None:
    enter(Trial(_channel, _channel.ask_for_trial("hello")))
