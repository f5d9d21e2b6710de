"""Keeps a search of tuned's in step with a study.

The study's storage is the only state that matters. Whenever its trials show another space, or the
process is gone, a new search starts and hears of all trials again.
"""

from __future__ import annotations

import random
import threading
import time
import weakref
from collections.abc import Callable, Sequence

from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from ._axes import value_at
from ._connection import Connection
from ._goals import Goals, constraints_of
from ._search import Search
from ._space import Settings, Space, settings_of

ReadTrials = Callable[[], list[FrozenTrial]]

# Inferring the space takes a pass over all trials. So it waits until the study has grown by one
# part in so many: briefly for a space that has proved too small, and longer to refine one.
_PARTS_TO_EXTEND = 100
_PARTS_TO_REFINE = 8
# A program may keep any number of studies. Those that it has left alone longest lose their process.
_MAX_PROCESSES = 16

_connected: weakref.WeakValueDictionary[int, Follower] = weakref.WeakValueDictionary()


class Follower:
    """For any number of threads."""

    def __init__(
        self, directions: Sequence[StudyDirection], seed: int, has_constraints: bool
    ) -> None:
        self._seed, self._has_constraints = seed, has_constraints
        self._lock = threading.Lock()
        self._used_at = 0.0
        self._goals = Goals(directions)
        self._connection: Connection | None = None
        self._search: Search | None = None
        self._search_seed: int | None = None
        self._inferred_at = 0  # The number of trials then.
        self._is_outgrown = False
        self._num_read = 0
        self._unfinished: list[int] = []
        self._last_read: FrozenTrial | None = None
        # The parameters that Optuna has asked for, in each trial that runs here.
        self._asked: dict[int, set[str]] = {}
        # Those that the last trial got elsewhere, as from a PartialFixedSampler around this one.
        self._pinned: Settings = {}

    def value(
        self, read: ReadTrials, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> float:
        """In Optuna's internal form."""
        with self._lock:
            self._used_at = time.monotonic()
            try:
                return self._value(read, trial, name, distribution)
            except BrokenPipeError:  # Someone has killed the process.
                return self._value(read, trial, name, distribution)

    def _value(
        self, read: ReadTrials, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> float:
        try:
            suggested = self._suggested(read, trial, name, distribution)
        except BaseException:  # After Ctrl-C, nobody knows which requests have arrived.
            self._disconnect()
            raise
        if suggested is not None:
            return suggested
        # No trial has had this parameter at such a point.
        draws = random.Random(ascii((self._seed, trial.number, name)))
        return value_at(distribution, draws.random())

    def _suggested(
        self, read: ReadTrials, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> float | None:
        if self._search_seed is None:
            # Processes that share a study and a seed join at different trials, and so differ.
            self._search_seed = random.Random(f"{self._seed} {trial.number}").getrandbits(63)
        if trial.number not in self._asked or self._search is None:
            self._catch_up(read(), trial.number)
        asked = self._asked.setdefault(trial.number, set())
        asked.add(name)
        search = self._search
        if search is None or name not in search.space.axes:
            return None
        if self._pinned.pop(name, None):
            search.withdraw(trial.number)
        point = search.open_point(trial.number, self._pinned | settings_of(trial, without=asked))
        if point is None:
            point = search.ask(trial.number, self._pinned | settings_of(trial))
        if point is None:  # The space is used up, but the study wants more trials.
            trials = read()
            self._read_news(trials)
            search = self._start(search.space, trials, trial.number, allow_repeats=True)
            point = search.ask(trial.number, self._pinned | settings_of(trial))
        if point is None or name not in point:
            return None
        return search.space.axes[name].decode(point[name], distribution)

    def _catch_up(self, trials: list[FrozenTrial], current: int) -> None:
        if not self._is_same_study(trials):
            self._disconnect()
            self._num_read, self._unfinished, self._asked, self._pinned = 0, [], {}, {}
            self._last_read = None
        news = self._read_news(trials)
        search = self._search
        growth = len(trials) - self._inferred_at
        parts = _PARTS_TO_EXTEND if self._is_outgrown else _PARTS_TO_REFINE
        if search is None or growth >= self._inferred_at // parts:
            space = Space(trials)
            self._inferred_at, self._is_outgrown = len(trials), False
            if not (search and search.goals == self._goals and space.is_like(search.space)):
                self._start(space, trials, current, allow_repeats=False)
                return
        search.hear_of(trial for trial in news if trial.number != current)

    def _is_same_study(self, trials: list[FrozenTrial]) -> bool:
        """A study that was deleted may have been made again, with its name and id."""
        last = self._last_read
        return last is None or (
            last.number < len(trials)
            and trials[last.number].datetime_complete == last.datetime_complete
        )

    def _read_news(self, trials: list[FrozenTrial]) -> list[FrozenTrial]:
        """The trials that are new, or were unfinished at the last call."""
        news = [trials[number] for number in self._unfinished] + trials[self._num_read:]
        for trial in news:
            self._note(trial)
        self._unfinished = [trial.number for trial in news if not trial.state.is_finished()]
        self._num_read = len(trials)
        return news

    def _note(self, trial: FrozenTrial) -> None:
        search = self._search
        if search and not self._is_outgrown:
            self._is_outgrown = not search.space.covers(settings_of(trial))
        if not trial.state.is_finished():
            return
        self._last_read = trial
        count = len(constraints_of(trial)) if self._has_constraints else 0
        if count not in (0, self._goals.num_constraints):
            self._goals = self._goals._replace(num_constraints=count)
            self._is_outgrown = True
        if (asked := self._asked.pop(trial.number, None)) is not None:
            asked.update(trial.system_attrs.get("fixed_params", ()))
            self._pinned = {
                name: setting
                for name, setting in settings_of(trial, without=asked).items()
                if not setting.distribution.single()
            }

    def _start(
        self, space: Space, trials: list[FrozenTrial], current: int, allow_repeats: bool
    ) -> Search:
        if self._connection is None:
            _make_room()
            self._connection = Connection()
            _connected[id(self)] = self
        assert self._search_seed is not None
        self._search = Search(
            self._connection, space, self._goals, self._search_seed, allow_repeats
        )
        self._search.hear_of(trial for trial in trials if trial.number != current)
        return self._search

    def _disconnect(self) -> None:
        connection, self._connection, self._search = self._connection, None, None
        _connected.pop(id(self), None)
        if connection:
            connection.close()


def _make_room() -> None:
    followers = [each for reference in _connected.valuerefs() if (each := reference())]
    followers.sort(key=lambda each: each._used_at, reverse=True)
    for follower in followers[_MAX_PROCESSES - 1:]:
        if follower._lock.acquire(blocking=False):
            try:
                follower._disconnect()
            finally:
                follower._lock.release()
