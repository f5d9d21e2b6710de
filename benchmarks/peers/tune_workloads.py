"""Times one search, with the same trainables under Ray Tune and under tuned.

Usage: tune_workloads.py ray|tuned_cluster WORKLOAD COUNT

Prints COUNT divided by the seconds in Tuner.fit(). For first_result_s it prints the seconds from
before the import to the result of a search of one trial.
"""

import contextlib
import importlib
import os
import sys
import tempfile
import time
from typing import Any

# As in ray_baseline.py, Ray gets its fastest settings.
os.environ.setdefault("RAY_task_events_report_interval_ms", "0")
os.environ.setdefault("RAY_enable_timeline", "0")
os.environ.setdefault("RAY_enable_metrics_collection", "0")
RAY_INIT = {
    "object_store_memory": 2**30,
    "include_dashboard": False,
    "log_to_driver": False,
    "logging_level": "ERROR",
    "_node_ip_address": "127.0.0.1",
}


def seconds_in_fit(tune: Any, trials: int, reports: int, reuse_actors: bool) -> float:
    def trainable(config: dict[str, float]) -> None:
        for _ in range(reports):
            tune.report({"loss": config["x"]})

    with tempfile.TemporaryDirectory() as storage:
        tuner = tune.Tuner(
            trainable,
            param_space={"x": tune.uniform(0, 1)},
            tune_config=tune.TuneConfig(
                metric="loss", mode="min", num_samples=trials, reuse_actors=reuse_actors
            ),
            run_config=tune.RunConfig(name="timed", storage_path=storage, verbose=0),
        )
        start = time.perf_counter()
        results = tuner.fit()
        seconds = time.perf_counter() - start
        if [result.metrics["training_iteration"] for result in results] != [reports] * trials:
            raise RuntimeError("some trials did not finish")
    return seconds


def measure(package_name: str, workload: str, count: int) -> float:
    start = time.perf_counter()
    package = importlib.import_module(package_name)
    tune = importlib.import_module(f"{package_name}.tune")
    package.init(num_cpus=2, **(RAY_INIT if package_name == "ray" else {}))
    if workload == "first_result_s":
        seconds_in_fit(tune, 1, 1, reuse_actors=False)
        return time.perf_counter() - start
    trials, reports = (1, count) if workload == "report_per_s" else (count, 1)
    return count / seconds_in_fit(tune, trials, reports, workload != "trial_fresh_per_s")


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):  # Ray prints banners.
        value = measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    print(value)
