"""tuned beside what the machine can do without it."""

import json
import statistics
import subprocess
import timeit
from pathlib import Path

from clusters import Host, can_make_hosts, cluster_on, first_line, running, two_hosts
from harness import NEW_FOLDER, Row, Settings, medians_from, new_folder, numbers_from
from speed import measure_ray, ray_cluster

COMMANDS = 2000


def compare(settings: Settings, title: str, figures: list[tuple[str, float, float]]) -> list[Row]:
    settings.heading(title, "tuned", "floor", "percent")
    rows: list[Row] = []
    for name, tuned, floor in figures:
        rows.append(dict(figure=name, tuned=tuned, floor=floor, percent=100 * tuned / floor))
        settings.show(name, tuned, floor, 100 * tuned / floor)
    return rows


def beside_ray(settings: Settings, near: Host, far: Host, own: list[float]) -> list[Row]:
    """`own` is from tuned_calls. Ray encrypts nothing."""
    figures = {
        "echo_sync_per_s": own[0],
        "echo_async_per_s": own[1],
        "task_sync_per_s": own[3],
        "task_per_s": own[4],
    }
    peer: list[float | None] = [None] * len(figures)
    if settings.peers:
        with ray_cluster(near, far) as options:
            peer = measure_ray(list(figures), settings.repeat, *options, host=near)
    settings.heading("between hosts", "tuned", "Ray", "ratio")
    rows: list[Row] = []
    for (name, tuned), ray in zip(figures.items(), peer):
        ratio = tuned / ray if ray else None
        rows.append(dict(figure=name, tuned=tuned, ray=ray, ratio=ratio))
        settings.show(name, tuned, ray, ratio)
    return rows


def between_hosts(settings: Settings) -> list[Row]:
    """Against raw ZeroMQ with CURVE, and against Ray."""
    if not can_make_hosts():
        return []
    raw, calls = settings.programs / "tuned_raw", settings.programs / "tuned_calls"
    with two_hosts() as (near, far):
        address = f"{far.address}:7000"
        with running(*far.command(raw, "serve", address)) as server:
            first_line(server)
            floors = medians_from(settings, *near.command(raw, "dial", address))
        with cluster_on(far, settings, nodes=1) as cluster:
            own = medians_from(settings, *near.command(calls, cluster.ticket))
        names = ["call_sync_per_s", "call_async_per_s", "bulk_gb_per_s"]
        rows = compare(settings, "between hosts", list(zip(names, own, floors)))
        return rows + beside_ray(settings, near, far, own)


def loading_s(program: Path) -> float:
    """Without arguments it ends at once, so this is the time to load it and its libraries."""
    return statistics.median(
        timeit.repeat(lambda: subprocess.run(program, stderr=subprocess.DEVNULL), number=1)
    )


def shell_s(script: str, *arguments: Path) -> float:
    return timeit.timeit(lambda: numbers_from("sh", "-c", script, "sh", *arguments), number=1)


def commands_per_s(settings: Settings) -> tuple[float, float]:
    """Of `true`, under `tuned run` and under `xargs -P2`, from their start to their end."""
    search = {
        "command": "true {x}",
        "space": {"x": {"uniform": [0, 1]}},
        "metric": "wall_s",
        "mode": "min",
        "searcher": "random",
        "num_samples": COMMANDS,
        "confirm": 0,
    }
    tuned = settings.programs.parent / "bin" / "tuned"
    runs = []
    for _ in range(settings.repeat):
        with new_folder() as folder:
            (folder / "search.yaml").write_text(json.dumps(search))
            own = shell_s('cd "$1" && "$2" run search.yaml >/dev/null', folder, tuned)
            runs.append((own, shell_s(f"seq {COMMANDS} | xargs -P2 -n1 true")))
    own_s, xargs_s = (statistics.median(column) for column in zip(*runs))
    return COMMANDS / own_s, COMMANDS / xargs_s


def on_one_host(settings: Settings) -> list[Row]:
    loads = settings.programs / "tuned_loads"
    machine = settings.programs / "tuned_machine"
    workloads = settings.programs / "tuned_workloads"
    [start_s] = medians_from(settings, workloads, "start_s", 1)
    twice_s = 2 * loading_s(workloads)  # As the program, and as its worker.
    [put] = medians_from(settings, workloads, "put_gb_per_s", 1)
    [put_kept] = medians_from(settings, loads, "put_kept", 10, NEW_FOLDER)
    [busy] = medians_from(settings, loads, "busy", 1000, NEW_FOLDER)
    [idle] = medians_from(settings, loads, "idle", 100, NEW_FOLDER)
    copy, new_memory, files_us = medians_from(settings, machine, NEW_FOLDER)
    figures = [
        ("starts_per_s", 1 / start_s, 1 / twice_s),
        ("put_gb_per_s", put, copy),
        ("put_kept_gb_per_s", put_kept, new_memory),
        ("busy_percent", busy, 100 * 10_000 / (10_000 + files_us)),
        ("commands_per_s", *commands_per_s(settings)),
    ]
    rows = compare(settings, "on one host", figures)
    settings.show("idle_core_percent", idle)
    return [*rows, dict(figure="idle_core_percent", tuned=idle)]


WORKLOADS = {"hosts": between_hosts, "floors": on_one_host}
