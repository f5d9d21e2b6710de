"""Hyperparameter searches with Ray Tune's API, run by the `tuned` program."""

import importlib
from typing import Any

from tuned_cluster._cluster import (
    available_resources,
    cluster_resources,
    init,
    is_initialized,
    refuse_core,
    shutdown,
)

__all__ = ["available_resources", "cluster_resources", "init", "is_initialized", "shutdown"]


def __getattr__(name: str) -> Any:
    if name in ("air", "cloudpickle", "train", "tune"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("cancel", "get", "get_actor", "kill", "method", "put", "remote", "wait"):
        return refuse_core(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
