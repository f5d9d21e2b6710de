"""Answers what `tuned run --caller` asks during a search."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tuned_cluster._driver.process import Message
from tuned_cluster._driver.sampling import with_samples
from tuned_cluster._driver.search import Search
from tuned_cluster._worker.values import decode
from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.experiment import Trial
from tuned_cluster.tune.result import SHOULD_CHECKPOINT


class Answers:
    def __init__(self, search: Search, folder: Path, restart_failed: bool) -> None:
        self._search, self._folder, self._restart_failed = search, folder, restart_failed
        self._by_number: dict[int, Trial] = {}
        self._trials: list[Trial] = []
        self._events = 0
        follows = bool(search.callbacks)
        wanted = {
            "trial": follows or search.pbt or search.space.functions,
            "report": follows or search.stops.stoppers,
            "end": follows,
        }
        self.wants = [kind for kind, is_wanted in wanted.items() if is_wanted]

    def __call__(self, question: Message) -> Message:
        self._events += 1
        if question["type"] == "trial":
            return {"params": self._on_trial(question)}
        if question["type"] == "report":
            return self._on_report(question["result"])
        if question["type"] == "end":
            self._on_end(question["result"])
            return {}
        return {
            "wants": self.wants,
            "restart_failed": self._restart_failed,
            "how_to_continue": f"Tuner.restore({str(self._folder)!r}, trainable) goes on.",
        }

    def _on_trial(self, question: Message) -> dict[str, Any]:
        space, pbt = self._search.space, self._search.pbt
        params: dict[str, Any] = question["params"]
        if question["is_clone"] and pbt:
            params = space.params_of(pbt.explore(space.config_of(params)), params)
        else:
            params = with_samples(space, params)
        if self._search.callbacks:
            self._trial(question["trial"], params)
        return params

    def _on_report(self, row: Message) -> Message:
        trial = self._trial(row["trial_id"], row.pop("config"))
        row = {name: decode(value) for name, value in row.items()}
        result = trial.last_result = trial.result_of(row, trial.last_result)
        stoppers = self._search.stops.stoppers
        ends = any(stopper(trial.trial_id, result) for stopper in stoppers)
        result["done"] = result["done"] or ends
        self._tell("on_trial_result", trial=trial, result=result)
        is_asked = result.get(SHOULD_CHECKPOINT) != row.get(SHOULD_CHECKPOINT)
        refuse_given("Callback", should_checkpoint=is_asked)
        ends_all = any(stopper.stop_all() for stopper in stoppers)
        return {"end_trial": ends, "end_experiment": ends_all}

    def _on_end(self, stored: Message) -> None:
        if stored["attempts"] > 0:
            trial = self._trial(stored["id"], stored["params"])
            trial.read(stored)
            has_failed = trial.status == Trial.ERROR
            self._tell("on_trial_error" if has_failed else "on_trial_complete", trial=trial)

    def _trial(self, number: int, params: dict[str, Any]) -> Trial:
        if number not in self._by_number:
            trial = self._by_number[number] = Trial(self._search, self._folder, number, params)
            self._trials.append(trial)
            self._tell("on_trial_start", trial=trial)
        return self._by_number[number]

    def _tell(self, hook: str, **arguments: Any) -> None:
        for callback in self._search.callbacks:
            getattr(callback, hook)(iteration=self._events, trials=self._trials, **arguments)
