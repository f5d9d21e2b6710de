"""A grid, drawn values and first points, and the tables of their results."""

import sys
from typing import Any

from tuned_cluster import tune
from tuned_cluster.tune.search.basic_variant import BasicVariantGenerator


def objective(config: dict[str, Any]) -> dict[str, Any]:
    return {"score": config["a"] ** 2 + config["inner"]["b"], "twice": config["twice"]}


results = tune.Tuner(
    tune.with_resources(objective, lambda config: {"CPU": config["threads"]}),
    param_space={
        "a": tune.grid_search([1, 3]),
        "inner": {"b": tune.uniform(0, 1)},
        "twice": tune.sample_from(lambda config: 2 * config["a"]),
        "threads": 1,
    },
    tune_config=tune.TuneConfig(
        num_samples=2,
        search_alg=BasicVariantGenerator([{"a": 3, "inner": {"b": 0.5}}], random_state=1),
    ),
    run_config=tune.RunConfig(storage_path=sys.argv[1], verbose=0),
).fit()

# The point takes the place of one round of the grid.
assert sorted(result.config["a"] for result in results) == [1, 3, 3]
assert 9.5 in [result.metrics["score"] for result in results]
for result in results:
    assert result.error is None and 0 <= result.config["inner"]["b"] <= 1
    assert result.metrics["twice"] == result.config["twice"] == 2 * result.config["a"]
best = results.get_best_result(metric="score", mode="min")
assert best.config["a"] == 1
table = results.get_dataframe()
assert list(table["score"]) == list(table["config/a"] ** 2 + table["config/inner/b"])
assert table["score"].min() == best.metrics["score"]
