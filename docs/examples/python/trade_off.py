from typing import Any

from tuned_cluster import tune
from tuned_cluster.tune.search import AutoSearch


def evaluate(config: dict[str, Any]) -> dict[str, float]:
    size = config["width"] * config.get("depth", 1)
    return {"error": 1 / size, "size": size}


results = tune.Tuner(
    evaluate,
    param_space={
        "model": tune.choice(["linear", "deep"]),
        "width": tune.randint(1, 65),
        "depth": tune.randint(2, 9).when({"model": "deep"}),
    },
    tune_config=tune.TuneConfig(
        search_alg=AutoSearch(),
        objectives={"error": "min", "size": "min"},
        constraints=["error < 0.5"],
        forbid=["width * depth > 256"],
        num_samples=12,
    ),
    run_config=tune.RunConfig(storage_path="results"),
).fit()
for result in results.pareto_front:
    print(result.config)
