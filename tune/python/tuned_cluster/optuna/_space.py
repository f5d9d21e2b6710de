"""The search space of a study, as far as its trials have shown it."""

from __future__ import annotations

import random
from collections.abc import Container, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from ._axes import Axis, Coordinate, Setting, axis_for
from ._conditions import Point, conditions_of

Settings = dict[str, Setting]

# A parameter that only one trial had, so long ago, is left out: names may be new in each trial.
_TRIALS_TO_RECUR = 100


def settings_of(trial: FrozenTrial, without: Container[str] = ()) -> Settings:
    # Copies, since another thread may be adding a parameter.
    distributions, params = dict(trial.distributions), dict(trial.params)
    return {
        name: Setting(distribution, distribution.to_internal_repr(params[name]))
        for name, distribution in distributions.items()
        if name not in without and name in params
    }


def _has_all_parameters(trial: FrozenTrial) -> bool:
    is_pruned = trial.state == TrialState.PRUNED
    return bool(trial.state == TrialState.COMPLETE or (is_pruned and trial.intermediate_values))


class Space:
    def __init__(self, trials: Sequence[FrozenTrial]) -> None:
        all_settings = [settings_of(trial) for trial in trials]
        seen: dict[str, list[BaseDistribution]] = {}
        for settings in all_settings:
            for name, setting in settings.items():
                seen.setdefault(name, []).append(setting.distribution)
        recent = {name for settings in all_settings[-_TRIALS_TO_RECUR:] for name in settings}
        self.axes: dict[str, Axis] = {
            name: axis_for(distributions)
            for name, distributions in seen.items()
            if len(distributions) > 1 or name in recent
        }
        points, whole = [], []
        for trial, settings in zip(trials, all_settings):
            point = self.coordinates(settings, {})
            if not self._leaves_out(settings, point):
                points.append(point)
                if _has_all_parameters(trial):
                    whole.append(point)
        self._conditions = conditions_of(self.axes, points, whole)
        # Optuna allows names that tuned does not, such as the empty one.
        self._keys = {name: f"p{index}" for index, name in enumerate(self.axes)}

    def description(self) -> dict[str, Any]:
        """The search file's `space`."""
        described = {}
        for name, axis in self.axes.items():
            when = {self._keys[each.parent]: each.as_when() for each in self._conditions[name]}
            described[self._keys[name]] = {**axis.domain, "when": when} if when else axis.domain
        return described

    def is_like(self, other: Space) -> bool:
        """Whether tuned would see no difference, and each coordinate means the same in both."""
        return (
            self._keys == other._keys
            and self.description() == other.description()
            and all(vars(axis) == vars(other.axes[name]) for name, axis in self.axes.items())
        )

    def to_params(self, point: Point) -> dict[str, Coordinate]:
        return {self._keys[name]: coordinate for name, coordinate in point.items()}

    def from_params(self, params: dict[str, Coordinate]) -> Point:
        return {name: params[key] for name, key in self._keys.items() if key in params}

    def coordinates(self, settings: Settings, suggested: Point) -> Point:
        """Of the settings that the space has. Several coordinates may stand for one value, so those
        that were `suggested` are kept where they do."""
        point = {}
        for name, (distribution, value) in settings.items():
            axis = self.axes.get(name)
            coordinate = axis.encode(Setting(distribution, value)) if axis else None
            if axis is None or coordinate is None:
                continue
            point[name] = coordinate
            if name in suggested and axis.suits(distribution):
                served = distribution.to_external_repr(axis.decode(suggested[name], distribution))
                if distribution.to_internal_repr(served) == value:
                    point[name] = suggested[name]
        return point

    def covers(self, settings: Settings) -> bool:
        """Whether a suggestion could have had all these parameters, with these distributions."""
        point = self.coordinates(settings, {})
        return all(
            name in self.axes
            and self.axes[name].suits(setting.distribution)
            and self._applies(name, point)
            for name, setting in settings.items()
        )

    def point(
        self, settings: Settings, suggested: Point, filler: random.Random | None
    ) -> Point | None:
        """A whole point, or None for a trial outside the space. Where the trial lacks a parameter
        that seems to apply, any value is as true as another: it gets the one that was suggested, or
        one from `filler`. Without either, there is no point."""
        known = self.coordinates(settings, suggested)
        if self._leaves_out(settings, known):
            return None
        point: Point = {}
        for name in self._conditions:
            if not self._applies(name, point):
                continue
            if name in known or name in suggested:
                point[name] = known[name] if name in known else suggested[name]
            elif filler is None:
                return None
            else:
                point[name] = self.axes[name].coordinate_at(filler.random())
        return point

    def _applies(self, name: str, point: Point) -> bool:
        return all(condition.holds(point) for condition in self._conditions[name])

    def _leaves_out(self, settings: Settings, point: Point) -> bool:
        return any(name in self.axes and name not in point for name in settings)
