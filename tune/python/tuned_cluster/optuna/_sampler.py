from __future__ import annotations

import math
import operator
import os
import secrets
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from ._follower import Follower
from ._goals import CONSTRAINTS_ATTRIBUTE


class Sampler(BaseSampler):  # type: ignore[misc]
    """Chooses a study's parameters with tuned's default searcher.

    With the same `seed`, a study that runs one trial at a time gets the same trials.
    `constraints_func` is as for Optuna's samplers: a trial is feasible where no value is above 0.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._seed = None if seed is None else operator.index(seed)
        self._constraints_func = constraints_func
        # By storage, and then by process and study: a forked copy cannot share a follower.
        self._followers: weakref.WeakKeyDictionary[Any, dict[tuple[Any, ...], Follower]] = (
            weakref.WeakKeyDictionary()
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy learns all else from its study."""
        return {name: value for name, value in vars(self).items() if name != "_followers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _followers=weakref.WeakKeyDictionary())

    # A trial's parameters are chosen together, but handed out one by one: only then does Optuna say
    # which the trial has, in which ranges, and which the user has fixed.

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        def read() -> list[FrozenTrial]:
            # Not study.get_trials(), which under a HyperbandPruner gives only one bracket's.
            return list(study._storage.get_all_trials(study._study_id, deepcopy=False))

        value = self._follower_of(study).value(read, trial, param_name, param_distribution)
        return param_distribution.to_external_repr(value)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is None or state == TrialState.FAIL:
            return
        constraints = None  # Optuna's mark of a trial whose constraints could not be computed.
        try:
            computed = tuple(map(float, self._constraints_func(trial)))
            if any(map(math.isnan, computed)):
                raise ValueError(f"constraints_func gave NaN for trial {trial.number}: {computed}.")
            constraints = computed
        finally:
            study._storage.set_trial_system_attr(
                trial._trial_id, CONSTRAINTS_ATTRIBUTE, constraints
            )

    def _follower_of(self, study: Study) -> Follower:
        followers = self._followers.setdefault(study._storage, {})
        key = (os.getpid(), study._study_id, *study.directions)
        if key not in followers:
            seed = secrets.randbits(64) if self._seed is None else self._seed
            has_constraints = self._constraints_func is not None
            followers.setdefault(key, Follower(study.directions, seed, has_constraints))
        return followers[key]
