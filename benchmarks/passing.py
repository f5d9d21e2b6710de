"""Whether memory stays level while an actor passes objects around for a million calls."""

import os

from clusters import Host, cluster_on
from harness import Row, Settings, numbers_from

PARTS = ["actor", "program", "head", "node", "objects"]
TIME_LIMITS = 6  # It takes longer than one repeat of another workload may.


def measure(settings: Settings) -> list[Row]:
    calls = int(os.environ.get("TUNED_BENCH_CALLS", 1_000_000))
    with cluster_on(Host(), settings, 1) as cluster:
        program = settings.programs / "tuned_passing"
        command = cluster.program(program, calls, cluster.head, *cluster.nodes)
        *megabytes, rate = numbers_from(*command, repeat=TIME_LIMITS)
    settings.heading(f"passing, {calls:,} calls", "mb_before", "mb_after")
    rows: list[Row] = []
    for part, before, after in zip(PARTS, megabytes, megabytes[len(PARTS):]):
        rows.append({"part": part, "mb_before": before, "mb_after": after})
        settings.show(part, before, after)
    settings.show("calls a second", rate)
    return [*rows, {"calls_per_s": rate}]
