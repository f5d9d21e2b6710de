"""Large results between two hosts, and a durable actor beside a plain one."""

from clusters import can_make_hosts, cluster_on, two_hosts
from floors import compare
from harness import Row, Settings, medians_from
from speed import measure_ray, ray_cluster

TREE_BYTES = 64 * 16_000_000


def block_tree(settings: Settings) -> list[Row]:
    """The program has one host and the cluster the other, so it receives all that `far` sends."""
    if not can_make_hosts():
        return []
    all_bytes = settings.repeat * TREE_BYTES
    ray_s = ray_percent = None
    with two_hosts() as (near, far):
        with cluster_on(far, settings, nodes=2) as cluster:
            program = near.command(settings.programs / "tuned_dataflow", "block_tree_s", 1)
            [seconds] = medians_from(settings, *cluster.program(*program))
        sent = far.bytes_sent()
        if settings.peers:
            with ray_cluster(near, far, cpus=2) as options:
                [ray_s] = measure_ray(["block_tree_s"], settings.repeat, *options, host=near)
            ray_percent = 100 * (far.bytes_sent() - sent) / all_bytes if ray_s else None
    settings.heading("a tree of blocks", "tuned", "Ray")
    rows: list[Row] = []
    percent = 100 * sent / all_bytes
    for name, tuned, ray in ("received_percent", percent, ray_percent), ("seconds", seconds, ray_s):
        rows.append(dict(figure=name, tuned=tuned, ray=ray))
        settings.show(name, tuned, ray)
    return rows


def durable(settings: Settings) -> list[Row]:
    """The floor is a plain actor."""
    own, plain = medians_from(settings, settings.programs / "tuned_dataflow", "durable_per_s", 1)
    return compare(settings, "a durable actor", [("call_async_per_s", own, plain)])


WORKLOADS = {"block_tree": block_tree, "durable": durable}
