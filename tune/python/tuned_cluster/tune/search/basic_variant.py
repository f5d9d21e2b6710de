"""Where Ray has BasicVariantGenerator."""

from tuned_cluster.tune.search.searcher import BasicVariantGenerator

__all__ = ["BasicVariantGenerator"]
