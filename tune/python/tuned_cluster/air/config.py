"""Where older scripts find the configs."""

from tuned_cluster.tune import CheckpointConfig, FailureConfig, RunConfig

__all__ = ["CheckpointConfig", "FailureConfig", "RunConfig"]
