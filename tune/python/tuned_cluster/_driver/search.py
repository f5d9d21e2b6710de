"""All that defines a search but its trainable, and the search file that says the same."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Any, Mapping

from tuned_cluster._driver.sampling import with_samples
from tuned_cluster._driver.space import Space, by_path, condition_of, with_missing, without_grids
from tuned_cluster._driver.stops import Stops, seconds
from tuned_cluster._driver.template import UNSET
from tuned_cluster.tune.callback import check_callback
from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.result import DEFAULT_METRIC
from tuned_cluster.tune.schedulers import PopulationBasedTraining, checked_scheduler
from tuned_cluster.tune.schedulers.trial_scheduler import MAX_TICKS
from tuned_cluster.tune.search.searcher import checked_searcher, draw_seed
from tuned_cluster.tune.tune_config import (
    CheckpointConfig,
    FailureConfig,
    RunConfig,
    TuneConfig,
    check_mode,
)

_NEVER_REPORTED = ("training_iteration", "time_total_s", "time_this_iter_s", "timestamp")


@dataclass
class Settings:
    """What the experiment's folder keeps for Tuner.restore()."""

    param_space: dict[str, Any]
    tune_config: TuneConfig
    run_config: RunConfig
    trainable_name: str = ""
    name: str = ""
    baseline: dict[str, Any] | None = None  # As parameters, since a sample_from may have a part.


class Search:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        tune_config, run_config = settings.tune_config, settings.run_config
        self.searcher = checked_searcher(tune_config.search_alg)
        self.scheduler = checked_scheduler(tune_config.scheduler)
        self.pbt = self.scheduler if isinstance(self.scheduler, PopulationBasedTraining) else None
        self.failures = run_config.failure_config or FailureConfig()
        self.checkpoints = run_config.checkpoint_config or CheckpointConfig()
        self.callbacks = list(run_config.callbacks or [])
        for callback in self.callbacks:
            check_callback(callback)
        self.stops = Stops(run_config.stop)
        if self.scheduler.max_t is not None and self.scheduler.stop_last_trials:
            self.stops.bound(self.scheduler.time_attr, self.scheduler.max_t)
        if self.pbt:
            refuse_given("PopulationBasedTraining", forbid=tune_config.forbid)
        if self.stops.stoppers and tune_config.confirm:
            raise NotImplementedError("`confirm` does not work with a Stopper. Give `stop` a dict.")
        self._choose_goals()
        self._make_space()

    def file_keys(self, is_new: bool) -> dict[str, Any]:
        """All but those for the trainable, the name and the storage. An old search has a seed."""
        config, searcher = self.settings.tune_config, self.searcher
        seed = next((each for each in (config.seed, searcher.seed) if each is not None), None)
        limits = [each for each in (config.max_concurrent_trials, searcher.max_concurrent) if each]
        keys = {
            **self._point_keys(),
            "baseline": self._baseline_params(),
            "forbid": condition_of(config.forbid),
            "searcher": {searcher.kind: searcher.options},
            "seed": draw_seed() if is_new and seed is None else seed,
            "max_concurrent_trials": min(limits, default=None),
            "allow_repeats": config.allow_repeats,
            "max_failures": self.failures.max_failures,
            "keep_checkpoints": self._kept_checkpoints(),
            "score": config.score,
            "constraints": config.constraints,
            "confirm": config.confirm or 0,
            "learn_from": [_absolute(source) for source in config.learn_from or []],
            "trial_timeout": seconds(config.trial_timeout),
            "placement": config.placement,
            "upload": _upload(self.settings.run_config.upload),
            "quiet": self.settings.run_config.verbose == 0,
            **self._goal_keys(),
            **self._scheduler_keys(),
            **self._stop_keys(),
        }
        return {key: value for key, value in keys.items() if value is not None}

    def _choose_goals(self) -> None:
        """`metric` and `mode` are the results' defaults. tuned itself ranks by `objectives`."""
        config = self.settings.tune_config
        self.objectives = dict(config.objectives or {})
        owners: list[Any] = [config, self.scheduler, self.searcher]
        if isinstance(self.searcher.metric, (list, tuple)):
            self.objectives = dict(zip(owners.pop().metric, self.searcher.mode or []))
        if self.objectives:
            self.metric: str | None = _agreed(owners, "metric", next(iter(self.objectives)))
            self.mode: str | None = _agreed(owners, "mode", next(iter(self.objectives.values())))
            return
        self.mode = _agreed(owners, "mode")
        self.metric = _agreed(owners, "metric") or (self.mode and DEFAULT_METRIC)
        check_mode(self.mode)
        if self.metric and self.mode and self.metric not in _NEVER_REPORTED:
            self.objectives = {self.metric: self.mode}
        elif self.scheduler.kind != "none" or self.searcher.kind not in ("random", "sobol", "grid"):
            raise ValueError(
                "The scheduler or search_alg needs a reported `metric` and a `mode`. Give them to "
                "TuneConfig."
            )

    def _make_space(self) -> None:
        mutated = self.pbt.first_domains() if self.pbt else {}
        param_space = with_missing(self.settings.param_space, mutated)
        self._points = [by_path(each, param_space) for each in self.searcher.points_to_evaluate]
        self._baseline = by_path(self.settings.tune_config.baseline or {}, param_space)
        given = [path for point in (*self._points, self._baseline) for path in point]
        self.space = Space(param_space, [*mutated, *given])
        if self.pbt:
            self.space.open_for_clones(self.pbt.custom_explore_fn is not None)

    def _point_keys(self) -> dict[str, Any]:
        domains, samples = self.space.domains, self.settings.tune_config.num_samples
        points = [self.space.point(each, "points_to_evaluate") for each in self._points]
        if samples in (-1, math.inf):
            return {"space": domains, "try_first": points, "num_samples": -1}
        if self.searcher.kind == "random":  # Ray's runs all of its points, but its others do not.
            samples = max(samples, len(points))
        if any("grid" in domains[name] for point in points for name in point):
            domains, points = without_grids(domains, points + [{}] * (samples - len(points)))
            samples = len(points)
        return {"space": domains, "try_first": points, "num_samples": samples}

    def _baseline_params(self) -> dict[str, Any] | None:
        if self._baseline and self.settings.baseline is None:
            params = {name: UNSET for name in self.space.functions}
            params.update(self.space.point(self._baseline, "baseline"))
            self.settings.baseline = with_samples(self.space, params)
        return self.settings.baseline

    def _goal_keys(self) -> dict[str, Any]:
        if len(self.objectives) > 1:
            return {"objectives": self.objectives}
        return {"metric": self.metric, "mode": self.mode} if self.objectives else {}

    def _scheduler_keys(self) -> dict[str, Any]:
        scheduler = self.scheduler
        options = scheduler.options()
        if self.pbt:
            options["frozen"] = list(self.space.domains)  # The script mutates them.
        limit = self.stops.bounds.get("training_iteration", math.inf)
        max_iterations = max(math.ceil(limit), 1) if limit < MAX_TICKS else 0
        keys = {"scheduler": {scheduler.kind: options}, "max_iterations": max_iterations}
        max_ticks = scheduler.ticks(scheduler.max_t) if scheduler.max_t else 0
        if scheduler.time_attr != "training_iteration" or max_ticks not in (0, max_iterations):
            clock = {"metric": scheduler.time_attr, "tick": scheduler.tick, "max_ticks": max_ticks}
            keys["scheduler_clock"] = clock
        return keys

    def _stop_keys(self) -> dict[str, Any]:
        config = self.settings.tune_config
        rules = {"same_failures": 0, "failures": int(bool(self.failures.fail_fast))}
        budget = min(seconds(config.time_budget_s) or math.inf, self.stops.time_budget_s)
        return {
            "stop": {**rules, **(config.stop_rules or {})},
            "time_budget": budget if budget < math.inf else None,
        }

    def _kept_checkpoints(self) -> Any:
        config = self.checkpoints
        metric, mode = config.checkpoint_score_attribute, config.checkpoint_score_order
        if config.num_to_keep and metric and (metric, mode) != ("training_iteration", "max"):
            return {"count": config.num_to_keep, "metric": metric, "mode": mode}
        return config.num_to_keep or "all"


def resource_keys(amounts: Mapping[str, float] | None) -> dict[str, Any]:
    custom = dict(amounts) if amounts and any(amounts.values()) else {"CPU": 1}
    return {
        "cpus": custom.pop("CPU", 0),
        "gpus": custom.pop("GPU", 0),
        "memory": int(custom.pop("memory", 0)),
        "custom": custom,
    }


def _agreed(owners: list[Any], name: str, *others: str) -> str | None:
    values = {getattr(owner, name) for owner in owners} - {None} | set(others)
    if len(values) > 1:
        raise ValueError(f"A search has one `{name}`, but got {sorted(values)}. Give it once.")
    return next(iter(values), None)


def _absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _upload(place: str | os.PathLike[str] | None) -> str | None:
    if place is None:
        return None
    text = os.fspath(place)
    is_remote = ":" in text and any(sign in text.split("/")[0] for sign in ":,")
    return text if is_remote else _absolute(text)
