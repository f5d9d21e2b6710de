"""Functions and Trainables in their trials."""

from __future__ import annotations

import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path
from typing import Any, Iterator

from trials import Config, FolderTest, column, grid, last, report_with_state, restored_state, run
from trials import run_file, trials_of
from tuned_cluster import _launch, tune


class Refusal(Exception):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(f"{code} {reason}")
        self.code = code


class Functions(FolderTest):
    def test_they_report_return_or_yield(self) -> None:
        def yields() -> Iterator[Any]:
            yield {"loss": 3}
            yield 4

        def trainable(config: Config) -> Any:
            if config["x"] == 0:
                tune.report({"loss": 1})
                return {"loss": 2}
            return yields() if config["x"] == 1 else 0.0

        trials = run(self.folder, trainable, grid(3))
        self.assertEqual([column(trial, "loss") for trial in trials], [[1, 2], [3, 4], [0.0]])
        self.assertEqual(last(run(self.folder, lambda _: None, metric=None), "trial_id"), [0])

    def test_values_come_back_as_they_were_reported(self) -> None:
        import numpy

        values = {"n": 2**60 + 1, "ok": False, "tag": "nan", "list": [1, "é"], "pair": (1, 2)}
        more = {"none": None, "deep": {"a": {"b": math.inf}}, "bytes": b"\xff", "huge": 10**30}
        scalars = {"f": numpy.float32(0.5), "i": numpy.int8(3), "b": numpy.bool_(True)}
        arrays = {"loss": numpy.array([0.25]), "array": numpy.arange(3), "nan": math.nan}
        [trial] = run(self.folder, lambda _: {**values, **more, **scalars, **arrays})
        [row] = trial["rows"]
        numbers = {"f": 0.5, "i": 3, "b": True, "loss": 0.25, "nan": math.nan}
        wanted: Config = {**values, **more, **numbers}
        self.assertEqual(repr({name: row[name] for name in wanted}), repr(wanted))
        self.assertEqual(row["array"].tolist(), [0, 1, 2])

    def test_a_stop_ends_it_inside_report_whatever_it_catches(self) -> None:
        def trainable(config: Config) -> None:
            for step in range(1, 10**9):
                try:
                    Path("step").write_text(str(step))
                    tune.report({"loss": 1, "val": {"step": step}})
                except (Exception, BaseException)[config["x"]]:
                    continue

        stops: list[tuple[Config, Any]] = [
            ({"max_iterations": 3}, None),
            ({}, {"training_iteration": 3}),
            ({}, {"val/step": 3}),
            ({}, lambda trial_id, result: trial_id and result["val"]["step"] == 3),
        ]
        for keys, stop in stops:
            trials = run(self.folder, trainable, {**grid(2), **keys}, stop=stop)
            self.assertEqual(last(trials, "training_iteration"), [3, 3])
            self.assertEqual((trials[0]["dir"] / "step").read_text(), "3")
        trials = run(self.folder, trainable, grid(1), stop={"time_total_s": 0.05})
        self.assertGreaterEqual(last(trials, "time_total_s")[0], 0.05)

    def test_a_quick_loop_hears_its_scheduler_and_a_target_with_its_files_in_step(self) -> None:
        def trainable(config: Config) -> None:
            for step in range(1, 10**9):
                Path("step").write_text(str(step))
                tune.report({"loss": config["x"] + 1 / step})

        asha = {"scheduler": {"asha": {"min_iterations": 10}}, "max_iterations": 100}
        trials = run(self.folder, trainable, {**grid(6), **asha})
        self.assertEqual([trials[0]["iteration"], trials[-1]["iteration"]], [100, 10])
        trials += run(self.folder, trainable, {**grid(1), "stop": {"target": 0.01}})
        for trial in trials:
            self.assertEqual((trial["dir"] / "step").read_text(), str(len(trial["rows"])))

    def test_it_resumes_at_its_latest_checkpoint_or_else_catches_up(self) -> None:
        crashed = str(self.folder / "crashed")

        def trainable(config: Config) -> None:
            start = restored_state() if config["x"] == 0 else 0
            for step in range(start + 1, 100):
                if step % 2 == 0:
                    report_with_state({"loss": step, "start": start}, step)
                    assert config["x"] == 1 or restored_state() == step
                else:
                    tune.report({"loss": step, "start": start})
                if step == 3 and not os.path.exists(mark := crashed + str(config["x"])):
                    Path(mark).touch()
                    raise ValueError("once")

        keys = {**grid(2), "max_failures": 1}
        trials = run(self.folder, trainable, keys, stop={"training_iteration": 5})
        self.assertEqual([column(trial, "loss") for trial in trials], [[1, 2, 3, 4, 5]] * 2)
        self.assertEqual(last(trials, "start"), [2, 0])
        self.assertFalse((trials[0]["dir"] / "error.pkl").exists())

    def test_a_clone_goes_on_from_its_sources_checkpoint(self) -> None:
        def trainable(config: Config) -> None:
            for step in range(restored_state() + 1, 100):
                report_with_state({"loss": config["x"], "step": step}, step)

        keys = {"space": {"x": {"uniform": [0, 1]}}, "num_samples": 4, "max_iterations": 6}
        trials = run(self.folder, trainable, {**keys, "scheduler": {"pbt": {"interval": 2}}})
        self.assertTrue(any(trial["cloned_from"] is not None for trial in trials))
        for trial in trials:
            self.assertEqual(column(trial, "step"), column(trial, "training_iteration"))

    def test_a_failure_comes_back_with_its_traceback_and_the_next_trial_runs(self) -> None:
        def trainable(config: Config) -> Any:
            if config["x"] == 0:
                raise Refusal(7, "no")
            if config["x"] == 1:
                raise ValueError("holds a lock", threading.Lock())
            if config["x"] == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            return "text" if config["x"] == 3 else {"loss": 1}

        for reuse in (False, True):
            trials = run(self.folder, trainable, grid(5), reuse_actors=reuse)
            own, unpicklable, killed, text, _ = (_launch.read_exception(t["dir"]) for t in trials)
            assert isinstance(own, Refusal)
            self.assertEqual((own.code, str(own)), (7, "7 no"))
            for traceback in (str(own.__cause__), trials[0]["error"]):
                self.assertIn('in trainable\n    raise Refusal(7, "no")', traceback)
                self.assertNotIn("runner.py", traceback)
            self.assertIsInstance(unpicklable, ValueError)
            self.assertIsNone(killed)
            self.assertIn("SIGKILL", trials[2]["error"])
            self.assertIn("a dict or a number", str(text))
            self.assertEqual(trials[4]["state"], "completed")

    def test_each_trial_has_its_own_logs_folder_context_and_data(self) -> None:
        def trainable(config: Config, seen: list[int]) -> Config:
            context = tune.get_context()
            seen.append(config["x"])
            print("out", context.get_trial_name(), context.get_experiment_name())
            subprocess.run(["sh", "-c", f"echo error {seen} >&2; touch made{config['x']}"])
            assert os.path.samefile(str(context.get_trial_dir()), ".")
            return {"loss": 1, "pid": os.getpid(), "parent": os.getppid()}

        for reuse in (False, True):
            wrapped = tune.with_parameters(trainable, seen=[])
            trials = run(self.folder, wrapped, grid(3), reuse_actors=reuse, name="own")
            self.assertEqual(len(set(last(trials, "pid"))), 1 if reuse else 3)
            self.assertEqual(len(set(last(trials, "parent"))), 1)
            for x, folder in enumerate(trial["dir"] for trial in trials):
                printed = (folder / "stdout.log").read_text()
                self.assertEqual(printed, f"out trainable_0000{x} own\n")
                self.assertEqual((folder / "stderr.log").read_text(), f"error [{x}]\n")
                self.assertEqual([file.name for file in folder.glob("made*")], [f"made{x}"])

    def test_a_trials_processes_end_and_its_open_files_are_flushed(self) -> None:
        pids = self.folder / "pid"

        def trainable(config: Config) -> Config:
            is_alive = pids.exists() and os.path.exists(f"/proc/{pids.read_text()}")
            pids.write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
            setattr(sys, "left_open", open("open.txt", "w"))
            getattr(sys, "left_open").write("buffered")
            return {"loss": is_alive}

        trials = run(self.folder, trainable, grid(2))
        self.assertEqual(last(trials, "loss"), [False, False])
        self.assertEqual((trials[0]["dir"] / "open.txt").read_text(), "buffered")


class Counter(tune.Trainable):
    def setup(self, config: Config, marks: str = "") -> None:
        self.marks, self.count, self.resets = marks, 0, 0

    def step(self) -> Config:
        self.count += 1
        if self.marks and self.count == 4 and not os.path.exists(self.marks + self.trial_id):
            Path(self.marks + self.trial_id).touch()
            raise ValueError("once")
        counts = {"count": self.count, "before": self.iteration, "resets": self.resets}
        return {"loss": self.config["x"], "done": self.count == 5, **counts}

    def save_checkpoint(self, checkpoint_dir: str) -> Config | None:
        Path(checkpoint_dir, "count").write_text(str(self.count))
        return {"count": self.count} if self.config["x"] == 0 else None

    def load_checkpoint(self, checkpoint: Any) -> None:
        if self.config["x"] == 0:
            self.count = checkpoint["count"]
        else:
            self.count = int(Path(checkpoint, "count").read_text())
        print("restored", self.count)

    def cleanup(self) -> None:
        Path(self.logdir, "cleaned").touch()


class Classes(FolderTest):
    def test_one_resumes_from_a_dict_or_a_folder(self) -> None:
        trainable = tune.with_parameters(Counter, marks=str(self.folder / "mark"))
        trials = run(self.folder, trainable, {**grid(2), "max_failures": 1}, checkpoint_frequency=2)
        for trial in trials:
            self.assertEqual(column(trial, "count"), [1, 2, 3, 4, 5])
            self.assertEqual(column(trial, "before"), [0, 1, 2, 3, 4])
            self.assertEqual((trial["dir"] / "stdout.log").read_text(), "restored 2\n")
            self.assertTrue((trial["dir"] / "cleaned").exists())

    def test_checkpoints_follow_the_frequency_and_the_end(self) -> None:
        cases: list[tuple[Config, Config, list[str]]] = [
            ({}, {}, ["5"]),
            ({}, {"stop": {"count": 3}}, ["3"]),
            ({}, {"checkpoint_at_end": False}, []),
            ({"max_iterations": 3}, {"checkpoint_at_end": False}, []),
            ({}, {"checkpoint_at_end": False, "checkpoint_frequency": 2}, ["4"]),
        ]
        for keys, options, saved in cases:
            [trial] = run(self.folder, Counter, keys, **options)
            files = trial["dir"].glob("checkpoint_*/count")
            self.assertEqual([file.read_text() for file in files], saved)

    def test_a_pause_saves_even_without_checkpoints_of_its_own(self) -> None:
        keys = {**grid(3), "scheduler": "hyperband", "max_iterations": 5}
        best = run(self.folder, Counter, keys, checkpoint_at_end=False)[0]
        self.assertIn("restored", (best["dir"] / "stdout.log").read_text())
        self.assertEqual(column(best, "count"), [1, 2, 3, 4, 5])

    def test_ctrl_c_saves_and_the_search_goes_on_from_there(self) -> None:
        running, resumed = self.folder / "running", self.folder / "resumed"

        class Endless(Counter):
            def step(self) -> Config:
                self.count += 1
                time.sleep(0.0005)
                return {"loss": self.count, "done": resumed.exists()}

        keys = _launch.prepare(running, Endless, lambda params, _: params, _launch.TrialOptions())
        keys.update(grid(1), name="same", storage=str(self.folder), metric="loss", quiet=True)
        (running / "search.json").write_text(json.dumps(keys))
        with subprocess.Popen(["tuned", "run", running / "search.json"]) as search:
            try:
                # From a thousand reports on, one has waited, and said that it can save.
                while len(_launch.read_reports(self.folder / "same/trials/000000")) < 1100:
                    self.assertIsNone(search.poll())
                    time.sleep(0.05)
            finally:
                search.send_signal(signal.SIGINT)
        self.assertEqual(search.returncode, 130)
        resumed.touch()
        [trial] = trials_of(run_file(running, keys))
        self.assertEqual(column(trial, "loss"), column(trial, "training_iteration"))
        printed = (trial["dir"] / "stdout.log").read_text()
        self.assertEqual(printed, f"restored {len(trial['rows']) - 1}\n")

    def test_reset_config_reuses_the_instance_until_it_declines(self) -> None:
        class Reused(Counter):
            def reset_config(self, new_config: Config) -> bool:
                self.count, self.resets = 0, self.resets + 1
                return bool(new_config["x"] != 2)

            def cleanup(self) -> None:
                super().cleanup()
                with open(cleanups, "a") as file:
                    file.write("once ")

        cleanups = self.folder / "cleanups"
        trials = run(self.folder, Reused, grid(4), reuse_actors=True)
        self.assertEqual(last(trials, "resets"), [0, 1, 0, 1])
        self.assertEqual(last(trials, "loss"), [0, 1, 2, 3])
        self.assertEqual(last(trials, "before"), [4] * 4)
        self.assertEqual(cleanups.read_text(), "once once ")
        self.assertEqual(last(run(self.folder, Reused, grid(2)), "resets"), [0, 0])

    def test_an_error_in_saving_fails_the_trial(self) -> None:
        class Broken(Counter):
            def save_checkpoint(self, checkpoint_dir: str) -> None:
                raise KeyError("unsaved")

        [trial] = run(self.folder, Broken)
        self.assertIsInstance(_launch.read_exception(trial["dir"]), KeyError)
        self.assertEqual(list(trial["dir"].glob("checkpoint_*")), [])


class Arguments(FolderTest):
    def test_resources_take_rays_spellings_and_survive_with_parameters(self) -> None:
        asked = {"cpu": 2, "GPU": 0.5, "custom_resources": {"disk": 1}}
        for trainable in (Counter, print):
            wrapped = tune.with_parameters(tune.with_resources(trainable, asked), a=1)
            self.assertEqual(_launch.resources_of(wrapped), {"CPU": 2, "GPU": 0.5, "disk": 1})
            self.assertIsNone(_launch.resources_of(trainable))

    def test_bad_ones_are_refused_at_once(self) -> None:
        lock = threading.Lock()
        with self.assertRaisesRegex(TypeError, "cannot be pickled.*lock"):
            run(self.folder, lambda _: lock)
        with self.assertRaisesRegex(ValueError, "`checkpoint_frequency` is for classes"):
            run(self.folder, print, checkpoint_frequency=1)
        with self.assertRaisesRegex(ValueError, "val/loss"):
            run(self.folder, print, stop={"val": {"loss": 1}})
        with self.assertRaisesRegex(ValueError, "subclass of tune.Trainable"):
            tune.with_parameters(dict)
        with self.assertRaisesRegex(ValueError, "'gpu' needs a number"):
            tune.with_resources(print, {"gpu": -1})

    def test_a_checkpoints_copy_has_its_files_and_metadata(self) -> None:
        checkpoint = tune.Checkpoint.from_directory(self.write("a/b/file", "text").parents[1])
        checkpoint.set_metadata({"one": 1})
        checkpoint.update_metadata({"two": 2})
        copy = checkpoint.to_directory(self.folder / "copy")
        self.assertEqual(Path(copy, "b/file").read_text(), "text")
        self.assertEqual(tune.Checkpoint(copy).get_metadata(), {"one": 1, "two": 2})


if __name__ == "__main__":
    unittest.main()
