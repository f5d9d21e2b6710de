"""The folders of searches. A second fit() under a name gets NAME.fit2, and so on."""

from __future__ import annotations

import itertools
import os
import pickle
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tuned_cluster._driver.search import Settings
    from tuned_cluster.tune.tune_config import RunConfig

SETTINGS = "settings.pkl"
RECORD = "experiment.db"
_LATER_FIT = ".fit"


def local_path(place: str | os.PathLike[str], name: str) -> Path:
    text = re.sub("^file://", "", os.fspath(place))
    if re.match(r"\w+://", text):
        raise NotImplementedError(
            f"{name} must be a local folder, but is {text}. Nodes need not share it. For a "
            "bucket, add RunConfig(upload=REMOTE)."
        )
    return Path(os.path.abspath(os.path.expanduser(text)))


def storage_of(config: RunConfig) -> Path:
    # Ray's default, since scripts name it to restore a search.
    return local_path(config.storage_path or config.local_dir or "~/ray_results", "storage_path")


def claim(wanted: Path, is_users_name: bool) -> Path:
    """The first folder for that name that is new or empty. Searches that only share a default name
    have nothing to do with each other, so newest() must not lead from one to the next."""
    for number in itertools.count(1):
        folder = _numbered(wanted, number, _LATER_FIT if is_users_name else "_")
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            try:
                (folder / SETTINGS).touch(exist_ok=False)
                break
            except FileExistsError:
                continue
    return folder


def release(folder: Path) -> None:
    """Undoes claim(), unless the search has begun."""
    if folder.exists() and not (folder / RECORD).exists():
        (folder / SETTINGS).unlink(missing_ok=True)
        if not any(folder.iterdir()):
            folder.rmdir()


def newest(place: str | os.PathLike[str]) -> Path:
    """The folder of the last fit() under that name. NAME.fit1 stands for the first."""
    named = found = local_path(place, "path")
    if named.suffix == ".fit1" and not named.exists():
        return named.with_suffix("")
    for number in itertools.count(2):
        folder = _numbered(named, number)
        if not folder.exists():
            break
        found = folder if has_search(folder) else found
    return found


def has_search(folder: Path) -> bool:
    return (folder / SETTINGS).exists() and (folder / RECORD).exists()


def save(folder: Path, settings: Settings) -> None:
    import cloudpickle

    try:
        data = cloudpickle.dumps(settings)
    except Exception as error:  # Such as a callback with an open file. Only restore() suffers.
        if (folder / SETTINGS).stat().st_size > 0:
            return
        data = pickle.dumps(str(error))
    partial = folder / f"{SETTINGS}.new"
    partial.touch(0o600)  # A callback or the space may hold a key.
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(folder / SETTINGS)


def load(folder: Path) -> Settings:
    if not has_search(folder):
        raise RuntimeError(f"{folder} lacks {SETTINGS} or {RECORD}, so no fit() has run there.")
    settings: Settings | str = pickle.loads((folder / SETTINGS).read_bytes())
    if isinstance(settings, str):
        raise RuntimeError(f"The settings of {folder} could not be saved: {settings}.")
    return settings


def _numbered(named: Path, number: int, separator: str = _LATER_FIT) -> Path:
    return named if number == 1 else named.with_name(f"{named.name}{separator}{number}")
