"""Measures tuned and, with --peers, Ray, on the same workloads and the same two CPUs."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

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
}
CPUS = 2
TIME_LIMIT_S = 300  # For one repeat of one workload.

PEERS = Path(__file__).resolve().parent / "peers"
RAY_PREFIX = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tuned" / "peers"
RAY_PACKAGES = (
    "python=3.12 ray-core=2.54.0 pandas pyarrow tensorboardx fsspec scipy requests pydantic psutil"
).split()


@dataclass(frozen=True)
class Row:
    """A figure is None where it was not measured, or its workload did not finish."""

    workload: str
    unit: str
    tuned: float | None
    ray: float | None
    ratio: float | None  # How many times better tuned is.


def pin_to_two_cpus() -> None:
    """Children inherit this, and a private cluster offers the CPUs that it may run on."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < CPUS:
        sys.exit(f"bench: the workloads need {CPUS} CPUs, but only {len(cpus)} can be used here.")
    os.sched_setaffinity(0, cpus[:CPUS])


def install_ray() -> None:
    if any(RAY_PREFIX.glob("conda-meta/ray-core-2.54.0-*.json")):
        return
    if not shutil.which("micromamba"):
        sys.exit(
            "bench: --peers installs Ray with micromamba, which is not on PATH. Install micromamba,"
            f" or make a conda environment in {RAY_PREFIX} with: {' '.join(RAY_PACKAGES)}"
        )
    print(f"bench: installing Ray from conda-forge into {RAY_PREFIX}", file=sys.stderr)
    create = ["micromamba", "create", "--yes", "--prefix", str(RAY_PREFIX)]
    channel = ["--override-channels", "--channel", "conda-forge"]
    if subprocess.run([*create, *channel, *RAY_PACKAGES], stdout=sys.stderr).returncode != 0:
        sys.exit("bench: micromamba could not install Ray; its messages are above.")


def output_of(command: list[str], repeat: int) -> str | None:
    """None, after showing the command's errors, where it fails."""
    env = {name: value for name, value in os.environ.items() if name != "TUNED_CLUSTER"}
    env.setdefault("OMP_NUM_THREADS", "1")
    # Unlike subprocess's own limit, timeout(1) also ends the command's children.
    limit = ["timeout", "--kill-after=5", str(TIME_LIMIT_S * repeat)]
    result = subprocess.run(
        [*limit, *command], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode == 0:
        return result.stdout
    print(f"{result.stderr}bench: status {result.returncode}: {' '.join(command)}", file=sys.stderr)
    return None


def measure_tuned(program: Path, workload: str, repeat: int) -> float | None:
    output = output_of([str(program.resolve()), workload, str(repeat)], repeat)
    return statistics.median(map(float, output.split())) if output else None


def measure_ray(workload: str, repeat: int) -> float | None:
    as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    python = [*as_root, str(PEERS / "offline"), str(RAY_PREFIX / "bin" / "python")]
    script = [str(PEERS / "ray_baseline.py"), f"--repeat={repeat}", workload]
    output = output_of([*python, *script], repeat)
    value = json.loads(output.splitlines()[-1])["value"] if output else None
    return None if value is None else float(value)


def measure(workload: str, program: Path, peers: bool, repeat: int) -> Row:
    tuned = measure_tuned(program, workload, repeat)
    ray = measure_ray(workload, repeat) if peers else None
    ratio = None
    if tuned and ray:
        ratio = tuned / ray if workload.endswith("_per_s") else ray / tuned
    return Row(workload, UNITS[workload], tuned, ray, ratio)


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_line(workload: str, unit: str, figures: list[str], peers: bool) -> None:
    columns = "".join(f"{text:>12}" for text in (figures if peers else figures[:1]))
    print(f"{workload:<19}{unit:<10}{columns}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(UNITS))
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    parser.add_argument("--peers", action="store_true", help="measure Ray too, and print ratios")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="take the median of N")
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.workloads if name not in UNITS]:
        parser.error(f"unknown workload {unknown[0]}; choose from {', '.join(UNITS)}")
    if args.repeat < 1:
        parser.error(f"--repeat must be at least 1, but is {args.repeat}")
    return args


def main() -> int:
    args = parse_arguments()
    if args.peers:
        install_ray()
    pin_to_two_cpus()

    if not args.json:
        print_line("workload", "unit", ["tuned", "Ray", "ratio"], args.peers)
    rows = []
    for workload in args.workloads or UNITS:
        row = measure(workload, args.program, args.peers, args.repeat)
        rows.append(row)
        if not args.json:
            figures = [figure(value) for value in (row.tuned, row.ray, row.ratio)]
            print_line(row.workload, row.unit, figures, args.peers)
    if args.json:
        print(json.dumps([asdict(row) for row in rows], indent=2))
    return 0 if all(row.tuned is not None for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
