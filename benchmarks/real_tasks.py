"""How good a searcher is on real tuning problems, whose data is not part of the project."""

import argparse
import csv
import math
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CPUS, Row, Settings, numbers_from

REAL = Path(__file__).resolve().parent / "real"
MODES = ("short", "long", "parallel", "epochs", "pareto", "published")
SEARCHERS = ("auto", "gp", "tpe", "random")
OPTIMISERS = (*(f"tuned:{each}" for each in SEARCHERS), "random", "optuna:tpe", "optuna:gp", "smac")

Scores = list[float]  # One for each seed.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("real_tasks, which needs --data").add_argument
    add("--data", type=Path, metavar="DIR", help="the folder that has a folder for each suite")
    add("--seeds", type=int, default=20, metavar="N", help="searches of each task (default: 20)")
    add("--mode", action="append", choices=MODES, help="may be repeated (default: all)")
    add("--optimiser", choices=OPTIMISERS, default="tuned:auto", help="(default: tuned:auto)")
    add("--tasks", type=Path, default=REAL / "tasks.csv", metavar="CSV", help="other tasks")


def suite_of(task: dict[str, str]) -> str:
    return task["task"].split("/")[0]


def chosen_tasks(args: argparse.Namespace) -> list[dict[str, str]]:
    """Ends the benchmark where the arguments make no sense, before anything is measured."""
    if args.data is None:
        sys.exit("bench: real_tasks needs its data. Name that folder with --data.")
    if args.seeds < 1:
        sys.exit(f"bench: --seeds must be at least 1, but is {args.seeds}.")
    if not args.tasks.is_file():
        sys.exit(f"bench: --tasks names {args.tasks}, which is no file.")
    with args.tasks.open() as file:
        tasks = [task for task in csv.DictReader(file) if task["mode"] in (args.mode or MODES)]
    if not tasks:
        sys.exit(f"bench: {args.tasks} has no task of these modes.")
    for task in tasks:
        if not (wanted := args.data / suite_of(task) / "space.json").is_file():
            sys.exit(f"bench: there is no {wanted}. Give --data the folder that holds the suites.")
    return tasks


def scores_of(task: dict[str, str], args: argparse.Namespace, settings: Settings) -> Scores:
    losses = numbers_from(
        *(sys.executable, REAL / "compare.py", args.data, settings.programs / "tuned_ask_tell"),
        *(args.optimiser, args.seeds),
        *(task[column] for column in ("mode", "task", "budget", "second", "corner")),
        repeat=args.seeds,
    )
    zero, one = float(task["zero"]), float(task["one"])
    return [(loss - zero) / (one - zero) for loss in losses]


def averaged(parts: list[Scores]) -> Scores:
    return [statistics.mean(of_one_seed) for of_one_seed in zip(*parts)]


def summary(scores: Scores) -> Row:
    """With the standard error over the seeds."""
    error = statistics.stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else None
    return {"score": statistics.mean(scores), "error": error}


def measure(tasks: list[dict[str, str]], args: argparse.Namespace, settings: Settings) -> list[Row]:
    """A mode's score is the mean of its suites' means; that of `published` is its tasks' mean."""
    settings.heading(f"{args.optimiser}, {args.seeds} seeds", "mode", "score", "error")
    rows: list[Row] = []
    for mode in dict.fromkeys(task["mode"] for task in tasks):
        own = [task for task in tasks if task["mode"] == mode]
        with ThreadPoolExecutor(CPUS) as pool:
            found = list(pool.map(lambda task: scores_of(task, args, settings), own))
        by_suite = defaultdict(list)
        for task, scores in zip(own, found):
            by_suite[suite_of(task)].append(scores)
            rows.append({"mode": mode, "task": task["task"], **summary(scores)})
        means = {suite: averaged(parts) for suite, parts in by_suite.items()}
        means["all"] = averaged(found if mode == "published" else list(means.values()))
        for suite, scores in means.items():
            rows.append({"mode": mode, "suite": suite, **summary(scores)})
            settings.show(suite, mode, *summary(scores).values())
    return rows
