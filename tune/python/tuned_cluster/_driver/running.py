"""One run of a search: writes what travels and the search file, and has `tuned` run that."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

from tuned_cluster import _cluster, _launch
from tuned_cluster._driver import folders, process
from tuned_cluster._driver.answers import Answers
from tuned_cluster._driver.search import Search, resource_keys
from tuned_cluster._driver.template import ConfigTemplate


def run(
    search: Search, trainable: Any, folder: Path, retry_failed: bool, restart_failed: bool
) -> process.Message:
    """Returns what `tuned results --json` would print."""
    settings = search.settings
    keys = {**search.file_keys(), "name": folder.name, "storage": str(folder.parent)}
    answers = Answers(search, folder, restart_failed)
    with tempfile.TemporaryDirectory(prefix="tuned-search-") as travelling:
        keys.update(_trainable_keys(search, trainable, Path(travelling), folder.parent))
        file = Path(travelling, "search.json")
        file.write_text(json.dumps(keys, default=_plain))
        folders.save(folder, settings)
        for callback in search.callbacks:
            callback.setup(
                stop=settings.run_config.stop, num_samples=settings.tune_config.num_samples
            )
        return process.run_search(file, ["--retry-failed"] if retry_failed else [], answers)


def _trainable_keys(search: Search, trainable: Any, folder: Path, storage: Path) -> dict[str, Any]:
    reuse_actors = search.settings.tune_config.reuse_actors
    resources = _launch.resources_of(trainable)
    options = _launch.TrialOptions(
        name=search.settings.name,
        metric=next(iter(search.objectives), None),
        stop=search.stops.in_trial(),
        reuse_actors=reuse_actors,
        checkpoint_frequency=search.checkpoints.checkpoint_frequency or 0,
        checkpoint_at_end=search.checkpoints.checkpoint_at_end,
        storage=storage,
        resources=resources,
    )
    template = ConfigTemplate(search.space.config_of.root, copies_deeply=reuse_actors)
    keys = _launch.prepare(folder, trainable, template, options)
    keys["resources"] = resource_keys(resources)
    connection = _cluster.current()
    return keys


def _plain(value: Any) -> Any:
    if hasattr(value, "item"):  # One of NumPy's scalars.
        return value.item()
    raise TypeError(f"A search's setting cannot be {value!r}.")
