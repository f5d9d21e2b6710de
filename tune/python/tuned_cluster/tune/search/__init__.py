"""Searchers, which choose each trial's parameters."""

from tuned_cluster.tune.search.sample import grid_search
from tuned_cluster.tune.search.searcher import (
    AutoSearch,
    BasicVariantGenerator,
    CmaEsSearch,
    ConcurrencyLimiter,
    GPSearch,
    NSGA2Search,
    Searcher,
    SobolSearch,
    TPESearch,
    create_searcher,
)

__all__ = [
    "AutoSearch",
    "BasicVariantGenerator",
    "CmaEsSearch",
    "ConcurrencyLimiter",
    "GPSearch",
    "NSGA2Search",
    "Searcher",
    "SobolSearch",
    "TPESearch",
    "create_searcher",
    "grid_search",
]
