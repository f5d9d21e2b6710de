"""Measures tuned and, with --peers, Ray and Optuna, on the same work and the same two CPUs."""

import argparse
import json
from pathlib import Path

import dataflow
import floors
import growing
import passing
import python_speed
import real_tasks
import scaling
import searching
import speed
from harness import Settings, pin_to_two_cpus

MEASURES = {
    **floors.WORKLOADS,
    **dataflow.WORKLOADS,
    **scaling.WORKLOADS,
    **searching.WORKLOADS,
    "growth": growing.measure,
    "passing": passing.measure,
    "python": python_speed.measure,
}
WORKLOADS = [*speed.UNITS, *MEASURES, "real_tasks"]
GROUPS = {"speed": list(speed.UNITS), "scale": list(scaling.WORKLOADS)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    groups = "; ".join(f"{name} ({', '.join(parts)})" for name, parts in GROUPS.items())
    grouped = [part for parts in GROUPS.values() for part in parts]
    names = f"{groups}; {', '.join(name for name in WORKLOADS if name not in grouped)}"
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=names)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument("--peers", action="store_true", help="time Ray and Optuna too")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="the median of N times")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--caller", type=Path, default=Path(), help=argparse.SUPPRESS)
    real_tasks.add_arguments(parser)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.workloads if name not in [*GROUPS, *WORKLOADS]]:
        parser.error(f"unknown workload {unknown[0]}; choose from {names}")
    if args.repeat < 1:
        parser.error(f"--repeat must be at least 1, but is {args.repeat}")
    args.tasks = args.caller / args.tasks
    if args.data:
        args.data = args.caller / args.data
        args.workloads.append("real_tasks")
    elif not args.workloads:
        if args.mode:
            parser.error("--mode is for real_tasks, which needs --data")
        args.workloads = [*speed.UNITS, *MEASURES]
    return args


def main() -> None:
    args = parse_arguments()
    settings = Settings(args.programs.resolve(), args.peers, args.repeat, args.json)
    wanted = [part for name in args.workloads for part in GROUPS.get(name, [name])]
    tasks = real_tasks.chosen_tasks(args) if "real_tasks" in wanted else []
    pin_to_two_cpus()
    timed = [name for name in speed.UNITS if name in wanted]
    rows = speed.measure(timed, settings) if timed else []
    for name, measure in MEASURES.items():
        if name in wanted:
            rows += [{"workload": name, **row} for row in measure(settings)]
    if tasks:
        measured = real_tasks.measure(tasks, args, settings)
        rows += [{"workload": "real_tasks", **row} for row in measured]
    if args.json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
