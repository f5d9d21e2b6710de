"""The searchers. Each names one that the `tuned` program runs."""

from __future__ import annotations

from typing import Any, Sequence

from tuned_cluster.tune.error import refuse_given
from tuned_cluster.tune.search.sample import unit_draws


class Searcher:
    """`options` are those that a search file has for it. Lists of metrics are objectives."""

    kind = ""  # Its name in a search file.

    def __init__(
        self,
        metric: str | Sequence[str] | None = None,
        mode: str | Sequence[str] | None = None,
        points_to_evaluate: Sequence[dict[str, Any]] | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self.metric, self.mode, self.seed, self.options = metric, mode, seed, options
        self.points_to_evaluate = list(points_to_evaluate or [])
        self.max_concurrent = 0


class BasicVariantGenerator(Searcher):
    """Random points, and every combination of the grids. This is the default."""

    kind = "random"

    def __init__(
        self,
        points_to_evaluate: Sequence[dict[str, Any]] | None = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: Any = None,
    ) -> None:
        refuse_given("BasicVariantGenerator", constant_grid_search=constant_grid_search)
        seed = None if random_state is None else draw_seed(random_state)
        super().__init__(points_to_evaluate=points_to_evaluate, seed=seed)
        self.max_concurrent = max_concurrent


class ConcurrencyLimiter(Searcher):
    """`searcher`, with at most `max_concurrent` trials at once."""

    def __init__(self, searcher: Searcher, max_concurrent: int, batch: bool = False) -> None:
        refuse_given("ConcurrencyLimiter", batch=batch)
        vars(self).update(vars(checked_searcher(searcher)))
        self.kind, self.max_concurrent = searcher.kind, max_concurrent


class AutoSearch(Searcher):
    """The best result in few trials."""

    kind = "auto"


class TPESearch(Searcher):
    kind = "tpe"


class GPSearch(Searcher):
    kind = "gp"


class CmaEsSearch(Searcher):
    kind = "cma_es"


class SobolSearch(Searcher):
    kind = "sobol"


class NSGA2Search(Searcher):
    kind = "nsga2"


def draw_seed(random_state: Any = None) -> int:
    return int(unit_draws(random_state)() * 2**53)


def create_searcher(search_alg: str, **arguments: Any) -> Searcher:
    """By its name in a search file, or in Ray."""
    in_ray = {"variant_generator": "random", "optuna": "tpe", "hyperopt": "tpe", "bayesopt": "gp"}
    searcher = Searcher(**arguments)
    searcher.kind = in_ray.get(search_alg.lower(), search_alg)
    return searcher


def checked_searcher(search_alg: Searcher | str | None) -> Searcher:
    if search_alg is None or isinstance(search_alg, str):
        return create_searcher(search_alg or "random")
    if not isinstance(search_alg, Searcher) or hasattr(search_alg, "suggest"):
        raise NotImplementedError(
            f"search_alg={type(search_alg).__name__} is not supported, since searchers run in the "
            "tuned program. Use one from tuned_cluster.tune.search, such as AutoSearch()."
        )
    return search_alg
