"""Functions for nested dicts, and a check of a Trainable's checkpoints."""

from __future__ import annotations

import copy
from contextlib import ExitStack
from typing import Any, Mapping

from tuned_cluster.tune._trainable import Trainable


def flatten_dict(dt: Mapping[Any, Any], delimiter: str = "/") -> dict[str, Any]:
    """With the keys of inner dicts joined."""
    flat = {}
    for key, value in dt.items():
        if isinstance(value, dict):
            for name, part in flatten_dict(value, delimiter).items():
                flat[f"{key}{delimiter}{name}"] = part
        else:
            flat[key] = value
    return flat


def merge_dicts(d1: Mapping[Any, Any], d2: Mapping[Any, Any]) -> dict[Any, Any]:
    """A copy of `d1` with the values of `d2`. Dicts that both have are merged in turn."""
    merged = copy.deepcopy(dict(d1))
    for key, value in d2.items():
        are_dicts = isinstance(merged.get(key), dict) and isinstance(value, dict)
        merged[key] = merge_dicts(merged[key], value) if are_dicts else value
    return merged


def validate_save_restore(
    trainable_cls: type[Trainable], config: dict[str, Any] | None = None, num_gpus: int = 0
) -> bool:
    """Trains an instance, and then a second one from its checkpoint. Raises what they raise.

    Both run in this process, with all of its GPUs.
    """
    import tempfile

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        checkpoint = None
        for steps in (3, 2):
            instance = trainable_cls(config=copy.deepcopy(config))
            stack.callback(instance.stop)
            if checkpoint is not None:
                instance.restore(checkpoint)
            for _ in range(steps):
                instance.train()
            checkpoint = checkpoint or instance.save(folder)
    return True
