"""A module and variables appear after init(), and change between two searches."""

import os
import sys
from pathlib import Path

import tuned_cluster
from on_nodes import NODES, Config, expect, last, tuner_on


def train(config: Config) -> Config:
    return {"saw": [__import__("plugin").VERSION, os.environ["LATE"], os.environ.get("EARLY")]}


os.environ["EARLY"] = "set"
tuned_cluster.init(address="auto")
del os.environ["EARLY"]
os.umask(0o077)
os.mkdir("plugins")
sys.path.append("plugins")
for version in ("first", "later"):
    Path("plugins/plugin.py").write_text(f"VERSION = {version!r}")
    os.environ["LATE"] = version
    for node in NODES:
        expect(last(tuner_on(node, train, {}).fit(), "saw"), [[version, version, None]])
print("ok")
