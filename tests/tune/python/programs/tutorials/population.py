"""Population-based training of a function: the slow member goes on from the fast one's state."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from tuned_cluster import tune
from tuned_cluster.tune.schedulers import PopulationBasedTraining


def climb(config: dict[str, Any]) -> None:
    rates = []
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            rates = json.loads(Path(folder, "rates").read_text())
    while True:
        rates.append(config["rate"])
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "rates").write_text(json.dumps(rates))
            metrics = {"height": sum(rates), "rates": list(rates)}
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


scheduler = PopulationBasedTraining(
    time_attr="training_iteration",
    perturbation_interval=2,
    hyperparam_mutations={"rate": lambda: 8.0},
    quantile_fraction=0.5,
    resample_probability=1,
    synch=True,
)
results = tune.Tuner(
    climb,
    param_space={"rate": tune.grid_search([1.0, 2.0])},
    tune_config=tune.TuneConfig(metric="height", mode="max", scheduler=scheduler),
    run_config=tune.RunConfig(storage_path=sys.argv[1], stop={"training_iteration": 4}, verbose=0),
).fit()

histories = sorted(result.metrics["rates"] for result in results)
assert histories == [[2, 2, 2, 2], [2, 2, 8, 8]], histories
best = results.get_best_result()
assert (best.config["rate"], best.metrics["height"]) == (8, 20)
