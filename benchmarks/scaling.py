"""Large clusters and large jobs. Each runs once, unless it says otherwise."""

import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from clusters import Host, can_make_hosts, cluster_on, first_line, running, two_hosts
from harness import Row, Settings, Word, new_folder, numbers_from, output_of

Figures = dict[str, float]

SHARED_BYTES = 100_000_000  # As in floor/traffic.hpp.


def peak_mb(process: int) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM"))


def placing(settings: Settings) -> Figures:
    figures = {}
    for nodes in (100, 1_000, 10_000):
        costs = numbers_from(settings.programs / "tuned_placing", nodes)
        for name, cost in zip(("join", "worker", "group", "group_of_4"), costs):
            figures[f"{name}_us_at_{nodes}"] = cost
    return figures


def light_nodes(settings: Settings) -> Figures:
    with cluster_on(Host(), settings, nodes=0) as cluster:
        swarm = settings.programs / "tuned_light_nodes"
        with running(swarm, cluster.state / "node.ticket", 2_000) as nodes:
            join_s = float(first_line(nodes))
            load = cluster.program(settings.programs / "tuned_loads", "many_actors", 40_000, ".")
            start_s, used, end_s = numbers_from(*load)
            return {
                "2000_nodes_join_s": join_s,
                "40000_actors_start_s": start_s,
                "nodes_used": used,
                "40000_actors_end_s": end_s,
                "head_peak_mb": peak_mb(cluster.head),
            }


def daemons(settings: Settings) -> Figures:
    with cluster_on(Host(), settings, nodes=50) as cluster, new_folder() as folder:
        load = cluster.program(settings.programs / "tuned_loads", "spread_trials", 1_000, folder)
        return dict(zip(("1000_trials_of_200_ms_s", "nodes_used"), numbers_from(*load)))


def shared_data(settings: Settings) -> Figures:
    if not can_make_hosts():
        return {}
    with two_hosts() as (near, far), cluster_on(far, settings, nodes=20) as cluster:
        with new_folder() as folder:
            load = near.command(settings.programs / "tuned_loads", "spread_data", 200, folder)
            seconds, used = numbers_from(*cluster.program(*load))
        return {"seconds": seconds, "nodes_used": used, "sent_x": near.bytes_sent() / SHARED_BYTES}


def queued_tasks(settings: Settings) -> Figures:
    load = [settings.programs / "tuned_usage", settings.programs / "tuned_loads"]
    queue_s, run_s, all_mb, _, peak = numbers_from(*load, "queued_tasks", 1_000_000, ".")
    return {"queue_s": queue_s, "run_s": run_s, "all_queued_mb": all_mb, "peak_mb": peak / 1e6}


def reading_s(record: Path) -> float:
    """The time to fetch the rows of its history, and do nothing with them."""
    start = time.perf_counter()
    with closing(sqlite3.connect(record)) as database:
        for table in ("trials", "starts", "reports", "ends"):
            for _ in database.execute(f"SELECT * FROM {table}"):
                pass
    return time.perf_counter() - start


def many_trials(settings: Settings) -> Figures:
    load = [settings.programs / "tuned_usage", settings.programs / "tuned_loads"]
    figures = {}
    with new_folder() as parent:
        for trials in (10_000, 100_000):
            seconds, _, peak = numbers_from(*load, "asha_trials", trials, parent / str(trials))
            figures[f"trials_per_s_of_{trials}"] = trials / seconds
            figures[f"peak_mb_of_{trials}"] = peak / 1e6
        seconds, _, peak = numbers_from(*load, "asha_trials", trials, parent / str(trials))
        floor_s = reading_s(parent / str(trials) / "load" / "experiment.db")
    return {**figures, "reopen_s": seconds, "reopen_floor_s": floor_s, "reopen_peak_mb": peak / 1e6}


def median_s(*command: Word) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        if output_of([str(word) for word in command]) is None:
            raise SystemExit(1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(settings: Settings) -> Figures:
    """Writing it, beside fetching its rows; and Chromium's whole run, beside that for 20 trials."""
    figures = {}
    with new_folder() as parent:
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server"]
        browser += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={parent}/profile"]
        browser += ["--window-size=1280,2000", f"--screenshot={parent}/page.png"]
        for trials in (20, 10_000):
            folder = parent / str(trials) / "load"
            numbers_from(settings.programs / "tuned_loads", "asha_trials", trials, folder.parent)
            tuned = settings.programs.parent / "bin" / "tuned"
            figures[f"write_s_of_{trials}"] = median_s(tuned, "report", folder)
            figures[f"write_floor_s_of_{trials}"] = reading_s(folder / "experiment.db")
            figures[f"mb_of_{trials}"] = (folder / "report.html").stat().st_size / 1e6
            figures[f"draw_s_of_{trials}"] = median_s(*browser, (folder / "report.html").as_uri())
    return figures


def table_of(measure: Callable[[Settings], Figures]) -> Callable[[Settings], list[Row]]:
    def rows(settings: Settings) -> list[Row]:
        settings.heading(measure.__name__, "tuned")
        figures = measure(settings)
        for name, value in figures.items():
            settings.show(name, value)
        return [dict(figure=name, tuned=value) for name, value in figures.items()]

    return rows


WORKLOADS = {
    measure.__name__: table_of(measure)
    for measure in (placing, light_nodes, daemons, shared_data, queued_tasks, many_trials, report)
}
