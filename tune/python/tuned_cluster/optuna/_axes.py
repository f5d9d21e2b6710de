"""Optuna's parameters as tuned's. A value here is in Optuna's internal form: for a categorical
parameter, the index of its choice. A coordinate is what tuned knows it as."""

from __future__ import annotations

import math
import numbers
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Union

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

Coordinate = Union[int, float, str]

_MAX_EXACT = 2**53


class Setting(NamedTuple):
    """One parameter of one trial."""

    distribution: BaseDistribution
    value: float


def value_at(distribution: BaseDistribution, share: float) -> float:
    """The quantile: a share that is drawn evenly from [0, 1] gives the distribution."""
    if isinstance(distribution, CategoricalDistribution):
        return min(int(share * len(distribution.choices)), len(distribution.choices) - 1)
    start, end = _span(distribution)
    value = start * (1 - share) + end * share
    return _nearest(distribution, math.exp(value) if distribution.log else value)


def share_of(distribution: BaseDistribution, value: float) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return (value + 0.5) / len(distribution.choices)
    start, end = _span(distribution)
    if start == end:
        return 0.5
    place = math.log(value) if distribution.log else value
    return min(max((place / 2 - start / 2) / (end / 2 - start / 2), 0.0), 1.0)


def _span(distribution: BaseDistribution) -> tuple[float, float]:
    """Each step stands for the reals around it."""
    half = (distribution.step or 0) / 2
    start, end = distribution.low - half, distribution.high + half
    return (math.log(start), math.log(end)) if distribution.log else (start, end)


def _nearest(distribution: BaseDistribution, value: float) -> float:
    low, step = distribution.low, distribution.step
    if step:
        value = low + round((value - low) / step) * step
    nearest: float = min(max(value, low), distribution.high)
    return nearest


def _is_inside(setting: Setting) -> bool:
    """Optuna lets an enqueued trial have a value outside its range."""
    distribution, value = setting
    is_listed = isinstance(distribution, CategoricalDistribution)
    return is_listed or bool(distribution.low <= value <= distribution.high)


class Axis:
    """A parameter as a share of whatever range it has in each trial. Its subclasses are for
    parameters with one distribution, which tuned is then told of."""

    is_ordered = True

    def __init__(self) -> None:
        self.domain: dict[str, Any] = {"uniform": [0.0, 1.0]}

    def suits(self, distribution: BaseDistribution) -> bool:
        return True

    def encode(self, setting: Setting) -> Coordinate | None:
        """None for a value that the axis lacks."""
        return share_of(*setting) if _is_inside(setting) else None

    def decode(self, coordinate: Coordinate, distribution: BaseDistribution) -> float:
        return value_at(distribution, float(coordinate))

    def coordinate_at(self, share: float) -> Coordinate:
        return share


class _ExactAxis(Axis):
    def __init__(self, distribution: BaseDistribution, domain: dict[str, Any]) -> None:
        self.distribution, self.domain = distribution, domain

    def suits(self, distribution: BaseDistribution) -> bool:
        return bool(distribution == self.distribution)

    def encode(self, setting: Setting) -> Coordinate | None:
        value = _carried_over(setting, self.distribution)
        return None if value is None else self._coordinate_of(value)

    def decode(self, coordinate: Coordinate, distribution: BaseDistribution) -> float:
        own = Setting(self.distribution, self._value_of(coordinate))
        value = _carried_over(own, distribution)
        return value_at(distribution, share_of(*own)) if value is None else value

    def coordinate_at(self, share: float) -> Coordinate:
        return self._coordinate_of(value_at(self.distribution, share))

    def _coordinate_of(self, value: float) -> Coordinate:
        return value

    def _value_of(self, coordinate: Coordinate) -> float:
        return float(coordinate)


def _carried_over(setting: Setting, distribution: BaseDistribution) -> float | None:
    """The setting's value in `distribution`, if that reaches it."""
    is_listed = isinstance(distribution, CategoricalDistribution)
    if is_listed and setting.distribution == distribution:
        return setting.value
    try:
        value: float = distribution.to_internal_repr(
            setting.distribution.to_external_repr(setting.value)
        )
    except ValueError:
        return None
    if is_listed:
        return value
    return _nearest(distribution, value) if _is_inside(Setting(distribution, value)) else None


class _SteppedAxis(_ExactAxis):
    """Counts a real's steps, so that tuned and Optuna need not round alike."""

    def __init__(self, distribution: BaseDistribution) -> None:
        self.distribution = distribution
        super().__init__(distribution, {"uniform_int": [0, self._coordinate_of(distribution.high)]})

    def _coordinate_of(self, value: float) -> Coordinate:
        return int(round((value - self.distribution.low) / self.distribution.step))

    def _value_of(self, coordinate: Coordinate) -> float:
        distribution = self.distribution
        return float(min(distribution.low + int(coordinate) * distribution.step, distribution.high))


class _ChoiceAxis(_ExactAxis):
    """tuned learns from the order of numbers, and from choices that parameters share. So numbers
    stay numbers, and other choices get labels that are the same wherever the choices are."""

    is_ordered = False

    def __init__(self, distribution: BaseDistribution) -> None:
        choices = distribution.choices
        self._labels: list[Coordinate]
        if all(map(_is_plain_number, choices)) and len(set(map(float, choices))) == len(choices):
            self._labels = [int(each) if each == int(each) else float(each) for each in choices]
        else:
            family = zlib.crc32(ascii(choices).encode())
            self._labels = [f"c{family}_{index}" for index in range(len(choices))]
        self._indices = {label: index for index, label in enumerate(self._labels)}
        super().__init__(distribution, {"choice": self._labels})

    def _coordinate_of(self, value: float) -> Coordinate:
        return self._labels[int(value)]

    def _value_of(self, coordinate: Coordinate) -> float:
        return self._indices[coordinate]


def _is_plain_number(choice: Any) -> bool:
    is_a_number = isinstance(choice, numbers.Real) and not isinstance(choice, bool)
    return is_a_number and bool(abs(choice) < _MAX_EXACT)


def axis_for(distributions: Sequence[BaseDistribution]) -> Axis:
    """For a parameter that had these, in the order of its trials."""
    last = distributions[-1]
    if isinstance(last, CategoricalDistribution):
        return _ChoiceAxis(last)
    if _vary_by_trial(distributions):
        return Axis()
    bounds = [last.low, last.high]
    kind = "loguniform" if last.log else "uniform"
    if isinstance(last, IntDistribution):
        if max(-last.low, last.high) >= _MAX_EXACT:
            return Axis()
        return _ExactAxis(last, {f"{kind}_int": bounds, "step": last.step})
    if last.step is None:
        return _ExactAxis(last, {kind: bounds})
    return _SteppedAxis(last) if (last.high - last.low) / last.step < _MAX_EXACT else Axis()


def _vary_by_trial(distributions: Sequence[BaseDistribution]) -> bool:
    """Whether the range depends on other parameters. One that the user has edited changes seldom
    and never comes back; there, earlier trials keep their values rather than their shares."""
    runs = [new for old, new in zip([None, *distributions], distributions) if new != old]
    if len(runs) > 1 + len(distributions) // 4:
        return True
    return len(runs) > len({repr(each) for each in runs})
