"""Python searches, with the same trainables under tuned and under Ray Tune."""

import statistics
import sys

from harness import PEERS, Row, Settings, medians_from, new_folder, numbers_from
from speed import RAY

SCRIPT = "tune_workloads.py"
# How many trials or reports each side runs: enough for some seconds.
COUNTS = {
    "trial_per_s": (5000, 100),
    "trial_fresh_per_s": (1000, 20),
    "report_per_s": (150_000, 3000),
    "first_result_s": (1, 1),
}


def measure(settings: Settings) -> list[Row]:
    """A ratio says how many times better tuned is."""
    if settings.peers:
        RAY.install()
    settings.heading("from Python", "tuned", "Ray", "ratio")
    rows: list[Row] = []
    with new_folder() as bytecode:
        own = [
            "env",
            "--unset=PYTHONDONTWRITEBYTECODE",
            f"PATH={settings.programs.parent / 'bin'}:/usr/bin:/bin",
            f"PYTHONPATH={PEERS.parents[1] / 'tune' / 'python'}",
            f"PYTHONPYCACHEPREFIX={bytecode}",
            *(sys.executable, str(PEERS / SCRIPT), "tuned_cluster"),
        ]
        numbers_from(*own, "first_result_s", 1)  # Compiles the package, as installing it does.
        for workload, (own_count, rays_count) in COUNTS.items():
            [tuned] = medians_from(settings, *own, workload, own_count)
            ray = ratio = None
            if settings.peers:
                command = RAY.command(SCRIPT, "ray", workload, str(rays_count))
                ray = statistics.median(numbers_from(*command)[-1] for _ in range(settings.repeat))
                ratio = tuned / ray if workload.endswith("_per_s") else ray / tuned
            rows.append(dict(figure=workload, tuned=tuned, ray=ray, ratio=ratio))
            settings.show(workload, tuned, ray, ratio)
    return rows
