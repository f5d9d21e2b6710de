"""Keeps a process's variables and output streams out of pickles. Their reader has its own.

After `from os import environ`, cloudpickle would store a copy of all variables with each function
or class that uses it: a trial would miss its node's, and results would hold the secret ones.
A notebook's `sys.stdout` could not be pickled at all.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_NAMED = ((os, "environ"), (os, "environb"), (sys, "stdout"), (sys, "stderr"))


def pickle_process_state_by_name() -> None:
    """From here on, and for cloudpickle only, so `copy.deepcopy(os.environ)` is still a copy."""
    import cloudpickle

    for module, name in _NAMED:
        cloudpickle.CloudPickler.dispatch_table.setdefault(type(getattr(module, name)), _reduce)


def _reduce(value: Any) -> Any:
    for module, name in _NAMED:
        if value is getattr(module, name):
            return getattr, (module, name)
    return value.__reduce_ex__(2)
