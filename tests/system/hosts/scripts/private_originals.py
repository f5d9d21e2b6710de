"""The nodes have a package at this script's own path, where their workers may not read it.
Usage: private_originals.py FOLDER"""

import sys
from pathlib import Path

from on_nodes import NODES, Config, expect, last, tuner_on


def train(config: Config) -> Config:
    file = str(__import__("package").__file__)
    return {"value": int(Path(file).with_name("value.txt").read_text())}


sys.path.append(sys.argv[1])
for node in NODES:
    expect(last(tuner_on(node, train, {}).fit(), "value"), [7])
print("ok")
