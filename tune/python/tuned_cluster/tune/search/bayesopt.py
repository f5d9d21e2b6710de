"""Ray's BayesOptSearch, on tuned's own Gaussian process."""

from __future__ import annotations

from typing import Any, Sequence

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.search.searcher import GPSearch


class BayesOptSearch(GPSearch):
    def __init__(
        self,
        space: Any = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[dict[str, Any]] | None = None,
        random_state: int | None = None,
        random_search_steps: int | None = None,
        verbose: int = 0,
        **others: Any,
    ) -> None:
        refuse_given("BayesOptSearch", space=space, **others)
        super().__init__(
            metric, mode, points_to_evaluate, random_state, initial_trials=random_search_steps
        )
