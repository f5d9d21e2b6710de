"""Schedulers, stoppers and callbacks."""

from __future__ import annotations

import itertools
import threading
import unittest
from typing import Any

from searches import Config, SearchTest, save, state_in

from tuned_cluster import tune
from tuned_cluster.tune import schedulers, stopper
from tuned_cluster.tune.schedulers import PopulationBasedTraining

WORSE_AND_WORSE = {"x": tune.grid_search([1, 2, 3, 4])}
IN_TURN: Config = {"metric": "loss", "mode": "min", "max_concurrent_trials": 1}


def endless(config: Config) -> None:
    for step in itertools.count(1):
        tune.report({"loss": config["x"], "samples": 10 * step, "note": {"text": "fine"}})


def climb(config: Config) -> None:
    height, steps = state_in(tune.get_checkpoint(), (0, 0))
    while True:
        height, steps = height + config["optimizer"]["rate"], steps + 1
        if steps == config.get("fails_at"):
            raise OSError("full")
        save({"height": height, "seen": repr(config)}, (height, steps))


def lengths(results: tune.ResultGrid) -> list[int]:
    return [result.metrics["training_iteration"] for result in results]


class Schedulers(SearchTest):
    def test_asha_counts_iterations_or_any_metric(self) -> None:
        for scheduler in (
            schedulers.ASHAScheduler(max_t=9, grace_period=2),
            schedulers.ASHAScheduler("samples", max_t=90, grace_period=20),
        ):
            results = self.fit(endless, WORSE_AND_WORSE, scheduler=scheduler, **IN_TURN)
            self.assertEqual(lengths(results), [9, 2, 2, 2])

    def test_the_scheduler_alone_may_have_the_metric(self) -> None:
        rule = schedulers.MedianStoppingRule("training_iteration", "loss", "min", 3, 2)
        stop = {"stop": {"training_iteration": 6}}
        results = self.fit(endless, WORSE_AND_WORSE, stop, scheduler=rule, max_concurrent_trials=1)
        self.assertEqual(lengths(results), [6, 6, 3, 3])
        self.assertIs(results.get_best_result(), results[0])

    def test_the_median_rule_counts_seconds_by_default(self) -> None:
        rule = schedulers.MedianStoppingRule(grace_period=3600)
        stop = {"stop": {"samples": 50}}
        results = self.fit(endless, WORSE_AND_WORSE, stop, scheduler=rule, **IN_TURN)
        self.assertEqual(lengths(results), [5] * 4)

    def test_a_time_attr_that_nobody_reports_is_named(self) -> None:
        asha, stop = schedulers.ASHAScheduler("epoch"), {"stop": {"samples": 10}}
        with self.assertWarnsRegex(UserWarning, "epoch"):
            self.fit(endless, {"x": 1}, stop, scheduler=asha, **IN_TURN)

    def test_hyperband_plans_by_max_t_under_an_earlier_stop(self) -> None:
        space = {"optimizer": {"rate": tune.grid_search([1, 2, 3, 4])}}
        hyperband = schedulers.HyperBandScheduler(max_t=4, reduction_factor=2)
        stop = {"stop": {"training_iteration": 3}}
        results = self.fit(climb, space, stop, scheduler=hyperband, metric="height", mode="max")
        self.assertEqual(lengths(results), [1, 1, 2, 3])


class Populations(SearchTest):
    def evolve(self, space: Config, num_samples: int, **options: Any) -> tune.ResultGrid:
        pbt = PopulationBasedTraining(
            "training_iteration", "height", "max", perturbation_interval=2, **options
        )
        stop = {"stop": {"training_iteration": 8}}
        results = self.tuner(climb, space, stop, scheduler=pbt, num_samples=num_samples).fit()
        for result in results:
            self.assertEqual(result.metrics["seen"], repr(result.config))
        return results

    def test_clones_take_their_losers_places_with_a_whole_history(self) -> None:
        results = self.evolve(
            {"optimizer": {"rate": tune.grid_search([1.0, 2.0])}, "shape": tune.uniform(0, 1)},
            1,
            hyperparam_mutations={"optimizer": {"rate": tune.uniform(1, 2)}},
            resample_probability=0,
            perturbation_factors=(3,),
        )
        self.assertEqual(lengths(results), [8, 8])
        best = results.get_best_result()
        self.assertIn(best, list(results))
        history = best.metrics_dataframe
        self.assertEqual(list(history["training_iteration"]), list(range(1, 9)))
        self.assertEqual(list(history["config/optimizer/rate"]), [2, 2, 6, 6, 18, 18, 54, 54])
        self.assertEqual(list(history["height"]), list(history["config/optimizer/rate"].cumsum()))
        self.assertEqual(len(set(history["config/shape"])), 1)
        again = tune.Tuner.restore(results.experiment_path, climb).fit()
        self.assertEqual(again.get_best_result().metrics, best.metrics)

    def test_lists_functions_and_custom_explore_fn_change_constants(self) -> None:
        def explore(config: Config) -> Config:
            config["generation"] += 1
            config.pop("first", None)
            return config

        results = self.evolve(
            {"optimizer": {"rate": 1}, "act": None, "generation": 0, "first": True},
            2,
            hyperparam_mutations={
                "optimizer": {"rate": lambda: 2.9},
                "act": [abs],
                "added": lambda: (1, 2),
            },
            resample_probability=1,
            custom_explore_fn=explore,
            burn_in_period=4,
        )
        expected = {"optimizer": {"rate": 2}, "act": abs, "generation": 2, "added": (1, 2)}
        self.assertIn(expected, [result.config for result in results])
        self.assertEqual([result.metrics["height"] for result in results], [12, 12])

    def test_a_clone_with_nothing_left_to_train_is_no_result(self) -> None:
        def two_steps(config: Config) -> None:
            for step in range(state_in(tune.get_checkpoint(), 0), 2):
                save({"height": config["rate"]}, step + 1)

        pbt = PopulationBasedTraining(
            "training_iteration", "height", "max", 2, hyperparam_mutations={"rate": [9]}
        )
        results = self.fit(two_steps, {"rate": tune.grid_search([1, 2])}, scheduler=pbt)
        pairs = [(result.config["rate"], result.metrics["height"]) for result in results]
        self.assertEqual(pairs, [(1, 1), (2, 2)])

    def test_a_member_does_not_begin_with_the_state_of_a_reused_instance(self) -> None:
        class Climber(tune.Trainable):
            steps = 0

            def step(self) -> Config:
                self.steps += 1
                return {"height": self.steps}

            def save_checkpoint(self, checkpoint_dir: str) -> Config:
                return {"steps": self.steps}

            def load_checkpoint(self, checkpoint: Any) -> None:
                self.steps = checkpoint["steps"]

            def reset_config(self, new_config: Config) -> bool:
                return True

        pbt = PopulationBasedTraining(
            "training_iteration", "height", "max", 2, hyperparam_mutations={"rate": [1]}
        )
        stop = {"stop": {"training_iteration": 4}}
        results = self.fit(Climber, {}, stop, scheduler=pbt, num_samples=4, reuse_actors=True)
        self.assertEqual([result.metrics["height"] for result in results], [4] * 4)

    def test_a_failed_member_stays_among_the_results(self) -> None:
        space = {"optimizer": {"rate": 1}, "fails_at": tune.grid_search([None, None, 2])}
        results = self.evolve(space, 1, hyperparam_mutations={"optimizer": {"rate": [1, 2]}})
        self.assertEqual(sorted(lengths(results)), [1, 8, 8])
        self.assertEqual(results.num_errors, 1)


class Stoppers(SearchTest):
    def test_each_form_of_stop_ends_a_trial(self) -> None:
        for stop in (
            {"samples": 30, "training_iteration": 9},
            lambda trial_id, result: result["samples"] >= 30,
            stopper.MaximumIterationStopper(3),
            stopper.CombinedStopper(
                stopper.TimeoutStopper(600), stopper.TrialPlateauStopper("loss", 0.1, 2, 3)
            ),
        ):
            self.assertEqual(lengths(self.fit(endless, {"x": 1}, {"stop": stop})), [3])

    def test_a_bound_on_what_nobody_reports_is_named(self) -> None:
        with self.assertWarnsRegex(UserWarning, "stop.*'sampels'"):
            self.fit(endless, {"x": 1}, {"stop": {"sampels": 10, "training_iteration": 2}})

    def test_a_stopper_sees_all_trials_and_ends_the_search(self) -> None:
        class Budget(tune.Stopper):
            reports = 0

            def __call__(self, trial_id: str, result: Config) -> bool:
                self.reports += result["note"] == {"text": "fine"}
                return bool(result["training_iteration"] == 1 + result["config"]["x"])

            def stop_all(self) -> bool:
                return self.reports == 6

        results = self.fit(endless, WORSE_AND_WORSE, {"stop": (budget := Budget())}, **IN_TURN)
        self.assertEqual((lengths(results), budget.reports), ([2, 3, 1], 6))
        plateau = {"stop": stopper.ExperimentPlateauStopper("loss", top=3, patience=2)}
        self.assertEqual(lengths(self.fit(endless, WORSE_AND_WORSE, plateau, **IN_TURN)), [4])

    def test_a_stopper_that_cannot_be_pickled_prevents_only_restore(self) -> None:
        lock = threading.Lock()
        stop = {"stop": stopper.FunctionStopper(lambda trial_id, result: not lock.locked())}
        results = self.fit(endless, {"x": 1}, stop)
        self.assertEqual(lengths(results), [1])
        with self.assertRaisesRegex(RuntimeError, "lock"):
            tune.Tuner.restore(results.experiment_path, endless)

    def test_callbacks_follow_each_trial(self) -> None:
        events: dict[Any, list[Any]] = {}

        class Recorder(tune.Callback):
            def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
                events[trial.config["fails_at"]] = []

            def on_trial_result(
                self, iteration: int, trials: Any, trial: Any, result: Config, **info: Any
            ) -> None:
                events[trial.config["fails_at"]].append(result["height"])

            def on_trial_complete(
                self, iteration: int, trials: Any, trial: Any, **info: Any
            ) -> None:
                events[trial.config["fails_at"]].append(state_in(trial.checkpoint))

            def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
                events[trial.config["fails_at"]].append(trial.status)

            def on_experiment_end(self, trials: Any, **info: Any) -> None:
                events["end"] = [trial.status for trial in trials]

        space = {"optimizer": {"rate": 5}, "fails_at": tune.grid_search([2, 9])}
        self.tuner(climb, space, {"stop": {"height": 10}, "callbacks": [Recorder()]}).fit()
        expected = {2: [5, "ERROR"], 9: [5, 10, [10, 2]], "end": ["ERROR", "TERMINATED"]}
        self.assertEqual(events, expected)


if __name__ == "__main__":
    unittest.main()
