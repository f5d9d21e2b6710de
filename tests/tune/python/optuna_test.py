"""Optuna studies as its users write them, with only the sampler changed."""

import copy
import gc
import itertools
import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import optuna
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from tuned_cluster.optuna import Sampler, _connection

EXAMPLE = Path(__file__).resolve().parents[3] / "docs" / "examples" / "optuna_study.py"
Objective = Callable[[Any], Any]

optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial: Any) -> Any:
    return (trial.suggest_float("x", -10, 10) - 2) ** 2 + (trial.suggest_float("y", -5, 5) + 1) ** 2


def classifiers(trial: Any) -> Any:
    """0 for a forest of depth 12 with 0.3 of the features."""
    model = trial.suggest_categorical("model", ["svm", "forest", "knn"])
    if model == "knn":
        return 1 + abs(trial.suggest_int("neighbours", 1, 50) - 7) / 50
    if model == "forest":
        depth = trial.suggest_int("depth", 2, 32, log=True)
        return math.log(depth / 12) ** 2 + 4 * (trial.suggest_float("features", 0, 1) - 0.3) ** 2
    loss = 0.6 + (math.log10(trial.suggest_float("c", 1e-4, 1e4, log=True)) - 1) ** 2 / 8
    if trial.suggest_categorical("kernel", ["linear", "rbf"]) == "rbf":
        loss += abs(math.log10(trial.suggest_float("gamma", 1e-4, 1, log=True)) + 2) / 4 - 0.1
    return loss


def searched(objective: Objective, trials: int, seed: int = 1, **options: Any) -> Any:
    study = optuna.create_study(sampler=Sampler(seed), **options)
    study.optimize(objective, n_trials=trials)
    return study


def params_of(study: Any) -> list[Any]:
    return [trial.params for trial in study.trials]


def num_distinct(study: Any) -> int:
    return len({repr(sorted(params.items())) for params in params_of(study)})


def all_children() -> set[int]:
    """With those that have ended, and that nobody has waited for."""
    found = set()
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(file.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                found.add(int(file.parent.name))
        except OSError:
            continue
    return found


class Case(unittest.TestCase):
    def setUp(self) -> None:
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        gc.collect()
        self.earlier_children = all_children()

    def children(self) -> set[int]:
        return all_children() - self.earlier_children

    def storage(self) -> str:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return f"sqlite:///{folder.name}/studies.db"


class Spaces(Case):
    def test_the_manuals_study(self) -> None:
        ran = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True)
        self.assertEqual(ran.stdout, "3.0\n", ran.stderr)

    def test_every_kind_of_parameter_is_learned(self) -> None:
        def objective(trial: Any) -> Any:
            self.assertEqual(trial.suggest_int("one", 4, 4), 4)
            self.assertEqual(trial.suggest_float("", 0.5, 0.5), 0.5)
            self.assertIsNone(trial.suggest_categorical("only", [None]))
            rate = trial.suggest_float("learning `rate`", 1e-6, 1, log=True)
            dropout = trial.suggest_float("dropout", 0.1, 0.7, step=0.1)
            units = trial.suggest_int("units", 10, 100, step=15)
            width = trial.suggest_int("width", 1, 1024, log=True)
            batch = trial.suggest_categorical("batch", [16, 32, 64, 128])
            self.assertAlmostEqual(dropout * 10, round(dropout * 10))
            self.assertTrue(0.1 <= dropout <= 0.7 and 1e-6 <= rate <= 1 and 1 <= width <= 1024)
            self.assertIn(units, range(10, 101, 15))
            self.assertEqual({type(units), type(width), type(batch)}, {int})
            gaps = [math.log10(rate) + 3, 5 * (dropout - 0.3), (units - 70) / 30,
                    math.log10(width / 40), math.log2(batch / 64)]
            return -sum(gap**2 for gap in gaps)

        self.assertGreater(searched(objective, 60, direction="maximize").best_value, -0.1)

    def test_a_choice_may_be_any_value(self) -> None:
        choices = [None, True, 2, 2.5, "2", "", "null", "\0", math.inf, math.nan, 2**70]
        seen = []

        def objective(trial: Any) -> float:
            seen.append(trial.suggest_categorical("choice", choices))
            return 0

        searched(objective, len(choices))
        self.assertCountEqual(map(repr, seen), map(repr, choices))

    def test_extreme_ranges(self) -> None:
        def objective(trial: Any) -> float:
            self.assertTrue(0 <= trial.suggest_int("huge", 0, 2**80) <= 2**80)
            self.assertTrue(math.isfinite(trial.suggest_float("wide", -1e308, 1e308)))
            self.assertGreater(trial.suggest_float("tiny", 1e-310, 1e-300, log=True), 0)
            return float(trial.suggest_float("fine", 0, 1, step=1e-13))

        self.assertLess(searched(objective, 15).best_value, 0.1)

    def test_branches_are_learned(self) -> None:
        for seed in range(3):
            with self.subTest(seed):
                self.assertLess(searched(classifiers, 60, seed).best_value, 1e-3)

    def test_a_loop_of_layers_is_learned(self) -> None:
        def objective(trial: Any) -> Any:
            layers = trial.suggest_int("layers", 1, 4)
            shares = [trial.suggest_float(f"share_{layer}", 0, 1) for layer in range(layers)]
            return abs(layers - 3) / 2 + sum((share - 0.7) ** 2 for share in shares)

        self.assertLess(searched(objective, 60).best_value, 1e-3)

    def test_a_branch_on_a_real_is_learned(self) -> None:
        def objective(trial: Any) -> Any:
            x = trial.suggest_float("x", 0, 1)
            return (x - 0.8) ** 2 + ((trial.suggest_float("y", 0, 1) - 0.2) ** 2 if x > 0.5 else 1)

        self.assertLess(searched(objective, 50).best_value, 1e-4)

    def test_a_range_may_depend_on_another_parameter(self) -> None:
        def objective(trial: Any) -> Any:
            low = trial.suggest_float("low", 0, 100)
            high = trial.suggest_float("high", low, low + 1)
            count = trial.suggest_int("count", 1, 1 + int(low))
            self.assertTrue(low <= high <= low + 1 and 1 <= count <= 1 + low)
            return (low / 100 - 0.6) ** 2 + (high - low - 0.25) ** 2 + (count / 100 - 0.2) ** 2

        self.assertLess(searched(objective, 50).best_value, 1e-3)

    def test_earlier_trials_still_count_after_a_range_is_widened(self) -> None:
        def within(limit: int) -> Objective:
            return lambda trial: (trial.suggest_float("x", -limit, limit) - 2) ** 2

        study = searched(within(5), 20)
        study.optimize(within(50), n_trials=12)
        self.assertLess(min(trial.value for trial in study.trials[21:]), 1e-3)

    def test_a_small_space_is_used_up_before_a_point_repeats(self) -> None:
        def objective(trial: Any) -> Any:
            return trial.suggest_int("a", 1, 4) + len(trial.suggest_categorical("b", ["x", "yy"]))

        study = searched(objective, 8)
        self.assertEqual(num_distinct(study), 8)
        study.optimize(objective, n_trials=20)
        self.assertEqual([trial.state for trial in study.trials], [TrialState.COMPLETE] * 28)

    def test_names_may_be_new_in_each_trial(self) -> None:
        study = searched(lambda trial: trial.suggest_float(f"x{trial.number}", 0, 1), 12)
        self.assertEqual(len({trial.value for trial in study.trials}), 12)


class Goals(Case):
    def test_two_objectives_get_a_front(self) -> None:
        def objective(trial: Any) -> Any:
            x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", -1, 1)
            return x + 5 * y**2, x - 5 * y**2

        study = searched(objective, 40, directions=["minimize", "maximize"])
        near = [trial.params["x"] for trial in study.best_trials if abs(trial.params["y"]) < 0.05]
        self.assertGreater(len(near), 10)
        self.assertGreater(max(near) - min(near), 0.7)

    def test_constraints_are_stored_and_met(self) -> None:
        def objective(trial: Any) -> Any:
            value = bowl(trial)
            trial.set_user_attr("excess", trial.params["x"] - 1)
            return value

        sampler = Sampler(1, constraints_func=lambda trial: (trial.user_attrs["excess"], -math.inf))
        study = optuna.create_study(sampler=sampler)
        study.add_trial(searched(bowl, 1, seed=2).trials[0])
        study.optimize(objective, n_trials=40)
        trials = study.trials[1:]
        for trial in trials:
            self.assertEqual(trial.system_attrs["constraints"][0], trial.params["x"] - 1)
        self.assertLess(min(trial.value for trial in trials if trial.params["x"] <= 1), 1.1)

    def test_a_constraint_cannot_be_nan(self) -> None:
        study = optuna.create_study(sampler=Sampler(constraints_func=lambda trial: [math.nan]))
        with self.assertRaisesRegex(ValueError, "NaN"):
            study.optimize(bowl, n_trials=1)

    def test_pruned_trials_teach_by_their_reports(self) -> None:
        def objective(trial: Any) -> Any:
            final = bowl(trial)
            for step in range(9):
                trial.report(final + 9 / (1 + step), step)
                if trial.should_prune():
                    raise optuna.TrialPruned
            return final + 1

        for pruner in (optuna.pruners.MedianPruner(), optuna.pruners.HyperbandPruner(1, 9)):
            with self.subTest(type(pruner).__name__):
                study = searched(objective, 40, pruner=pruner, study_name="brackets follow names")
                self.assertIn(TrialState.PRUNED, [trial.state for trial in study.trials])
                self.assertLess(study.best_value, 1.02)

    def test_reports_alone_lead_to_the_minimum(self) -> None:
        def objective(trial: Any) -> None:
            trial.report(bowl(trial), 0)
            raise optuna.TrialPruned

        trials = searched(objective, 30).trials
        self.assertLess(min(trial.intermediate_values[0] for trial in trials), 0.02)

    def test_failures_of_every_kind_are_avoided(self) -> None:
        for outcome in (ArithmeticError, optuna.TrialPruned, math.nan, math.inf):
            def objective(trial: Any) -> Any:
                value = bowl(trial)
                if trial.params["x"] > -2:
                    return value
                if isinstance(outcome, float):
                    return outcome
                raise outcome

            with self.subTest(outcome):
                study = optuna.create_study(sampler=Sampler(1))
                study.optimize(objective, n_trials=40, catch=(ArithmeticError,))
                self.assertLess(study.best_value, 0.02)
                self.assertLess(sum(params["x"] <= -2 for params in params_of(study)[15:]), 6)


class Studies(Case):
    def test_a_seed_repeats_a_study(self) -> None:
        first = params_of(searched(classifiers, 25))
        self.assertEqual(params_of(searched(classifiers, 25)), first)
        self.assertNotEqual(params_of(searched(classifiers, 5, seed=2)), first[:5])
        unseeded = [optuna.create_study(sampler=Sampler()).ask() for _ in range(2)]
        self.assertNotEqual(*map(bowl, unseeded))

    def test_enqueued_trials_keep_their_values(self) -> None:
        study = searched(classifiers, 50)
        study.enqueue_trial({"model": "knn", "neighbours": 99})
        for _ in range(6):
            study.enqueue_trial({"model": "forest", "depth": 11})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of the value outside its range.
            study.optimize(classifiers, n_trials=9)
        outside, *partial = params_of(study)[50:57]
        self.assertEqual(outside, {"model": "knn", "neighbours": 99})
        self.assertEqual({params["depth"] for params in partial}, {11})
        self.assertLess(min(abs(params["features"] - 0.3) for params in partial), 0.01)

    def test_a_partial_fixed_sampler_gets_the_best_of_the_rest(self) -> None:
        def valley(trial: Any) -> Any:
            x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
            return (x - y) ** 2 + y**2

        study = searched(valley, 15)
        sampler = study.sampler
        study.sampler = optuna.samplers.PartialFixedSampler({"y": 3}, sampler)
        study.optimize(valley, n_trials=15)
        self.assertLess(min(trial.value for trial in study.trials[15:]), 9.05)
        study.sampler = sampler
        study.optimize(valley, n_trials=5)
        self.assertNotIn(3, [params["y"] for params in params_of(study)[30:]])

    def test_thousands_of_added_trials_are_learned_and_sent_once(self) -> None:
        study = optuna.create_study(sampler=Sampler(1))
        ranges = {"x": FloatDistribution(-10, 10), "y": FloatDistribution(-5, 5)}
        for x, y in itertools.product(range(-25, 25), range(-20, 20)):
            params = {"x": x * 0.4 + 0.2, "y": y * 0.25 + 0.125}
            value = bowl(optuna.trial.FixedTrial(params))
            study.add_trial(create_trial(params=params, distributions=ranges, value=value))
        study.optimize(bowl, n_trials=1)
        with mock.patch.object(_connection, "_line", wraps=_connection._line) as line:
            study.optimize(bowl, n_trials=40)
        self.assertEqual(line.call_count, 2 * 40)
        self.assertLess(study.best_value, 0.005)

    def test_a_study_goes_on_from_its_storage(self) -> None:
        storage = self.storage()
        searched(classifiers, 35, storage=storage, study_name="kept")
        study = optuna.load_study(study_name="kept", storage=storage, sampler=Sampler(1))
        study.optimize(classifiers, n_trials=20)
        self.assertLess(min(trial.value for trial in study.trials[35:]), 2e-3)

    def test_ask_and_tell_in_batches(self) -> None:
        study = optuna.create_study(sampler=Sampler(1))
        ranges = {"x": FloatDistribution(-10, 10), "y": FloatDistribution(-5, 5)}
        for _ in range(8):
            batch = [study.ask(ranges) for _ in range(5)]
            for trial in reversed(batch):
                study.tell(trial.number, bowl(trial))
        self.assertEqual(num_distinct(study), 40)
        self.assertLess(study.best_value, 0.05)

    def test_threads(self) -> None:
        together = threading.Barrier(4, timeout=300)

        def objective(trial: Any) -> Any:
            trial.suggest_float("x", -10, 10)
            if trial.number < 20:
                together.wait()
            return bowl(trial)

        study = optuna.create_study(sampler=Sampler(1))
        study.optimize(objective, n_trials=60, n_jobs=4)
        self.assertEqual(len(study.get_trials(states=[TrialState.COMPLETE])), 60)
        self.assertLess(study.best_value, 0.05)
        self.assertEqual(len(self.children()), 1)

    def test_forked_processes_share_a_storage_and_a_seed(self) -> None:
        url = self.storage()
        study = searched(bowl, 2, storage=url, study_name="shared")

        def work() -> None:
            patient = {"connect_args": {"timeout": 300}}
            storage = optuna.storages.RDBStorage(url, engine_kwargs=patient)
            own = optuna.load_study(study_name="shared", storage=storage, sampler=study.sampler)
            own.optimize(bowl, n_trials=15)

        workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            self.assertEqual(worker.exitcode, 0)
        self.assertEqual(len({params["x"] for params in params_of(study)[:8]}), 8)
        study.optimize(bowl, n_trials=3)
        self.assertLess(study.best_value, 0.05)

    def test_one_sampler_serves_two_studies(self) -> None:
        sampler, storage = Sampler(1), optuna.storages.InMemoryStorage()
        one, other = (optuna.create_study(sampler=sampler, storage=storage) for _ in range(2))
        for _ in range(20):
            one.optimize(bowl, n_trials=1)
            other.optimize(classifiers, n_trials=1)
        self.assertEqual(params_of(one), params_of(searched(bowl, 20)))
        self.assertEqual(params_of(other), params_of(searched(classifiers, 20)))

    def test_a_study_that_is_made_again_starts_afresh(self) -> None:
        options = {"storage": optuna.storages.RDBStorage(self.storage()), "study_name": "again"}
        with mock.patch("optuna.storages.get_storage", lambda storage: storage):
            study = searched(lambda trial: -bowl(trial), 12, **options)
            optuna.delete_study(**options)
            study = optuna.create_study(sampler=study.sampler, **options)
        study.optimize(bowl, n_trials=25)
        self.assertLess(study.best_value, 0.05)

    def test_copies_go_on_by_themselves(self) -> None:
        study = searched(bowl, 15)
        for each in (pickle.loads(pickle.dumps(study)), copy.deepcopy(study), study):
            each.optimize(bowl, n_trials=12)
            self.assertEqual(len(each.trials), 27)
            self.assertLess(each.best_value, 0.02)
        fresh = optuna.create_study(sampler=pickle.loads(pickle.dumps(study.sampler)))
        fresh.optimize(bowl, n_trials=15)
        self.assertEqual(params_of(fresh), params_of(study)[:15])


class Processes(Case):
    def test_a_process_ends_with_its_study_or_its_sampler(self) -> None:
        study = searched(bowl, 2)
        self.assertEqual(len(self.children()), 1)
        sampler, study = study.sampler, None
        gc.collect()
        self.assertEqual(self.children(), set())
        study = optuna.create_study(sampler=sampler)
        study.optimize(bowl, n_trials=2)
        sampler = study.sampler = None
        gc.collect()
        self.assertEqual(self.children(), set())

    def test_many_studies_need_few_processes(self) -> None:
        studies = [searched(bowl, 1) for _ in range(20)]
        studies[0].optimize(bowl, n_trials=25)
        self.assertEqual(len(self.children()), 16)
        self.assertLess(studies[0].best_value, 0.05)

    def test_a_killed_process_is_replaced(self) -> None:
        study = searched(bowl, 15)
        (child,) = self.children()
        os.kill(child, signal.SIGKILL)
        study.optimize(bowl, n_trials=12)
        self.assertLess(study.best_value, 0.02)

    def test_a_study_goes_on_after_an_interrupt_between_request_and_answer(self) -> None:
        study = searched(bowl, 15)
        with mock.patch("os.read", side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, study.optimize, bowl, n_trials=1)
        self.assertEqual(self.children(), set())
        study.optimize(bowl, n_trials=12)
        self.assertLess(study.best_value, 0.02)

    def test_no_process_outlives_the_program(self) -> None:
        script = (
            "import optuna, sys, tuned_cluster.optuna\n"
            "study = optuna.create_study(sampler=tuned_cluster.optuna.Sampler())\n"
            "study.ask().suggest_int('x', 0, 9)\n"
            "print(flush=True)\n"
            "sys.stdin.read()\n"
        )
        for cause in (signal.SIGINT, signal.SIGKILL):
            pipe = subprocess.PIPE
            with self.subTest(cause), subprocess.Popen(
                [sys.executable, "-c", script], stdin=pipe, stdout=pipe, stderr=pipe,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as program:
                assert program.stdout and program.stderr
                self.assertEqual(program.stdout.readline(), b"\n")
                os.killpg(program.pid, cause)
                # tuned shares standard error, which therefore ends only once it has exited.
                errors = program.communicate(timeout=300)[1]
                self.assertEqual(program.returncode, -cause, errors)


if __name__ == "__main__":
    unittest.main()
