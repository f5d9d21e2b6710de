"""Five copies of this script run two searches each, in threads. No search goes on until all ten
have a trial running. Usage: parallel_runs.py NAME"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from on_nodes import Config, expect, last, tuner_on, wait_until
from tuned_cluster import tune


def train(config: Config, owner: str) -> None:
    for step in range(2):
        tune.report({"saw": [owner, config["x"], step]})


class Barrier(tune.Callback):
    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Config, **info: Any
    ) -> None:
        Path("running", result["saw"][0]).touch()
        wait_until(lambda: len(os.listdir("running")) == 10)


def search(owner: str) -> None:
    trainable = tune.with_parameters(train, owner=owner)
    space = {"x": tune.grid_search([0, 1, 2])}
    run = {"name": "same", "callbacks": [Barrier()]}
    results = tuner_on(None, trainable, space, run, max_concurrent_trials=1).fit()
    expect(last(results, "saw"), [[owner, x, 1] for x in range(3)])


os.makedirs("running", exist_ok=True)
with ThreadPoolExecutor(2) as threads:
    list(threads.map(search, [sys.argv[1] + "1", sys.argv[1] + "2"]))
expect(len(os.listdir("results")), 10)
print("ok")
