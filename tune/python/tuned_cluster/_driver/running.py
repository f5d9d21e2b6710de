"""One run of a search: writes what travels and the search file, and has `tuned` run that."""

from __future__ import annotations

import fcntl
import glob
import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from tuned_cluster import _cluster, _launch
from tuned_cluster._driver import folders, process
from tuned_cluster._driver.answers import Answers
from tuned_cluster._driver.sampling import constants_of
from tuned_cluster._driver.search import Search, resource_keys
from tuned_cluster._driver.template import ConfigTemplate
from tuned_cluster.tune._wrappers import with_resources

_PREFIX = f"tuned-search-{os.uname().nodename}-"  # Other hosts may not see a folder's lock.
_SEARCH_FILE = "search.json"


def run(
    search: Search, trainable: Any, folder: Path, retry_failed: bool, restart_failed: bool
) -> process.Message:
    """Returns what `tuned results --json` would print."""
    settings = search.settings
    keys = search.file_keys(is_new=not folders.has_search(folder))
    keys.update(name=folder.name, storage=str(folder.parent))
    answers = Answers(search, folder, restart_failed)
    with _temporary_folder() as travelling:
        keys.update(_trainable_keys(search, trainable, travelling, folder.parent))
        file = travelling / _SEARCH_FILE
        file.write_text(json.dumps(keys, default=_plain))
        folders.save(folder, settings)
        for callback in search.callbacks:
            callback.setup(
                stop=settings.run_config.stop, num_samples=settings.tune_config.num_samples
            )
        try:
            return process.run_search(file, ["--retry-failed"] if retry_failed else [], answers)
        finally:
            if answers.wants and folders.has_search(folder):
                folders.save(folder, settings)  # Stoppers and the like go on with their state.


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """Also removes those of killed scripts. One that has its search file has been locked."""
    for old in Path(tempfile.gettempdir()).glob(_PREFIX + "?" * 8):
        with suppress(OSError):
            if old.lstat().st_uid == os.getuid() and (old / _SEARCH_FILE).exists():
                with _locked(old):
                    shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with ExitStack() as stack:
        with suppress(OSError):  # Where there are no locks, nobody else gets one.
            stack.enter_context(_locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _trainable_keys(search: Search, trainable: Any, folder: Path, storage: Path) -> dict[str, Any]:
    reuse_actors = search.settings.tune_config.reuse_actors
    if callable(wanted := getattr(trainable, "_tuned_resources", None)):
        trainable = with_resources(trainable, wanted(constants_of(search.space, "`resources`")))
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
        is_population=search.pbt is not None,
    )
    template = ConfigTemplate(search.space.config_of.root, copies_deeply=reuse_actors)
    connection = _cluster.current()
    with _importable(connection):
        keys = _launch.prepare(folder, trainable, template, options)
    keys["resources"] = resource_keys(resources)
    keys["env"] = {"vars": connection.env_vars}
    if connection.working_dir:
        entries = glob.glob(f"{glob.escape(connection.working_dir)}/*")
        keys["files"] = [glob.escape(entry) for entry in entries if entry != str(storage)]
    return keys


@contextmanager
def _importable(connection: _cluster.Connection) -> Iterator[None]:
    """What is on sys.path travels."""
    parents = [os.path.dirname(module) for module in connection.py_modules]
    added = [each for each in (connection.working_dir, *parents) if each and each not in sys.path]
    sys.path.extend(added)
    try:
        yield
    finally:
        for entry in added:
            sys.path.remove(entry)


def _plain(value: Any) -> Any:
    if hasattr(value, "item"):  # One of NumPy's scalars.
        return value.item()
    raise TypeError(f"A search's setting cannot be {value!r}.")
