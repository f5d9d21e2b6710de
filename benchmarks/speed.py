"""The runtime's speed and memory, and Ray's."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from clusters import Host, first_line
from harness import CACHE, Peer, Row, Settings, numbers_from, output_of

DATAFLOW_UNITS = {"chain_per_s": "tasks/s", "tree_per_s": "tasks/s", "channel_per_s": "values/s"}
UNITS = {
    "start_s": "s",
    "idle_rss_mb": "MB",
    "call_sync_per_s": "calls/s",
    "call_async_per_s": "calls/s",
    "task_per_s": "tasks/s",
    "actor_start_per_s": "actors/s",
    "pg_per_s": "groups/s",
    "put_gb_per_s": "GB/s",
    "trial_per_s": "trials/s",
    "trial_fresh_per_s": "trials/s",
    "report_per_s": "reports/s",
    "ten_runs_s": "s",
    **DATAFLOW_UNITS,
}
Figures = list[float | None]
RAY = Peer(
    CACHE / "peers",
    "ray-core=2.54.0",
    "pandas pyarrow tensorboardx fsspec scipy requests pydantic psutil",
)


def measure_ray(workloads: list[str], repeat: int, *options: str, host: Host = Host()) -> Figures:
    arguments = [f"--repeat={repeat}", *options, *workloads]
    command = RAY.command("ray_baseline.py", *arguments, host=host.keeper)
    lines = (output_of(command, repeat) or "").splitlines()[-len(workloads):]
    values = {row["workload"]: row["value"] for row in map(json.loads, lines)}
    return [values.get(workload) for workload in workloads]


@contextmanager
def ray_cluster(near: Host, far: Host, cpus: int = 1) -> Iterator[list[str]]:
    """A head on `far`. Gives the options with which a driver on `near` joins it."""
    RAY.install()
    options = [f"--serve={cpus}", f"--address={far.address}"]
    serve = RAY.command("ray_baseline.py", *options, host=far.keeper)
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
        yield [f"--join={first_line(head).strip()}", f"--address={near.address}"]


def measure(workloads: list[str], settings: Settings) -> list[Row]:
    """A ratio says how many times better tuned is."""
    if settings.peers:
        RAY.install()
    settings.heading("workload", "unit", "tuned", "Ray", "ratio")
    rows: list[Row] = []
    repeat = settings.repeat
    for workload in workloads:
        name = "tuned_dataflow" if workload in DATAFLOW_UNITS else "tuned_workloads"
        program = settings.programs / name
        tuned = statistics.median(numbers_from(program, workload, repeat, repeat=repeat))
        [ray] = measure_ray([workload], repeat) if settings.peers else [None]
        ratio = None
        if tuned and ray:
            ratio = tuned / ray if workload.endswith("_per_s") else ray / tuned
        unit = UNITS[workload]
        rows.append(dict(workload=workload, unit=unit, tuned=tuned, ray=ray, ratio=ratio))
        settings.show(workload, unit, tuned, ray, ratio)
    return rows
