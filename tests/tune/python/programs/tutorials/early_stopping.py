"""ASHA, shared data, the best checkpoints, and loading one."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from tuned_cluster import tune
from tuned_cluster.tune.schedulers import ASHAScheduler


def train(config: dict[str, Any], curve: list[int]) -> None:
    for value in curve:
        loss = value + config["offset"]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model").write_text(str(loss))
            tune.report({"loss": loss}, checkpoint=tune.Checkpoint.from_directory(folder))


def loss_in(checkpoint: Any) -> int:
    with checkpoint.as_directory() as folder:
        return int(Path(folder, "model").read_text())


keep = tune.CheckpointConfig(
    num_to_keep=2, checkpoint_score_attribute="loss", checkpoint_score_order="min"
)
results = tune.Tuner(
    tune.with_parameters(train, curve=[9, 1, 2, 7, 5, 0, 0]),
    param_space={"offset": tune.grid_search([0, 10, 20])},
    tune_config=tune.TuneConfig(
        metric="loss",
        mode="min",
        scheduler=ASHAScheduler(max_t=5, grace_period=2, reduction_factor=2),
        max_concurrent_trials=1,
    ),
    run_config=tune.RunConfig(storage_path=sys.argv[1], checkpoint_config=keep, verbose=0),
).fit()

lengths = {result.config["offset"]: result.metrics["training_iteration"] for result in results}
assert lengths == {0: 5, 10: 2, 20: 2}, lengths
best = results.get_best_result()
assert best.config == {"offset": 0}
assert list(best.metrics_dataframe["loss"]) == [9, 1, 2, 7, 5]
assert loss_in(best.checkpoint) == best.metrics["loss"] == 5
assert loss_in(best.get_best_checkpoint("loss", "min")) == 1
assert all(loss_in(each) == metrics["loss"] for each, metrics in best.best_checkpoints)
assert sorted(results.get_dataframe("loss", "min")["loss"]) == [1, 11, 21]
