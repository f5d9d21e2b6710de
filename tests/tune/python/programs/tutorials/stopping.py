"""A Stopper of one's own and a callback, which both follow the reports in the script."""

import itertools
import sys
from typing import Any

from tuned_cluster import tune


def count(config: dict[str, Any]) -> None:
    for step in itertools.count(1):
        tune.report({"total": step * config["by"]})


class Enough(tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return bool(result["total"] >= 6)

    def stop_all(self) -> bool:
        return False


class Recorder(tune.Callback):
    def __init__(self) -> None:
        self.totals: dict[int, list[int]] = {}

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self.totals.setdefault(trial.config["by"], []).append(result["total"])


recorder = Recorder()
results = tune.Tuner(
    count,
    param_space={"by": tune.grid_search([2, 5])},
    run_config=tune.RunConfig(
        storage_path=sys.argv[1], stop=Enough(), callbacks=[recorder], verbose=0
    ),
).fit()

assert recorder.totals == {2: [2, 4, 6], 5: [5, 10]}, recorder.totals
for result in results:
    assert list(result.metrics_dataframe["total"]) == recorder.totals[result.config["by"]]
assert results.get_best_result("total", "max").config == {"by": 5}
