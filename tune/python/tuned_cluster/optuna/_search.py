"""One search of `tuned ask-tell` over one space, and which of a study's trials it has heard of."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from optuna.trial import FrozenTrial

from ._conditions import Point
from ._connection import Connection, Message
from ._goals import Goals
from ._space import Settings, Space, settings_of


class _Open(NamedTuple):
    trial_id: int  # tuned's.
    point: Point


class Search:
    def __init__(
        self, connection: Connection, space: Space, goals: Goals, seed: int, allow_repeats: bool
    ) -> None:
        self.space, self.goals = space, goals
        self._connection, self._seed = connection, seed
        self._open: dict[int, _Open] = {}  # By the study's number.
        self._next_id = 0
        search = {"space": space.description(), "seed": seed, "allow_repeats": allow_repeats}
        connection.request({"type": "start", "search": search | goals.description()})

    def hear_of(self, trials: Iterable[FrozenTrial]) -> None:
        """Of a finished trial once, and of a running one any number of times."""
        self._connection.send(message for trial in trials for message in self._news_of(trial))

    def open_point(self, number: int, settled: Settings) -> Point | None:
        """That trial's point, if it has one, and that agrees with the `settled` values."""
        if number not in self._open:
            return None
        point = self._open[number].point
        given = self.space.coordinates(settled, point)
        return point if all(point.get(name, at) == at for name, at in given.items()) else None

    def ask(self, number: int, settled: Settings) -> Point | None:
        """A new point for that trial with the `settled` values, or None if none is left."""
        given = self.space.coordinates(settled, {})
        self.withdraw(number)
        answer = self._connection.request({"type": "ask", "params": self.space.to_params(given)})
        if answer["type"] == "done":
            return None
        return self._opened(number, self.space.from_params(answer["params"])).point

    def withdraw(self, number: int) -> None:
        self._connection.send(self._withdrawal(number))

    def _withdrawal(self, number: int) -> Iterator[Message]:
        """A trial that is stopped before its first report says nothing of its point."""
        if opened := self._open.pop(number, None):
            yield {"type": "stop", "trial": opened.trial_id}

    def _opened(self, number: int, point: Point) -> _Open:
        # tuned's ids count up, so a request need not wait for the answer that has one.
        self._open[number] = _Open(self._next_id, point)
        self._next_id += 1
        return self._open[number]

    def _news_of(self, trial: FrozenTrial) -> Iterator[Message]:
        number, is_finished = trial.number, trial.state.is_finished()
        opened = self._open.get(number)
        if opened and not is_finished:
            return
        settings = settings_of(trial)
        filler = random.Random(self._seed + number) if is_finished else None
        point = self.space.point(settings, opened.point if opened else {}, filler)
        if point is None or not settings:
            yield from self._withdrawal(number)
            return
        if opened is None or opened.point != point:
            yield from self._withdrawal(number)
            opened = self._opened(number, point)
            yield {"type": "add", "params": self.space.to_params(point)}
        if is_finished:
            del self._open[number]
            yield from self.goals.results(trial, opened.trial_id)
