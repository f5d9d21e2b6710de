"""A trial that fails is retried from its checkpoint, and again once its search is restored."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from tuned_cluster import tune

storage = sys.argv[1]
outage = Path(storage, "outage")


def train(config: dict[str, Any]) -> None:
    start = 0
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            start = int(Path(folder, "epochs").read_text())
    for epoch in range(start + 1, 5):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "epochs").write_text(str(epoch))
            metrics = {"score": epoch * config["x"], "start": start}
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))
        if config["x"] == 2 and outage.exists():
            raise OSError("the data is out of reach")


def outline(results: tune.ResultGrid) -> list[tuple[int, ...]]:
    rows = [result.metrics for result in results]
    return sorted((row["config"]["x"], row["start"], row["score"]) for row in rows)


outage.touch()
failures = tune.FailureConfig(max_failures=1)
results = tune.Tuner(
    train,
    param_space={"x": tune.grid_search([1, 2])},
    tune_config=tune.TuneConfig(metric="score", mode="max"),
    run_config=tune.RunConfig(name="job", storage_path=storage, failure_config=failures, verbose=0),
).fit()
assert (results.num_terminated, results.num_errors) == (1, 1)
assert "out of reach" in str(results.errors[0])
assert outline(results) == [(1, 0, 4), (2, 1, 4)], outline(results)

outage.unlink()
assert tune.Tuner.can_restore(f"{storage}/job")
results = tune.Tuner.restore(f"{storage}/job", trainable=train, resume_errored=True).fit()
assert (results.num_terminated, results.num_errors) == (2, 0)
assert outline(results) == [(1, 0, 4), (2, 2, 8)], outline(results)
assert results.get_best_result().config == {"x": 2}
