"""Search spaces, from the script to the trial and back."""

from __future__ import annotations

import collections
import itertools
import math
import random
import unittest
import uuid
from typing import Any

import numpy
from searches import Config, SearchTest

from tuned_cluster import tune
from tuned_cluster.tune.search import AutoSearch, BasicVariantGenerator


def echo(config: Config) -> Config:
    return {"seen": repr(config), "loss": 1.0}


class Domains(SearchTest):
    def configs(self, space: Config, **options: Any) -> list[Config]:
        results = self.fit(echo, space, reuse_actors=True, **options)
        for result in results:
            self.assertEqual(result.metrics["seen"], repr(result.config))
        return [result.config for result in results]

    def test_bounds_and_rounding_are_rays_in_a_search_and_in_sample(self) -> None:
        listed: Config = {
            "randint": (tune.randint(-1, 2), {-1, 0, 1}),
            "lograndint": (tune.lograndint(1, 4), {1, 2, 3}),
            "qrandint": (tune.qrandint(-7, 3, 3), {-6, -3, 0, 3}),
            "qrandint by 1": (tune.qrandint(0, 2), {0, 1}),
            "qlograndint": (tune.qlograndint(1, 7, 2), {2, 4, 6}),
            "quniform": (tune.quniform(0.5, 1.5, 0.5), {0.5, 1.0, 1.5}),
            "qloguniform": (tune.qloguniform(2, 6, 2), {2.0, 4.0, 6.0}),
        }
        space: Config = {name: domain for name, (domain, _) in listed.items()}
        space.update(log=tune.loguniform(1e-6, 1), bell=tune.qrandn(10, 2, 0.5))
        configs = self.configs(space, num_samples=150, seed=1)
        searched = {name: [config[name] for config in configs] for name in space}
        sampled = {name: space[name].sample(size=150, random_state=1) for name in space}
        for values in (searched, sampled):
            for name, (_, expected) in listed.items():
                self.assertEqual(set(map(repr, values[name])), set(map(repr, expected)), name)
            self.assertAlmostEqual(numpy.log10(values["log"]).mean(), -3, delta=0.5)
            self.assertAlmostEqual(numpy.std(values["bell"]), 2, delta=0.5)
            self.assertEqual({value % 0.5 for value in values["bell"]}, {0})

    def test_num_samples_repeats_a_grid_and_a_small_space(self) -> None:
        grid = self.configs({"x": tune.grid_search([1, 1, "1"])}, num_samples=2)
        self.assertEqual(collections.Counter(config["x"] for config in grid), {1: 4, "1": 2})
        self.assertEqual(self.configs({"x": 1}, num_samples=3), [{"x": 1}] * 3)
        self.assertEqual(len(self.configs({"x": tune.choice([1, 2])}, num_samples=5)), 5)

    def test_any_object_and_any_key_reach_the_trial(self) -> None:
        values: list[Any] = [None, (1, 2), [], math.sqrt, dict, "<None>", "", "a\nb", True, 1, 1.0]
        values += [2**70, math.inf, "true", "null", "{x}", "é🚀", numpy.int8(4), {"k": [1]}]
        odd: Any = {key: tune.choice([key]) for key in ("", "<<", "a=b", "a/b", "\0", "seed", 3)}
        space = {"x": tune.grid_search(values), "a": {"b": tune.choice([0])}, **odd}
        configs = self.configs(space)
        self.assertCountEqual([repr(config["x"]) for config in configs], map(repr, values))
        self.assertEqual(configs[0], {"x": configs[0]["x"], "a": {"b": 0}, **{k: k for k in odd}})

    def test_domains_nest_in_lists_tuples_and_choices(self) -> None:
        model = tune.choice([{"kind": "a", "n": tune.randint(5, 6)}, {"kind": "b"}])
        space = {"sizes": [tune.grid_search([1, 2]), (3, tune.randint(4, 5))], "model": model}
        configs = self.configs(space, num_samples=8, seed=1)
        self.assertEqual({repr(c["sizes"]) for c in configs}, {"[1, (3, 4)]", "[2, (3, 4)]"})
        models = {repr(config["model"]) for config in configs}
        self.assertEqual(models, {"{'kind': 'a', 'n': 5}", "{'kind': 'b'}"})

    def test_sample_from_runs_once_for_each_trial_in_the_script(self) -> None:
        counter = itertools.count().__next__
        numbers = list(range(100))
        space = {
            "sum": tune.sample_from(lambda spec: spec.config.inner.n + spec.config["x"]),
            "inner": {"n": tune.sample_from(lambda _: numbers.pop(0))},
            "x": tune.grid_search([10, 20]),
            "twice": tune.sample_from(lambda config: [config["sum"]] * 2),
            "id": tune.sample_from(lambda: uuid.uuid4()),
            "drawn": tune.sample_from(lambda config: tune.choice([config["x"]])),
            "count": tune.sample_from(lambda: counter()),
        }
        configs = self.configs(
            space, num_samples=3, search_alg=AutoSearch(), metric="loss", mode="min"
        )
        self.assertEqual([config["inner"]["n"] for config in configs], list(range(6)))
        self.assertEqual(len({config["id"] for config in configs}), 6)
        for config in configs:
            self.assertEqual(config["twice"], [config["count"] + config["drawn"]] * 2)

    def test_an_exception_of_sample_from_is_raised_by_fit(self) -> None:
        with self.assertRaises(ZeroDivisionError):
            self.configs({"x": tune.sample_from(lambda: 1 / 0)})
        with self.assertRaisesRegex(ValueError, "x depends on itself"):
            self.configs({"x": tune.sample_from(lambda config: config["x"])})

    def test_first_points_may_lie_outside_the_space(self) -> None:
        space = {"a": {"x": tune.uniform(0, 1)}, "act": tune.choice([abs, len]), "n": 1}
        points: list[Config] = [{"a": {"x": 5.0}, "act": len, "n": 2}, {"a/x": 0.5, "act": None}]
        for searcher in (BasicVariantGenerator(points), AutoSearch(points_to_evaluate=points)):
            first, second, third = self.configs(
                space, num_samples=3, search_alg=searcher, metric="loss", mode="min"
            )
            self.assertEqual(first, points[0])
            self.assertEqual(second, {"a": {"x": 0.5}, "act": None, "n": 1})
            self.assertLessEqual(third["a"]["x"], 1)

    def test_all_first_points_run_though_num_samples_is_smaller(self) -> None:
        points = [{"x": 3}, {"x": 2}, {"x": 1}]
        searcher = BasicVariantGenerator(points)
        self.assertEqual(self.configs({"x": tune.randint(0, 9)}, search_alg=searcher), points)

    def test_a_first_point_runs_for_the_grids_that_it_leaves_open(self) -> None:
        space = {"a": tune.grid_search([1, None]), "b": tune.grid_search("xy"), "c": 0}
        searcher = BasicVariantGenerator([{"a": None, "b": "y"}, {"a": 7, "c": 1}])
        configs = self.configs(space, num_samples=3, search_alg=searcher)
        whole_grid = [(a, b, 0) for a in (1, None) for b in "xy"]
        self.assertEqual(
            [tuple(config.values()) for config in configs],
            [(None, "y", 0), (7, "x", 1), (7, "y", 1), *whole_grid],
        )

    def test_seeding_numpy_repeats_the_draws(self) -> None:
        def draw(seed: int) -> list[Config]:
            numpy.random.seed(seed)
            random.seed()
            return self.configs({"x": tune.uniform(0, 1)}, num_samples=2)

        self.assertEqual(draw(1), draw(1))
        self.assertNotEqual(draw(1), draw(2))

    def test_a_trial_that_changes_its_config_leaves_the_next_ones_alone(self) -> None:
        def grow(config: Config) -> Config:
            config["queue"].append(1)
            return {"length": len(config["queue"])}

        space: Config = {"queue": collections.deque()}
        results = self.fit(grow, space, num_samples=5, reuse_actors=True)
        self.assertEqual([result.metrics["length"] for result in results], [1] * 5)

    def test_conditions_leave_a_key_out_or_give_it_another_value(self) -> None:
        space = {
            "kind": tune.grid_search([None, "deep"]),
            "depth": tune.randint(2, 4).when({"kind": "deep"}),
            "gap": tune.choice([1]).when({"kind": None}, otherwise=(0,)),
        }
        self.assertEqual(
            self.configs(space, forbid=["depth == 3"]),
            [{"kind": None, "gap": 1}, {"kind": "deep", "depth": 2, "gap": (0,)}],
        )


if __name__ == "__main__":
    unittest.main()
