"""A Trainable that is checked, reused and saved, under tune.run()."""

import sys
from typing import Any

import tuned_cluster
from tuned_cluster import tune
from tuned_cluster.tune.utils import flatten_dict, validate_save_restore


class Walker(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.stride, self.place = new_config["legs"]["stride"], 0
        return True

    def step(self) -> dict[str, Any]:
        self.place += self.stride
        return {"place": self.place}

    def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
        return {"place": self.place}

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.place = checkpoint["place"]


tuned_cluster.init(num_cpus=2)
assert validate_save_restore(Walker, config={"legs": {"stride": 1}})
analysis = tune.run(
    Walker,
    config={"legs": {"stride": tune.grid_search([1, 5, 2])}},
    metric="place",
    mode="max",
    stop={"training_iteration": 4, "place": 15},
    reuse_actors=True,
    max_concurrent_trials=1,
    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
    storage_path=sys.argv[1],
    verbose=0,
)

assert sorted(analysis.results_df["place"]) == [4, 8, 15]
assert flatten_dict(analysis.best_config) == {"legs/stride": 5}
assert analysis.best_result["training_iteration"] == 3
assert analysis.best_checkpoint is not None
walker = Walker(analysis.best_config)
walker.restore(analysis.best_checkpoint)
assert walker.train()["place"] == 20
