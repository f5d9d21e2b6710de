"""Runs the scripts in programs/tutorials/, each of which checks its own results.

With `--ray PYTHON` first, that Python runs them under Ray, with only the package renamed.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


class Tutorials(unittest.TestCase):
    package = "tuned_cluster"
    command = ["env", f"PYTHONPATH={ROOT}/tune/python", sys.executable]

    def test_each_scripts_assertions_hold(self) -> None:
        sources = sorted(HERE.glob("programs/tutorials/*.py"))
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.name), tempfile.TemporaryDirectory() as folder:
                script, storage = Path(folder, source.name), Path(folder, "results")
                script.write_text(source.read_text().replace("tuned_cluster", self.package))
                storage.mkdir()
                done = subprocess.run(
                    [*self.command, script, storage], cwd=folder, capture_output=True, text=True
                )
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--ray"]:
        Tutorials.package = "ray"
        Tutorials.command = [f"{ROOT}/benchmarks/peers/offline", sys.argv[2]]
        del sys.argv[1:3]
    unittest.main()
