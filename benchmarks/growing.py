"""How CPU time and memory grow when one dimension of a job is ten times as large."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from clusters import Host, cluster_on
from harness import Row, Settings, Word, new_folder, numbers_from, output_of

Command = list[Word]
Job = Callable[[Path, Path, int], Command]  # From the programs, an empty folder and a size.


def of_library(dimension: str) -> Job:
    return lambda programs, folder, size: [programs / "tuned_job", folder, dimension, size]


def of_search_file(text_for: Callable[[Path, int], str]) -> Job:
    def job(programs: Path, folder: Path, size: int) -> Command:
        file = folder / "search.yaml"
        file.write_text(text_for(folder, size) + "\nsearcher: random\nquiet: true\n")
        return [programs.parent / "bin" / "tuned", "run", file]

    return job


def long_choice(_: Path, size: int) -> str:
    values = "".join(f"    - {value:013}\n" for value in range(size // 20))
    return "command: echo loss=1 {a}\nspace:\n  a:\n    choice:\n" + values


def many_files(folder: Path, count: int) -> str:
    for number in range(count):
        (folder / f"{number}.txt").write_text(f"{number:1000}")
    return "command: echo loss=1"


def large_file(folder: Path, size: int) -> str:
    (folder / "data").write_bytes(b"x" * size)
    return "command: echo loss=1"


def many_lines(_: Path, count: int) -> str:
    return f"command: [sh, -c, 'seq -f \"step=%.0f of many\" {count}; echo loss=1']"


def many_metric_lines(_: Path, count: int) -> str:
    return f"command: seq -f loss=%.0f {count}"


def many_commands(_: Path, count: int) -> str:
    return "command: echo loss={x}\nspace: {x: {uniform: [0, 1]}}\n" + f"num_samples: {count}"


# With the usual size of each.
JOBS: dict[str, tuple[Job, int]] = {
    "trials": (of_library("trials"), 1_000),
    "trials of a command": (of_search_file(many_commands), 200),
    "reports of a trial": (of_library("reports"), 10_000),
    "parameters": (of_library("parameters"), 1_000),
    "bytes of a search file": (of_search_file(long_choice), 400_000),
    "shipped files": (of_search_file(many_files), 1_000),
    "shipped bytes": (of_search_file(large_file), 20_000_000),
    "bytes of a call": (of_library("call_bytes"), 20_000_000),
    "lines of output": (of_search_file(many_lines), 100_000),
    "lines with the metric": (of_search_file(many_metric_lines), 10_000),
}
USERS = 50
USERS_FOR_A_TRIAL = 25


def usage_of(job: Job, size: int, settings: Settings) -> tuple[float, float]:
    """CPU seconds, and megabytes."""
    runs = []
    for _ in range(settings.repeat):
        with new_folder() as folder:
            command = job(settings.programs, folder, size)
            quiet = ["sh", "-c", 'exec "$@" >&2', "sh"]
            runs.append(numbers_from(settings.programs / "tuned_usage", *quiet, *command))
    cpu_s = statistics.median(run[0] for run in runs)
    return cpu_s, statistics.median(run[1] for run in runs) / 1e6


def daemon_usage(process: int) -> tuple[float, float]:
    """CPU seconds so far, without its children's, and its peak in megabytes."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process, ctypes.byref(clock))
    status = Path(f"/proc/{process}/status").read_text()
    return time.clock_gettime(clock.value), int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def usage_of_users(count: int, settings: Settings) -> list[tuple[float, float]]:
    """Of the head and of a node, while so many users are added, and some run a trial."""
    tuned = settings.programs.parent / "bin" / "tuned"

    def must(*words: Word) -> str:
        return output_of([str(word) for word in (tuned, *words)]) or sys.exit(1)

    with cluster_on(Host(), settings, nodes=1) as cluster, new_folder() as folder:
        daemons = [cluster.head, *cluster.nodes]
        before = [daemon_usage(daemon)[0] for daemon in daemons]
        (folder / "search").mkdir()
        (search := folder / "search" / "search.yaml").write_text("command: echo loss=1\n")
        for user in range(count):
            ticket = must("user", "add", f"user{user}", "--cluster", cluster.ticket)
            (folder / f"{user}.ticket").write_text(ticket)
        for user in range(0, count, USERS_FOR_A_TRIAL):
            must("run", search, "--cluster", folder / f"{user}.ticket")
        after = [daemon_usage(daemon) for daemon in daemons]
    return [(cpu_s - start_s, peak_mb) for start_s, (cpu_s, peak_mb) in zip(before, after)]


def measure(settings: Settings) -> list[Row]:
    """A ratio of 10 is growth in line with the job."""
    columns = ["size", "cpu_s", "cpu_s_10x", "cpu_ratio", "peak_mb", "peak_mb_10x", "peak_ratio"]
    settings.heading("growth", *columns)
    rows: list[Row] = []

    def add(name: str, size: int, usual: tuple[float, float], more: tuple[float, float]) -> None:
        (cpu_s, peak_mb), (more_s, more_mb) = usual, more
        figures = [size, cpu_s, more_s, more_s / cpu_s, peak_mb, more_mb, more_mb / peak_mb]
        rows.append({"dimension": name, **dict(zip(columns, figures))})
        settings.show(name, *figures)

    for name, (job, size) in JOBS.items():
        add(name, size, usage_of(job, size, settings), usage_of(job, 10 * size, settings))
    few, many = usage_of_users(USERS, settings), usage_of_users(10 * USERS, settings)
    for daemon, usual, more in zip(("the head", "a node"), few, many):
        add(f"users, on {daemon}", USERS, usual, more)
    return rows
