"""Each node declares its own DETECTORS, which beats the one that this script has."""

import os
from os import environ

import tuned_cluster
from on_nodes import NODES, Config, expect, last, tuner_on


def train(config: Config) -> Config:
    # A pickle holds `os` by its name, but would hold a copy of the script's `environ`.
    return {"saw": [os.environ["DETECTORS"], environ["DETECTORS"]]}


for node, detectors in zip(NODES, "23"):
    expect(last(tuner_on(node, train, {}).fit(), "saw"), [[detectors] * 2])
tuned_cluster.init(runtime_env={"env_vars": {"DETECTORS": "5"}})
expect(last(tuner_on(NODES[0], train, {}).fit(), "saw"), [["5"] * 2])
print("ok")
