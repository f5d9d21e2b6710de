"""Real daemons, and separate hosts for them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import Settings, Word, new_folder, numbers_from, output_of

PATIENCE_S = 120


def await_that(condition: Callable[[], bool], what: str) -> None:
    end = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > end:
            sys.exit(f"bench: waited in vain for {what}.")
        time.sleep(0.05)


@contextmanager
def running(*command: Word) -> Iterator["subprocess.Popen[str]"]:
    """Its error output is shown only where it ends by itself."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            try:
                yield process
            finally:
                has_ended = process.poll() is not None
                process.kill()
                if has_ended:
                    errors.seek(0)
                    sys.exit(f"{errors.read()}bench: this has ended early: {' '.join(words)}")


def first_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout is not None
    return str(process.stdout.readline())


@dataclass(frozen=True)
class Host:
    address: str = "127.0.0.1"
    keeper: int | None = None  # The process that holds its network namespace.

    def command(self, *words: Word) -> list[Word]:
        return [*(["nsenter", "--net", f"--target={self.keeper}"] if self.keeper else []), *words]

    def bytes_sent(self) -> int:
        lines = Path(f"/proc/{self.keeper}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if line.split()[0] == "wire:")


def can_make_hosts() -> bool:
    if os.geteuid() != 0:
        print("bench: separate hosts need root, or `unshare --map-root-user`.", file=sys.stderr)
    return os.geteuid() == 0


@contextmanager
def two_hosts() -> Iterator[tuple[Host, Host]]:
    """Network namespaces that reach each other and nothing else."""
    keeper = ["unshare", "--net", "sh", "-c", "echo made && exec sleep infinity"]
    with running(*keeper) as first, running(*keeper) as second:
        first_line(first)
        first_line(second)
        near, far = Host("10.77.0.1", first.pid), Host("10.77.0.2", second.pid)
        wire = f"link add wire type veth peer name wire netns {far.keeper}"
        numbers_from(*near.command("ip", *wire.split()))
        for host in (near, far):
            own = f"address add {host.address}/24 dev wire"
            for step in ("link set lo up", own, "link set wire up"):
                numbers_from(*host.command("ip", *step.split()))
        yield near, far


@dataclass(frozen=True)
class Cluster:
    state: Path
    head: int  # Its process.
    nodes: list[int] = field(default_factory=list)  # Likewise.

    @property
    def ticket(self) -> Path:
        return self.state / "admin.ticket"

    def program(self, *words: Word) -> list[Word]:
        return ["env", f"TUNED_CLUSTER={self.ticket}", *words]


@contextmanager
def cluster_on(host: Host, settings: Settings, nodes: int) -> Iterator[Cluster]:
    """A head, and nodes of one CPU that are reached over TCP."""
    tuned = host.command(settings.programs.parent / "bin" / "tuned")
    with new_folder() as folder, ExitStack() as daemons:
        state = folder / "head"
        listen = f"--listen={host.address}:0"
        head = daemons.enter_context(running(*tuned, "head", "--state", state, listen, "--cpus=0"))
        cluster = Cluster(state, head.pid)
        await_that(lambda: cluster.ticket.exists() and (state / "node.ticket").exists(), "the head")
        for number in range(nodes):
            flags = ["--cpus=1", "--tcp-only", f"--name=node-{number}"]
            node = running(*tuned, "node", "--join", state / "node.ticket", *flags)
            cluster.nodes.append(daemons.enter_context(node).pid)

        def have_joined() -> bool:
            listing = [str(word) for word in cluster.program(*tuned, "nodes", "--json")]
            return len(json.loads(output_of(listing) or "[]")) == nodes + 1

        await_that(have_joined, f"{nodes} nodes")
        yield cluster
