"""Ray's HyperOptSearch, on tuned's own TPE."""

from __future__ import annotations

from typing import Any, Sequence

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.search.searcher import TPESearch


class HyperOptSearch(TPESearch):
    def __init__(
        self,
        space: Any = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[dict[str, Any]] | None = None,
        n_initial_points: int | None = None,
        random_state_seed: int | None = None,
        **others: Any,
    ) -> None:
        refuse_given("HyperOptSearch", space=space, **others)
        super().__init__(
            metric, mode, points_to_evaluate, random_state_seed, initial_trials=n_initial_points
        )
