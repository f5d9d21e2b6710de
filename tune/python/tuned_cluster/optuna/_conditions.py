"""Infers, from which trials had which parameters, where each parameter applies."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._axes import Axis, Coordinate

Point = dict[str, Coordinate]

# Among a few trials, some real parameter seems to explain anything.
_MIN_TRIALS_FOR_A_THRESHOLD = 4


class Condition(NamedTuple):
    """That `parent` applies, and has one of `values` or else lies between the bounds."""

    parent: str
    values: tuple[Coordinate, ...] = ()
    above: float = -math.inf
    below: float = math.inf

    def holds(self, point: Point) -> bool:
        if self.parent not in point:
            return False
        value = point[self.parent]
        return value in self.values if self.values else self.above < float(value) < self.below

    def as_when(self) -> Any:
        """In the search file's form."""
        bounds = {"above": self.above, "below": self.below}
        return list(self.values) or {key: at for key, at in bounds.items() if math.isfinite(at)}


def conditions_of(
    axes: Mapping[str, Axis], points: Sequence[Point], whole: Sequence[Point]
) -> dict[str, list[Condition]]:
    """For each parameter, with parents first. Only the `whole` points show that a parameter does
    not apply: the other trials may have ended before they came to it.

    In doubt a parameter applies. That costs a model one idle dimension, whereas a parameter that is
    wrongly left out gets no suggestion.
    """
    holders: dict[str, list[int]] = {name: [] for name in axes}
    for index, point in enumerate(points):
        for name in point:
            holders[name].append(index)
    of_branch: dict[tuple[int, ...], list[Condition]] = {}
    conditions: dict[str, list[Condition]] = {}
    for name in sorted(axes, key=lambda each: -len(holders[each])):
        branch = tuple(holders[name])
        if branch not in of_branch:
            # Storages do not all keep the order of a trial's parameters, but a parent is in more
            # trials than its child. So the parents are among those before this branch's first.
            inside = [points[index] for index in branch]
            outside = [point for point in whole if name not in point]
            of_branch[branch] = _separate({q: axes[q] for q in conditions}, inside, outside)
        conditions[name] = of_branch[branch]
    return conditions


def _separate(
    axes: Mapping[str, Axis], inside: list[Point], outside: list[Point]
) -> list[Condition]:
    """A few conditions that hold for all points inside, and together for few of those outside."""
    if not inside or not outside:
        return []
    candidates = [
        _widest(name, axis, inside, outside)
        for name, axis in sorted(axes.items(), key=lambda item: item[1].is_ordered)
        if all(name in point for point in inside)
        and (not _is_real(axis) or len(inside) >= _MIN_TRIALS_FOR_A_THRESHOLD)
    ]
    chosen: list[Condition] = []
    while outside and candidates:
        best = min(candidates, key=lambda each: sum(map(each.holds, outside)))
        left = list(filter(best.holds, outside))
        if 3 * len(left) > 2 * len(outside):  # It explains so little that it is likely chance.
            break
        chosen.append(best)
        outside = left
    return chosen


def _is_real(axis: Axis) -> bool:
    return "uniform" in axis.domain or "loguniform" in axis.domain


def _widest(name: str, axis: Axis, inside: list[Point], outside: list[Point]) -> Condition:
    """Rules out only values of `name` that were seen outside, and those beyond them."""
    taken = {point[name] for point in inside}
    others = {point[name] for point in outside if name in point} - taken
    if not axis.is_ordered:
        return Condition(name, tuple(each for each in axis.domain["choice"] if each not in others))
    low, high = min(map(float, taken)), max(map(float, taken))
    return Condition(
        name,
        above=max((at for at in map(float, others) if at < low), default=-math.inf),
        below=min((at for at in map(float, others) if at > high), default=math.inf),
    )
