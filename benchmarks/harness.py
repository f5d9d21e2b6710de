"""What all benchmarks need: two CPUs, the peers, commands with a time limit, and tables."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CPUS = 2
TIME_LIMIT_S = 300  # For one repeat of one workload.
PEERS = Path(__file__).resolve().parent / "peers"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tuned"

NEW_FOLDER = "{new folder}"  # As a word for medians_from().

Word = str | Path | int
Row = dict[str, str | float | None]  # A figure is None where it was not measured.


@dataclass(frozen=True)
class Settings:
    programs: Path
    peers: bool
    repeat: int
    json: bool

    def show(self, label: str, *cells: str | float | None) -> None:
        if not self.json:
            print(f"{label:<30}" + "".join(f"{figure(cell):>12}" for cell in cells), flush=True)

    def heading(self, label: str, *cells: str) -> None:
        if not self.json:
            print()
        self.show(label, *cells)


@dataclass(frozen=True)
class Peer:
    """A conda environment."""

    prefix: Path
    package: str  # With its version.
    others: str

    def install(self) -> None:
        if any(self.prefix.glob(f"conda-meta/{self.package.replace('=', '-')}-*.json")):
            return
        packages = ["python=3.12", self.package, *self.others.split()]
        if not shutil.which("micromamba"):
            sys.exit(
                "bench: --peers needs micromamba, which is not on PATH. Install it, or make a"
                f" conda environment in {self.prefix} with: {' '.join(packages)}"
            )
        print(f"bench: installing {self.package} into {self.prefix}", file=sys.stderr)
        create = ["micromamba", "create", "--yes", "--prefix", str(self.prefix)]
        channel = ["--override-channels", "--channel", "conda-forge"]
        if subprocess.run([*create, *channel, *packages], stdout=sys.stderr).returncode != 0:
            sys.exit(f"bench: micromamba could not install {self.package}; its messages are above.")

    def command(self, script: str, *arguments: str, host: int | None = None) -> list[str]:
        """`host` is the keeper of a Host."""
        as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
        place = ["--host", str(host)] if host else []
        python = [str(PEERS / "offline"), *place, str(self.prefix / "bin" / "python")]
        return [*as_root, *python, str(PEERS / script), *arguments]


def pin_to_two_cpus() -> None:
    """Children inherit this, and a private cluster offers the CPUs that it may run on."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < CPUS:
        sys.exit(f"bench: the workloads need {CPUS} CPUs, but only {len(cpus)} can be used here.")
    os.sched_setaffinity(0, cpus[:CPUS])


def output_of(command: list[str], repeat: int = 1) -> str | None:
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


def numbers_from(*command: Word, repeat: int = 1) -> list[float]:
    """Those that it prints. Ends the benchmark where it fails."""
    output = output_of([str(word) for word in command], repeat)
    if output is None:
        sys.exit(1)
    return [float(word) for word in output.split()]


@contextmanager
def new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tuned-bench-") as folder:
        yield Path(folder)


def medians_from(settings: Settings, *command: Word) -> list[float]:
    """Of each number that it prints, over the repeats."""
    runs = []
    with new_folder() as parent:
        for run in range(settings.repeat):
            (folder := parent / str(run)).mkdir()
            runs.append(numbers_from(*[folder if w == NEW_FOLDER else w for w in command]))
    return [statistics.median(column) for column in zip(*runs)]


def figure(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
