"""Four workers on two nodes use one array, in two searches. Usage: shared_data.py BYTES"""

import os
import sys
from typing import Any

import numpy
from on_nodes import NODES, Config, expect, last, tuner_on
from tuned_cluster import tune


def train(config: Config, data: Any) -> None:
    for line in open("/proc/self/maps"):
        start, end = (int(place, 16) for place in line.split()[0].split("-"))
        if start <= data.ctypes.data < end:
            file = line.split()[4]
    metrics = {"sum": int(data.sum()), "file": file, "worker": os.environ["TUNED_SHARED_DIR"]}
    while True:
        tune.report(metrics)


class UntilTwoRun(tune.Stopper):
    """So that the node needs two workers."""

    def __init__(self) -> None:
        self.trials: set[str] = set()

    def __call__(self, trial_id: str, result: Config) -> bool:
        self.trials.add(trial_id)
        return len(self.trials) > 1

    def stop_all(self) -> bool:
        return False


array = numpy.frombuffer(os.urandom(int(sys.argv[1])), numpy.uint8)
trainable = tune.with_parameters(train, data=array)
for node in NODES:
    inodes = set()
    for reuses in (False, True):
        run = {"stop": UntilTwoRun()}
        results = tuner_on(node, trainable, {}, run, num_samples=4, reuse_actors=reuses).fit()
        expect(last(results, "sum"), [array.sum()] * 4)
        assert len(set(last(results, "worker"))) > 1
        inodes.update(last(results, "file"))
    assert len(inodes) == 1 and "0" not in inodes, inodes
print("ok")
