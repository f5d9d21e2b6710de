"""Ray's OptunaSearch, on tuned's own TPE."""

from __future__ import annotations

from typing import Any, Sequence

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.search.searcher import TPESearch


class OptunaSearch(TPESearch):
    def __init__(
        self,
        space: Any = None,
        metric: str | Sequence[str] | None = None,
        mode: str | Sequence[str] | None = None,
        points_to_evaluate: Sequence[dict[str, Any]] | None = None,
        seed: int | None = None,
        study_name: str | None = None,
        **others: Any,
    ) -> None:
        refuse_given("OptunaSearch", space=space, **others)
        super().__init__(metric, mode, points_to_evaluate, seed)
