"""What the tests of Tuner share."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable

import tuned_cluster
from tuned_cluster import tune

Config = dict[str, Any]


class SearchTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        tuned_cluster.init(num_cpus=2)
        self.addCleanup(tuned_cluster.shutdown)

    def tuner(
        self, trainable: Any, space: Config, run: Config | None = None, **options: Any
    ) -> tune.Tuner:
        run_config = tune.RunConfig(storage_path=self.folder, verbose=0, **(run or {}))
        tune_config = tune.TuneConfig(**options)
        return tune.Tuner(
            trainable, param_space=space, tune_config=tune_config, run_config=run_config
        )

    def fit(
        self, trainable: Any, space: Config, run: Config | None = None, **options: Any
    ) -> tune.ResultGrid:
        """For a search in which no trial may fail."""
        results = self.tuner(trainable, space, run, **options).fit()
        self.assertEqual(results.errors, [])
        return results

    def start(self, script: Path) -> subprocess.Popen[str]:
        package = str(Path(tuned_cluster.__file__).resolve().parents[1])
        process = subprocess.Popen(
            [sys.executable, script],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": package},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)


def save(metrics: Config, state: Any) -> None:
    """Reports with a checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "state").write_text(json.dumps(state))
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def state_in(checkpoint: tune.Checkpoint | None, default: Any = None) -> Any:
    if checkpoint is None:
        return default
    with checkpoint.as_directory() as folder:
        return json.loads(Path(folder, "state").read_text())
