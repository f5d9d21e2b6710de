"""A study's objectives and constraints, and its trials' results, in the protocol's terms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ._connection import Message

# Optuna's own name for them, under which `best_trial` and the plots look.
CONSTRAINTS_ATTRIBUTE = "constraints"


def constraints_of(trial: FrozenTrial) -> Sequence[float]:
    return trial.system_attrs.get(CONSTRAINTS_ATTRIBUTE) or ()


def _metrics(prefix: str, values: Sequence[float]) -> dict[str, float | str]:
    return {
        f"{prefix}{index}": value if math.isfinite(value) else str(value)
        for index, value in enumerate(map(float, values))
    }


class Goals(NamedTuple):
    directions: Sequence[StudyDirection]
    num_constraints: int = 0

    def description(self) -> dict[str, Any]:
        """The search file's `objectives` and `constraints`."""
        return {
            "objectives": {
                f"value{index}": "max" if direction == StudyDirection.MAXIMIZE else "min"
                for index, direction in enumerate(self.directions)
            },
            "constraints": [f"constraint{index} <= 0" for index in range(self.num_constraints)],
        }

    def results(self, trial: FrozenTrial, trial_id: int) -> Iterator[Message]:
        """The requests that end tuned's trial as the study's has ended."""
        is_pruned = trial.state == TrialState.PRUNED
        # A trial that is pruned before its first report has refused its parameters.
        if trial.state == TrialState.FAIL or (is_pruned and not trial.intermediate_values):
            yield {"type": "fail", "trial": trial_id}
            return
        constraints = constraints_of(trial) if self.num_constraints else ()
        if len(constraints) != self.num_constraints:  # Whether it is feasible is unknown.
            yield {"type": "stop", "trial": trial_id}
            return
        # To Optuna, minus infinity meets a constraint.
        bounded = _metrics("constraint", [0 if each == -math.inf else each for each in constraints])
        for _, value in sorted(trial.intermediate_values.items()):
            metrics = _metrics("value", [value]) | bounded
            yield {"type": "report", "trial": trial_id, "metrics": metrics}
        if is_pruned:
            yield {"type": "stop", "trial": trial_id}
        else:
            metrics = _metrics("value", trial.values) | bounded
            yield {"type": "tell", "trial": trial_id, "metrics": metrics}
