"""Callbacks, which follow a search from the script."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuned_cluster.tune.experiment import Trial


class Callback:
    """Trials wait while a method runs. `iteration` counts the search's events."""

    def setup(self, **info: Any) -> None:
        """Before the first trial. `info` has `stop` and `num_samples`."""

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """Once for each trial, which may still have to wait for resources."""

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        """At each report."""

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """The trial has completed or been stopped, and its files are in storage."""

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """The trial has failed for good, and its files are in storage."""

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        """With the trials of the results."""


def check_callback(callback: Callback) -> None:
    """Refuses one that has a hook which would never be called."""
    if not isinstance(callback, Callback):
        raise TypeError(f"callbacks has {callback!r}, which is no tune.Callback.")
    for hook in (
        "on_step_begin",
        "on_step_end",
        "on_trial_save",
        "on_trial_restore",
        "on_trial_recover",
        "on_checkpoint",
        "log_trial_save",
        "log_trial_restore",
    ):
        if hasattr(callback, hook):
            raise NotImplementedError(f"tuned never calls {type(callback).__name__}.{hook}.")
