"""Secrets reach trials in three ways: inherited, in env_vars, and in a variable of the script.
It waits halfway, with a trial running, while the test looks for them."""

import os
from hashlib import sha256
from os import environ
from typing import Any

import tuned_cluster
from on_nodes import NODES, Config, expect, tuner_on, wait_until
from tuned_cluster import tune

TOKEN = environ.pop("TO_PICKLE")
GIVEN = environ.pop("TO_GIVE")


class Refused(Exception):
    """Goes to storage with its code, and so with all that the code uses."""

    def __str__(self) -> str:
        return f"by {environ.get('SERVER')}"


def digest(*secrets: str) -> str:
    return sha256(" ".join(secrets).encode()).hexdigest()


def train(config: Config) -> None:
    tune.report({"saw": digest(environ["INHERITED"], environ["GIVEN"], TOKEN)})
    raise Refused


class Halfway(tune.Callback):
    """Goes to storage likewise, in settings.pkl."""

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Config, **info: Any
    ) -> None:
        if result["config"]["node"] == NODES[-1] and "INHERITED" in environ:
            print("halfway", flush=True)
            wait_until(lambda: os.path.exists("go"))


tuned_cluster.init(runtime_env={"env_vars": {"GIVEN": GIVEN}})
for node in NODES:
    [result] = tuner_on(node, train, {"node": node}, {"callbacks": [Halfway()]}).fit()
    expect(type(result.error), Refused)
    expect((result.metrics or {})["saw"], digest(environ["INHERITED"], GIVEN, TOKEN))
print("ok")
