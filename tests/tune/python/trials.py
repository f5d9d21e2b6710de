"""What the tests of a trial share. They run `tuned` themselves, with no Tuner between."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any

import tuned_cluster
from tuned_cluster import _launch, tune

Config = dict[str, Any]
PACKAGE = str(Path(tuned_cluster.__file__).resolve().parents[1])


def run_file(folder: Path, keys: Config) -> subprocess.CompletedProcess[str]:
    """With one worker, unless `keys` say otherwise."""
    usual = {"space": {"x": {"grid": [1]}}, "max_concurrent_trials": 1, "confirm": 0}
    (folder / "search.json").write_text(json.dumps({**usual, "quiet": True, **keys}))
    command = ["tuned", "run", str(folder / "search.json"), "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def trials_of(done: subprocess.CompletedProcess[str]) -> list[Config]:
    """Each with its "rows", and with "dir" as a Path."""
    if not done.stdout:
        raise AssertionError(done.stderr)
    trials: list[Config] = json.loads(done.stdout)["trials"]
    for trial in trials:
        trial["dir"] = Path(trial["dir"])
        trial["rows"] = _launch.read_reports(trial["dir"])
    return trials


def run(storage: Path, trainable: Any, keys: Config | None = None, **options: Any) -> list[Config]:
    options.setdefault("metric", "loss")
    settings = _launch.TrialOptions(storage=storage, **options)
    with tempfile.TemporaryDirectory() as folder:
        prepared = _launch.prepare(Path(folder), trainable, lambda params, _: params, settings)
        all_keys = {**prepared, "storage": str(storage), **(keys or {})}
        return trials_of(run_file(Path(folder), all_keys))


def grid(count: int) -> Config:
    return {"space": {"x": {"grid": list(range(count))}}}


def column(trial: Config, name: str) -> list[Any]:
    return [row.get(name) for row in trial["rows"]]


def last(trials: list[Config], name: str) -> list[Any]:
    for trial in trials:
        if trial["state"] != "completed":
            raise AssertionError(trial["error"])
    return [trial["rows"][-1][name] for trial in trials]


def report_with_state(metrics: Config, state: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "state").write_text(str(state))
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def restored_state() -> int:
    checkpoint = tune.get_checkpoint()
    return int(Path(checkpoint.path, "state").read_text()) if checkpoint else 0


class FolderTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def write(self, name: str, text: str) -> Path:
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def python(self, *arguments: str | Path, **variables: str) -> str:
        path = os.pathsep.join([PACKAGE, str(Path(__file__).resolve().parent)])
        done = subprocess.run(
            [sys.executable, *arguments],
            env={**os.environ, "PYTHONPATH": path, **variables},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout
