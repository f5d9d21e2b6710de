"""The trial's protocol from a shell, and tune.report in a script under `tuned run`."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

from trials import PACKAGE, Config, FolderTest, column, grid, last, run_file, trials_of

EXAMPLE = Path(__file__).resolve().parents[3] / "docs/examples/protocol"
HELPERS = """
tell() { echo "$1" >&4; }
ask() { tell "$1" && read -r answer <&4; }
report() { ask "{\\"type\\": \\"report\\", \\"metrics\\": $1}"; }
ask '{"type": "hello"}'
"""
SCRIPT = """
import sys, tempfile
from pathlib import Path
from tuned_cluster import tune

checkpoint = tune.get_checkpoint()
start = int(Path(checkpoint.path, "step").read_text()) if checkpoint else 0
for step in range(start + 1, 5):
    print("train loss: 7\\nval loss: 8")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "step").write_text(str(step))
        metrics = {"loss": float(sys.argv[1]) / 3 / step, "start": start}
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))
    if step == 2 and "crash" in sys.argv:
        sys.exit("crashed")
"""


class Shell(FolderTest):
    def speak(self, script: str, **keys: Any) -> list[Config]:
        self.write("speak.sh", HELPERS + script)
        return trials_of(run_file(self.folder, {"command": "sh speak.sh", "protocol": 1, **keys}))

    def test_the_manuals_script_runs_and_can_be_paused(self) -> None:
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)
        command = ["tuned", "run", str(self.folder / "search.yaml"), "--json"]
        trials = trials_of(subprocess.run(command, capture_output=True, text=True))
        self.assertEqual(last(trials, "loss")[1], (3 / 32) ** 2)
        self.assertEqual((trials[1]["dir"] / "checkpoint_000005/weight").read_text(), "2.90625\n")

        space = {"rate": {"grid": [0.1, 0.2, 0.5]}}
        keys = {"scheduler": "hyperband", "max_iterations": 5, "space": space}
        trials = trials_of(run_file(self.folder, {"command": "./train.sh", "protocol": 1, **keys}))
        self.assertGreater(trials[2]["attempts"], 1)
        self.assertEqual(column(trials[2], "loss"), [(3 / 2**step) ** 2 for step in range(1, 6)])

    def test_one_process_runs_many_trials_each_with_its_own_log(self) -> None:
        script = """
            while echo "loss=9 $answer"; report "{\\"loss\\": 1, \\"pid\\": $$}"; do
              ask '{"type": "next"}' || exit 0
            done"""
        trials = self.speak(script, **grid(3))
        self.assertEqual(len(set(last(trials, "pid"))), 1)
        for trial in trials:
            [line] = (trial["dir"] / "stdout.log").read_text().splitlines()
            told = json.loads(line.removeprefix("loss=9 "))
            self.assertEqual((told["protocol"], told["params"]), (1, trial["params"]))
        apart: list[Config] = [{"reuse_actors": False}, {"command": "sh speak.sh {x}"}]
        for keys in apart:
            self.assertEqual(len(set(last(self.speak(script, **grid(3), **keys), "pid"))), 3)

    def test_values_are_kept_as_they_were_reported(self) -> None:
        values = {"loss": 1, "val": {"acc": 0.5, "ok": True}, "tag": "a", "list": [1, 2]}
        [trial] = self.speak(f"report '{json.dumps(values)}'", name="same")
        self.assertEqual(trial["metrics"], {"loss": 1, "val/acc": 0.5, "val/ok": 1})
        written = (trial["dir"] / "result.json").read_text()
        self.assertLessEqual({*map(repr, values.items())}, {*map(repr, trial["rows"][0].items())})
        self.assertNotIn("val/acc", written)

    def test_a_bad_line_fails_the_trial_and_says_why(self) -> None:
        for script, reason in {
            "tell loss=1": "one JSON object on one line",
            """tell '{"type": "reprot"}'""": 'It sent: {"type": "reprot"}',
            """tell '{"type": "report"}'""": 'needs "metrics"',
            """tell '{"type": "report", "metrics": {}, "wait": 0}'""": "true or false",
            """tell '{"type": "saved"}'""": "not been asked to save",
            """ask '{"type": "report", "metrics": {}, "can_save": true}'""": "Send `saved`",
            """printf '{"type": "next"}' >&4""": "lacks a line break",
            """report '{"loss": 1, "done": true}'; report {}""": "after its last iteration",
            """tell '{"type": "error", "message": "no data"}'""": "failed: no data",
            """tell "$(head -c 200000 /dev/zero | tr '\\0' '[')" """: "at most 64 levels",
            "echo broken >&2; exit 3": "status 3.\nThe end of its error output:\nbroken",
            "echo loss=1": 'without reporting "loss"',
        }.items():
            with self.subTest(script):
                [trial] = self.speak(script)
                self.assertEqual(trial["state"], "failed")
                self.assertIn(reason, trial["error"])

    def test_a_trial_that_hangs_is_ended_and_the_next_gets_a_new_process(self) -> None:
        script = """case $answer in *'"x":0'*) touch kept; sleep 600; esac; report '{"loss": 1}'"""
        hung, other = self.speak(script, **grid(2), trial_timeout=8)
        self.assertIn("trial_timeout", hung["error"])
        self.assertTrue((hung["dir"] / "kept").exists())
        self.assertEqual(other["state"], "completed")

    def test_shared_files_are_not_in_the_trials_folder(self) -> None:
        self.write("data/value", "5")
        script = """test -e data || report "{\\"loss\\": $(cat "$TUNED_SHARED_DIR/data/value")}" """
        self.assertEqual(last(self.speak(script, shared_files=["data"]), "loss"), [5])

    def test_bad_keys_are_refused(self) -> None:
        cases: list[tuple[Config, str]] = [
            ({"protocol": 2}, "the version that this release speaks"),
            ({"protocol": 1, "parse": "(.*)"}, "Remove this key"),
            ({"fingerprints": {"missing": "1"}}, "no file of this name travels"),
        ]
        for keys, reason in cases:
            done = run_file(self.folder, {"command": "true", **keys})
            self.assertEqual(done.returncode, 2)
            self.assertIn(reason, done.stderr)


class Script(FolderTest):
    def search(self, *words: str, **keys: Any) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "train.py", "{x}", *words]
        env = {"PYTHONPATH": PACKAGE}
        return run_file(self.folder, {"command": command, "env": env, **keys})

    def setUp(self) -> None:
        super().setUp()
        self.write("train.py", SCRIPT)

    def test_reports_are_exact_and_a_crash_resumes_at_its_checkpoint(self) -> None:
        [trial] = trials_of(self.search("crash", max_failures=1))
        self.assertEqual(column(trial, "loss"), [1 / 3 / step for step in (1, 2, 3, 4)])
        self.assertEqual(column(trial, "start"), [0, 0, 2, 2])
        self.assertGreater(trial["metrics"]["wall_s"], 0)
        self.assertIn("val loss: 8", (trial["dir"] / "stdout.log").read_text())

    def test_it_ends_inside_its_last_report(self) -> None:
        [trial] = trials_of(self.search(max_iterations=2))
        self.assertEqual((trial["state"], trial["iteration"], trial["error"]), ("completed", 2, ""))
        self.assertEqual((trial["dir"] / "stdout.log").read_text().count("val loss"), 2)

    def test_with_repeats_each_run_gives_its_last_report(self) -> None:
        [trial] = trials_of(self.search(repeats=2))
        self.assertEqual(column(trial, "run/loss"), [1 / 3 / 4] * 2)

    def test_a_metric_printed_before_the_import_is_ambiguous_without_the_key(self) -> None:
        self.write("train.py", "print('loss: 9')" + SCRIPT)
        done = self.search()
        self.assertEqual(done.returncode, 2)
        self.assertIn("protocol: 1", done.stderr)
        self.assertEqual(last(trials_of(self.search(protocol=1)), "loss"), [1 / 3 / 4])

    def test_by_hand_it_prints_its_metrics_and_leaves_other_descriptors_alone(self) -> None:
        stale = {"TUNED_PROTOCOL_FD": "1", "TUNED_PROTOCOL_INODE": "1"}
        for variables in (dict[str, str](), stale):
            output = self.python("train.py", "12", **variables)
            self.assertTrue(output.endswith('{"loss": 1.0, "start": 0}\n'), output)
            self.assertNotIn("hello", output)
            self.assertEqual(os.listdir(self.folder), ["train.py"])


if __name__ == "__main__":
    unittest.main()
