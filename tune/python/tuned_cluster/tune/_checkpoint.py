from __future__ import annotations

import json
import os
from contextlib import contextmanager
from typing import Any, Iterator, NoReturn

_METADATA_NAME = ".metadata.json"


class Checkpoint:
    """A folder that holds a trial's state."""

    def __init__(self, path: str | os.PathLike[str], filesystem: None = None) -> None:
        if filesystem is not None or "://" in os.fspath(path):
            raise ValueError("A Checkpoint is a local folder, with no `filesystem` or URI.")
        self.path = os.path.abspath(os.path.expanduser(path))
        self.filesystem = None

    @classmethod
    def from_directory(cls, path: str | os.PathLike[str]) -> Checkpoint:
        """Refers to the folder. report() copies it."""
        return cls(path)

    @contextmanager
    def as_directory(self) -> Iterator[str]:
        """Gives the folder itself, which is only to be read."""
        yield self.path

    def to_directory(self, path: str | os.PathLike[str] | None = None) -> str:
        """Copies the files to `path`, or to a new temporary folder, and returns that."""
        import shutil
        import tempfile

        target = tempfile.mkdtemp(prefix="checkpoint_") if path is None else path
        target = os.path.normpath(os.path.expanduser(target))
        shutil.copytree(self.path, target, dirs_exist_ok=True)
        return target

    def get_metadata(self) -> dict[str, Any]:
        try:
            with open(os.path.join(self.path, _METADATA_NAME), encoding="utf-8") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return {}

    def set_metadata(self, metadata: dict[str, Any]) -> None:
        text = json.dumps(metadata)
        path = os.path.join(self.path, _METADATA_NAME)
        # By a rename, since another checkpoint may be a hard link to the same file.
        with open(path + ".new", "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(path + ".new", path)

    def update_metadata(self, metadata: dict[str, Any]) -> None:
        self.set_metadata({**self.get_metadata(), **metadata})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Checkpoint(filesystem=local, path={self.path})"

    def __fspath__(self) -> NoReturn:
        raise TypeError("A Checkpoint is no path. Use its as_directory() or to_directory().")
