"""The names that older scripts take from `ray.train`. There are no trainers."""

from tuned_cluster.tune import (
    Checkpoint,
    CheckpointConfig,
    FailureConfig,
    Result,
    RunConfig,
    SyncConfig,
    get_checkpoint,
    get_context,
    report,
)

__all__ = [
    "Checkpoint",
    "CheckpointConfig",
    "FailureConfig",
    "Result",
    "RunConfig",
    "SyncConfig",
    "get_checkpoint",
    "get_context",
    "report",
]
