"""Copies of this script share a cluster, with the same Trainable and other data. Each trial
crashes once, and must get its own data at every start. Usage: own_data.py NAME"""

import os
import signal
import sys
from typing import Any

from on_nodes import NODES, Config, expect, last, tuner_on
from tuned_cluster import tune


class Model(tune.Trainable):
    def setup(self, config: Config, data: Any = None) -> None:
        self.starts = [data["name"]]

    def step(self) -> Config:
        if self.iteration == 2 and len(self.starts) == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"starts": self.starts}

    def save_checkpoint(self, checkpoint_dir: str) -> Config:
        return {"starts": self.starts}

    def load_checkpoint(self, checkpoint: Config) -> None:
        self.starts = checkpoint["starts"] + self.starts


run = {
    "stop": {"training_iteration": 4},
    "checkpoint_config": tune.CheckpointConfig(checkpoint_frequency=1),
    "failure_config": tune.FailureConfig(max_failures=1),
}
for node in NODES:
    names = {f"{sys.argv[1]} in forks": False, f"{sys.argv[1]} in reused workers": True}
    # Both are made before either runs, so that the later one could overwrite the other's data.
    trainables = {name: tune.with_parameters(Model, data={"name": name}) for name in names}
    for name, reuses in names.items():
        results = tuner_on(node, trainables[name], {}, run, reuse_actors=reuses).fit()
        expect(last(results, "starts"), [[name, name]])
        expect(last(results, "training_iteration"), [4])
print("ok")
