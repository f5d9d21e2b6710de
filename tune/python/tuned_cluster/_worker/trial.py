"""One attempt of a trial, as its process sees it."""

from __future__ import annotations

import os
import sys
import time
from _thread import RLock  # type: ignore[attr-defined]
from typing import Any, Callable, Mapping, NamedTuple

from .channel import Channel
from .values import encode_metrics, total_of

# The metric of a search that names none. It is the sum of each report's numbers, so that tuned can
# tell whether a change of code or data has altered the results.
NO_METRIC = "tuned_no_metric"
# An order to stop is heard only in an answer, so a report waits for one at least this often.
_LONGEST_SKIP_S = 0.01


def trial_name(trial: int) -> str:
    """A trial's id as its trainable sees it."""
    return f"{trial:05d}"


class Saving(NamedTuple):
    save: Callable[[str], None]  # Writes a checkpoint into that folder.
    every: int = 1  # Iterations, or 0 for only where tuned asks.
    at_end: bool = True
    now: bool = False


class Trial:
    def __init__(self, channel: Channel, assignment: dict[str, Any]) -> None:
        self.number: int = assignment["trial"]
        self.id = trial_name(self.number)
        self.folder: str = assignment["folder"]
        self.metric: str = assignment["metric"]
        self.iteration: int = assignment["iteration"]
        self.checkpoint: str | None = assignment["checkpoint"]
        self.has_restored = self.checkpoint is None
        self.has_reported = False
        self.has_failed = False
        self.is_over: bool = assignment["done"]
        self.refused_reports = 0
        # A Tuner's trials have these too.
        self.name = self.id
        self.is_a_class = False
        self.experiment_name: str | None = None
        self.resources: Mapping[str, float] | None = None
        self.should_stop: Callable[[Trial, Mapping[str, Any]], bool] | None = None

        self._channel = channel
        self._began: float = assignment["began"]
        self._may_skip: int = assignment["may_skip"]
        self._answered_at = time.monotonic()
        self._pid = os.getpid()
        self._lock = RLock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def report(
        self, metrics: Mapping[str, Any], saving: Saving | None = None, is_last: bool = False
    ) -> bool:
        """Ends an iteration. False: the trial is to end now."""
        if os.getpid() != self._pid:
            raise RuntimeError("Only the trial's own process can report, not one that it forks.")
        values = encode_metrics(metrics, self.metric)
        message: dict[str, Any] = {"type": "report", "metrics": values}
        if self.metric == NO_METRIC:
            values[NO_METRIC] = total_of(values)
        with self._lock:
            if self.is_over:
                self.refused_reports += 1
                return False
            if not self.has_restored and not self.has_reported:
                message["afresh"] = True
                self.iteration = 0
            self.has_reported = True
            self.iteration += 1
            if is_last or (self.should_stop is not None and self.should_stop(self, metrics)):
                values["done"] = True
            is_done = bool(values.get("done"))
            if self._may_go_on_unanswered(saving, is_done):
                message["wait"] = False
                self._channel.send(message)
                self._may_skip -= 1
                self.is_over = is_done
            else:
                self.is_over = not self._ask(message, saving) or is_done
            return not self.is_over

    def _may_go_on_unanswered(self, saving: Saving | None, is_done: bool) -> bool:
        if saving is not None:
            is_due = saving.every > 0 and self.iteration % saving.every == 0
            if is_due or saving.now or (is_done and saving.at_end):
                return False
        is_recent = time.monotonic() - self._answered_at < _LONGEST_SKIP_S
        return self._may_skip > 0 and (is_recent or is_done)

    def _ask(self, report: dict[str, Any], saving: Saving | None) -> bool:
        if saving is not None:
            report.update(can_save=True, must_save=saving.now, save_at_end=saving.at_end)
        answer = self._channel.ask(report)
        if saving is not None and answer["type"] == "save":
            try:
                saving.save(answer["folder"])
            except BaseException as error:
                self.fail(error)  # Here, since tuned waits, and the trainable may catch it.
                raise
            answer = self._channel.ask({"type": "saved"})
        self._may_skip = answer.get("may_skip", 0)
        self._answered_at = time.monotonic()
        return bool(answer["type"] == "continue")

    def close(self) -> None:
        """From here on, a thread that the trainable has left behind reports nothing."""
        with self._lock:
            self.is_over = True

    def fail(self, error: BaseException) -> None:
        from . import errors

        with self._lock:
            self.is_over = True
            if self.has_failed:
                return
            self.has_failed = True
            text = errors.describe(error)
            print(text.partition("\n")[2], file=sys.__stderr__)
            errors.store(error, text, self.folder)
            self._channel.send({"type": "error", "message": text})
