"""Trials run as another user, on another disk. All that they leave comes home, and before the
callback that would upload it. A restored search takes a checkpoint back there."""

import os
import tempfile
from pathlib import Path
from typing import Any

from on_nodes import NODES, Config, expect, last, tuner_on
from tuned_cluster import tune

HOME, USER = os.getcwd(), os.getuid()


class Diverged(Exception):
    pass


def train(config: Config) -> None:
    assert not os.path.exists(HOME) and os.getuid() != USER
    x = config["x"]
    if checkpoint := tune.get_checkpoint():
        return tune.report({"loss": int(Path(checkpoint.path, "weights").read_text())})
    os.mkdir("out")
    Path("out/model.txt").write_text(f"model {x}")
    print(f"log {x}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "weights").write_text(str(10 * x))
        tune.report({"loss": x}, checkpoint=tune.Checkpoint.from_directory(folder))
    if x == 3:
        raise Diverged(x)


class Uploader(tune.Callback):
    def __init__(self) -> None:
        self.models: list[str] = []

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.models.append(Path(trial.path, "out/model.txt").read_text())


for node in NODES:
    uploader = Uploader()
    run = {"name": node, "callbacks": [uploader]}
    space = {"x": tune.grid_search([1, 2, 3])}
    results = tuner_on(node, train, space, run, metric="loss", mode="min").fit()
    expect(sorted(uploader.models), ["model 1", "model 2"])
    expect(results.get_best_result().config, {"x": 1})
    for x, result in enumerate(results, 1):
        expect((result.metrics or {})["hostname"], node)
        expect(Path(result.path, "stdout.log").read_text(), f"log {x}\n")
        expect(Path(result.path, "out/model.txt").read_text(), f"model {x}")
        assert result.checkpoint is not None
        expect(Path(result.checkpoint.path, "weights").read_text(), str(10 * x))
    expect({file.lstat().st_uid for file in Path("results").rglob("*")}, {USER})
    [error] = results.errors
    expect((type(error), error.args), (Diverged, (3,)))
    assert "raise Diverged(x)" in str(error.__cause__)

    restored = tune.Tuner.restore(f"results/{node}", train, resume_errored=True)
    expect(last(restored.fit(), "loss"), [1, 2, 30])
print("ok")
