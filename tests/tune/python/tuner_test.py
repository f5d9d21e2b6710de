"""Tuner and tune.run: their settings, their results, and stopping and restoring them."""

from __future__ import annotations

import ast
import contextlib
import io
import itertools
import math
import os
import signal
import time
import unittest
import unittest.mock
import uuid
from pathlib import Path
from typing import Any

from searches import Config, SearchTest, save, state_in

import tuned_cluster
from tuned_cluster import tune
from tuned_cluster.air.config import CheckpointConfig
from tuned_cluster.tune.schedulers import ASHAScheduler
from tuned_cluster.tune.search import ConcurrencyLimiter
from tuned_cluster.tune.search.optuna import OptunaSearch

EXAMPLES = Path(__file__).resolve().parents[3] / "docs/examples/python"


def curve(config: Config) -> None:
    for value in config["curve"]:
        if value is None:
            raise KeyError("no value")
        save({"loss": value, "inner": {"gain": -value}}, value)


def identity(config: Config) -> Config:
    return {"loss": config["x"]}


class Results(SearchTest):
    def test_the_best_by_each_metric_and_scope(self) -> None:
        curves = [[5, 0, 4], [3, 3, 3], [1, 1, 5], [-9, None], [2, 2, math.nan], [9, 9, math.inf]]
        results = self.tuner(curve, {"curve": tune.grid_search(curves)}).fit()
        self.assertEqual((len(results), results.num_terminated, results.num_errors), (6, 5, 1))
        self.assertIn("no value", str(results.errors[0]))
        self.assertIs(results[3].error, results.errors[0])
        self.assertIs(results.get_best_result("loss", "min"), results[1])
        self.assertIs(results.get_best_result("inner/gain", "max"), results[1])
        self.assertIs(results.get_best_result("loss", "min", scope="all"), results[0])
        self.assertIs(results.get_best_result("loss", "min", scope="avg"), results[2])
        self.assertIs(results.get_best_result("loss", "max"), results[2])
        self.assertIs(results.get_best_result("loss", "max", filter_nan_and_inf=False), results[5])
        with self.assertRaisesRegex(ValueError, "metric"):
            results.get_best_result()
        with self.assertRaisesRegex(RuntimeError, "missing"):
            results.get_best_result("missing", "min")

    def test_tables_and_checkpoints(self) -> None:
        space = {"curve": tune.grid_search([[5, 0, 4], [3, 2]]), "a": {"b": "text"}}
        results = self.fit(curve, space, metric="loss", mode="min")
        self.assertIs(results.get_best_result(), results[1])
        table = results.get_dataframe()
        self.assertEqual(list(table["loss"]), [4, 2])
        self.assertEqual(list(table["inner/gain"]), [-4, -2])
        self.assertEqual(list(table["config/a/b"]), ["text"] * 2)
        self.assertEqual(list(table["logdir"]), list(table["trial_id"]))
        self.assertEqual(list(results.get_dataframe("loss", "min")["training_iteration"]), [2, 2])
        first = results[0]
        self.assertEqual(list(first.metrics_dataframe["loss"]), [5, 0, 4])
        self.assertEqual([state_in(each) for each, _ in first.best_checkpoints], [5, 0, 4])
        self.assertEqual(state_in(first.checkpoint), 4)
        self.assertEqual(state_in(first.get_best_checkpoint("loss", "min")), 0)
        self.assertEqual(tune.Result.from_path(first.path).metrics, first.metrics)
        self.assertTrue(first.metrics["done"])
        self.assertTrue(Path(results.report_path).exists())

    def test_num_to_keep_keeps_the_best_and_the_newest(self) -> None:
        keep = CheckpointConfig(2, "loss", "min")
        results = self.fit(curve, {"curve": [5, 1, 2, 7, 9]}, {"checkpoint_config": keep})
        self.assertEqual([row["loss"] for _, row in results[0].best_checkpoints], [9, 2, 1])

    def test_tune_run_gives_an_analysis_and_raises_for_a_failed_trial(self) -> None:
        options: Config = {"storage_path": self.folder, "verbose": 0, "mode": "min"}
        space = {"curve": tune.grid_search([[5, 4], [1, 3]])}
        analysis = tune.run(
            curve, config=space, metric="loss", resources_per_trial={"cpu": 2}, **options
        )
        self.assertEqual(analysis.best_config, {"curve": [1, 3]})
        self.assertEqual(analysis.best_result["loss"], 3)
        self.assertEqual(state_in(analysis.best_checkpoint), 1)
        self.assertEqual(analysis.get_best_config("loss", "max"), {"curve": [5, 4]})
        self.assertEqual(analysis.results_df.loc[analysis.best_trial.trial_id]["loss"], 3)
        stored = tune.ExperimentAnalysis(analysis.experiment_path)
        self.assertEqual(stored.results, analysis.results)
        space = {"x": tune.grid_search([2, 1])}
        bare = tune.run(lambda config: config["x"], config=space, **options)
        self.assertEqual(bare.best_config, {"x": 1})
        with self.assertRaisesRegex(tune.TuneError, "did not complete"):
            tune.run(curve, config={"curve": [None]}, **options)

    def test_a_second_fit_under_a_name_keeps_the_first_ones_results(self) -> None:
        first, second = (self.fit(curve, {"curve": [x]}, {"name": "same"}) for x in (1, 2))
        self.assertEqual([state_in(each[0].checkpoint) for each in (first, second)], [1, 2])
        self.assertEqual(first.experiment_path, str(self.folder / "same"))
        for name, expected in (("same", [2]), ("same.fit1", [1]), ("same.fit2", [2])):
            stored = tune.Tuner.restore(self.folder / name, curve).get_results()
            self.assertEqual([result.metrics["loss"] for result in stored], expected)

    def test_unnamed_searches_of_one_second_each_restore_their_own_results(self) -> None:
        with unittest.mock.patch("time.strftime", return_value="now"):
            paths = [self.fit(identity, {"x": x}).experiment_path for x in (1, 2)]
        stored = [tune.Tuner.restore(path, identity).get_results() for path in paths]
        self.assertEqual([each[0].metrics["loss"] for each in stored], [1, 2])


class Settings(SearchTest):
    def test_the_searcher_alone_may_have_the_metric(self) -> None:
        searcher = ConcurrencyLimiter(OptunaSearch(metric="loss", mode="max", seed=1), 1)
        space = {"x": tune.uniform(0, 1)}
        results = self.fit(identity, space, search_alg=searcher, num_samples=30, reuse_actors=True)
        late = sorted(result.config["x"] for result in results[15:])
        self.assertGreater(late[7], 0.75)

    def test_a_time_budget_ends_an_endless_search_without_errors(self) -> None:
        def sleep(config: Config) -> None:
            time.sleep(600)

        self.assertLessEqual(len(self.fit(sleep, {}, num_samples=-1, time_budget_s=1)), 3)

    def test_fail_fast_starts_no_more_trials(self) -> None:
        def run(fail_fast: bool | str) -> tune.ResultGrid:
            failures = {"failure_config": tune.FailureConfig(fail_fast=fail_fast)}
            space = {"curve": [None]}
            return self.tuner(curve, space, failures, num_samples=12, max_concurrent_trials=1).fit()

        self.assertEqual(run(False).num_errors, 12)
        self.assertEqual(run(True).num_errors, 1)
        with self.assertRaisesRegex(Exception, "no value"):
            run("raise")

    def test_a_baseline_is_confirmed(self) -> None:
        space = {"x": tune.uniform(0, 1), "id": tune.sample_from(lambda: uuid.uuid4().hex)}
        results = self.fit(
            identity, space, metric="loss", mode="min", num_samples=3, baseline={"x": 2}, confirm=2
        )
        self.assertEqual((len(results), results[0].config["x"]), (3, 2))
        assert results.confirmation is not None
        gain = 2 - results.get_best_result().config["x"]
        self.assertAlmostEqual(results.confirmation["gain"]["mean"], gain)

    def test_init_sets_the_private_cluster_and_what_travels(self) -> None:
        for name, text in (("work/data.txt", "7"), ("work/one.py", "N = 1"), ("two.py", "N = 2")):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

        def look(config: Config) -> Config:
            modules = [__import__(name).N for name in ("one", "two")]
            return {"seen": [os.environ["COLOUR"], Path("data.txt").read_text(), *modules]}

        tuned_cluster.shutdown()
        runtime_env = {
            "env_vars": {"COLOUR": "red"},
            "working_dir": self.folder / "work",
            "py_modules": [self.folder / "two.py"],
        }
        tuned_cluster.init(num_cpus=64, resources={"disks": 2}, runtime_env=runtime_env)
        totals = tuned_cluster.cluster_resources()
        self.assertEqual((totals["CPU"], totals["disks"]), (64, 2))
        results = self.fit(tune.with_resources(look, {"cpu": 64, "disks": 1}), {})
        self.assertEqual(results[0].metrics["seen"], ["red", "7", 1, 2])

    def test_resources_may_follow_from_the_configs_constants(self) -> None:
        def cpus(config: Config) -> Config:
            return {"cpus": getattr(tune.get_context().get_trial_resources(), "head_cpus")}

        trainable = tune.with_resources(cpus, lambda config: {"cpu": config["job"]["threads"]})
        results = self.fit(trainable, {"job": {"threads": 2, "x": tune.uniform(0, 1)}})
        self.assertEqual(results[0].metrics["cpus"], 2)
        with self.assertRaisesRegex(NotImplementedError, "resources.*job/threads"):
            self.fit(trainable, {"job": {"threads": tune.choice([1, 2])}})

    def test_rays_variable_keeps_trials_in_the_scripts_directory(self) -> None:
        def look(config: Config) -> Config:
            return {"cwd": os.getcwd(), "origin": os.environ["TUNE_ORIG_WORKING_DIR"]}

        for value in ("0", "1"):
            with unittest.mock.patch.dict(os.environ, RAY_CHDIR_TO_TRIAL_DIR=value):
                (result,) = self.fit(look, {})
            self.assertEqual(result.metrics["origin"], os.getcwd())
            self.assertEqual(result.metrics["cwd"] == os.getcwd(), value == "0")

    def test_what_is_not_supported_is_named(self) -> None:
        class Saver(tune.Callback):
            def on_checkpoint(self, **info: Any) -> None:
                pass

        refused: Config = {
            "no Python actors or tasks": lambda: tuned_cluster.remote(identity),
            "brackets": lambda: ASHAScheduler(brackets=3),
            "sampler": lambda: OptunaSearch(sampler=object()),
            "restore": lambda: tune.run(identity, restore="somewhere"),
            "on_checkpoint": lambda: self.fit(identity, {}, {"callbacks": [Saver()]}),
            "scheduler=object": lambda: self.fit(identity, {}, scheduler=object()),
            "storage_path": lambda: tune.run(identity, storage_path="s3://bucket"),
        }
        for name, call in refused.items():
            with self.assertRaisesRegex(NotImplementedError, name):
                call()
        with self.assertRaisesRegex(ValueError, "metric"):
            self.fit(identity, {}, scheduler=ASHAScheduler())
        with self.assertRaisesRegex(tune.TuneError, "^constraints"):
            self.fit(identity, {}, constraints=["nonsense"])
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_notebook_gets_the_progress(self) -> None:
        with contextlib.redirect_stderr(io.StringIO()) as shown:
            tune.run(identity, config={"x": 1}, storage_path=self.folder)
        self.assertIn("1/1 trials", shown.getvalue())
        self.assertNotIn("best", shown.getvalue())  # It has no metric.

    def test_the_manuals_examples(self) -> None:
        for name, key in (("first_search.py", "rate"), ("trade_off.py", "width")):
            process = self.start(EXAMPLES / name)
            self.assertIn(key, ast.literal_eval(process.communicate()[0].splitlines()[0]))
            self.assertEqual(process.returncode, 0)


ENDLESS = """
import pathlib, signal, tempfile, time
from tuned_cluster import tune

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

def train(config, marks=pathlib.Path.cwd()):
    if tune.get_checkpoint():
        return {"found": pathlib.Path(tune.get_checkpoint().path, "state").read_text()}
    while True:
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "state").write_text("1")
            tune.report({"loss": 1}, checkpoint=tune.Checkpoint.from_directory(folder))
        (marks / "saved").touch()
        time.sleep(0.05)

run_config = tune.RunConfig(name="endless", storage_path="results", verbose=0)
tuner = tune.Tuner(train, run_config=run_config)
if pathlib.Path("saved").exists():
    tuner = tune.Tuner.restore("results/endless", train)
try:
    print([result.metrics["found"] for result in tuner.fit()])
except KeyboardInterrupt:
    print(len(tuner.get_results()))
"""


class Restoring(SearchTest):
    def test_failed_trials_stay_resume_or_restart_with_their_configs(self) -> None:
        full = self.folder / "full"

        def work(config: Config) -> None:
            start = state_in(tune.get_checkpoint(), 0)
            save({"start": start, "id": config["id"]}, start + 1)
            if full.exists():
                raise OSError("full")

        space = {"id": tune.sample_from(lambda: uuid.uuid4().hex)}
        retry = {"failure_config": tune.FailureConfig(max_failures=1)}
        for option, start in (("resume_errored", 2), ("restart_errored", 0)):
            self.assertFalse(tune.Tuner.can_restore(self.folder / option))
            full.touch()
            first = self.tuner(work, space, {"name": option, **retry}).fit()
            full.unlink()
            self.assertTrue(tune.Tuner.can_restore(self.folder / option))
            self.assertEqual(first[0].metrics["start"], 1)
            self.assertEqual(tune.Tuner.restore(first.experiment_path, work).fit().num_errors, 1)
            options: Config = {option: True, "param_space": space}
            (result,) = tune.Tuner.restore(first.experiment_path, work, **options).fit()
            self.assertIsNone(result.error)
            self.assertEqual(result.metrics["start"], start)
            self.assertEqual(result.config, first[0].config)
            self.assertEqual(result.metrics["id"], result.config["id"])

    def test_a_failed_trial_resumes_with_more_resources(self) -> None:
        def work(config: Config) -> None:
            start = state_in(tune.get_checkpoint(), 0)
            save({"start": start}, start + 1)
            if getattr(tune.get_context().get_trial_resources(), "head_cpus") < 2:
                raise MemoryError

        small, large = (tune.with_resources(work, {"cpu": count}) for count in (1, 2))
        first = self.tuner(small, {}).fit()
        (result,) = tune.Tuner.restore(first.experiment_path, large, resume_errored=True).fit()
        self.assertEqual((result.error, result.metrics["start"]), (None, 1))

    def test_after_a_change_each_point_has_one_result_and_no_outdated_one_wins(self) -> None:
        def work(config: Config, shift: int, fails_at: int | None) -> Config:
            if config["x"] == fails_at:
                raise ValueError("a bug")
            return {"loss": config["x"] + shift, "size": config["x"] + shift}

        faulty = tune.with_parameters(work, shift=0, fails_at=2)
        goals: list[Config] = [{"metric": "loss", "mode": "min"}, {}]
        for goal, (shift, losses) in itertools.product(goals, [(0, [1, 2, 3]), (10, [11, 12, 3])]):
            with self.subTest(goal=goal, shift=shift):
                first = self.tuner(faulty, {"x": tune.grid_search([1, 2, 3])}, **goal).fit()
                mended = tune.with_parameters(work, shift=shift, fails_at=None)
                results = tune.Tuner.restore(first.experiment_path, mended).fit()
                self.assertEqual([result.metrics["loss"] for result in results], losses)
                self.assertEqual([result.ranked for result in results], [True, True, not shift])
                self.assertIs(results.get_best_result("loss", "min"), results[0])
                self.assertIs(results.get_best_result("size", "min"), results[0])
                marks = results.get_dataframe().get("trial_ranked", [])
                self.assertEqual(list(marks), [True, True, False] if shift else [])

    def test_an_uploaded_search_is_restored_from_its_mirror(self) -> None:
        places: Config = {"storage_path": self.folder / "own", "upload": self.folder / "mirror"}
        tune.run(curve, config={"curve": [3]}, name="sent", verbose=0, **places)
        results = tune.Tuner.restore(self.folder / "mirror/sent", curve).get_results()
        self.assertEqual(state_in(results[0].checkpoint), 3)

    def test_a_signal_ends_the_search_and_restore_goes_on(self) -> None:
        script = self.folder / "script" / "endless.py"
        script.parent.mkdir()
        script.write_text(ENDLESS)
        endings = [(signal.SIGINT, os.killpg, 0, "1\n"), (signal.SIGINT, os.kill, 0, "1\n")]
        endings += [(each, os.kill, -each, "") for each in (signal.SIGTERM, signal.SIGKILL)]
        for number, send, status, output in endings:
            process = self.start(script)
            self.wait_until((self.folder / "saved").exists)
            search = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
            search_file = Path(Path(f"/proc/{search}/cmdline").read_text().split("\0")[2])
            send(process.pid, number)
            self.assertEqual((process.communicate()[0], process.returncode), (output, status))
            self.wait_until(lambda: has_ended(search))
            self.assertEqual(self.start(script).communicate()[0], "['1']\n")
            self.wait_until(lambda: not search_file.parent.exists())  # Another test may be at it.
            (self.folder / "saved").unlink()


def has_ended(process_id: str) -> bool:
    try:
        status = Path("/proc", process_id, "status").read_text()
    except OSError:
        return True
    return "(zombie)" in status and "Threads:\t1\n" in status


if __name__ == "__main__":
    unittest.main()
