"""The names that older scripts take from `ray.air`."""

from tuned_cluster import train as session
from tuned_cluster.tune import Checkpoint, CheckpointConfig, FailureConfig, Result, RunConfig

__all__ = ["Checkpoint", "CheckpointConfig", "FailureConfig", "Result", "RunConfig", "session"]
