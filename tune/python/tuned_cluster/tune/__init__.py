"""Ray Tune's API. What only the script needs is imported at its first use, so trials start fast."""

import importlib
from typing import TYPE_CHECKING, Any

from tuned_cluster.tune._checkpoint import Checkpoint
from tuned_cluster.tune._session import TuneContext, get_checkpoint, get_context, report
from tuned_cluster.tune._trainable import Trainable
from tuned_cluster.tune._wrappers import with_parameters, with_resources

if TYPE_CHECKING:
    from tuned_cluster.tune.analysis import ExperimentAnalysis
    from tuned_cluster.tune.callback import Callback
    from tuned_cluster.tune.error import TuneError
    from tuned_cluster.tune.result_grid import Result, ResultGrid
    from tuned_cluster.tune.schedulers import create_scheduler
    from tuned_cluster.tune.search import create_searcher
    from tuned_cluster.tune.search.sample import (
        choice,
        grid_search,
        lograndint,
        loguniform,
        qlograndint,
        qloguniform,
        qrandint,
        qrandn,
        quniform,
        randint,
        randn,
        sample_from,
        uniform,
    )
    from tuned_cluster.tune.stopper import Stopper
    from tuned_cluster.tune.tune import run
    from tuned_cluster.tune.tune_config import (
        CheckpointConfig,
        CLIReporter,
        FailureConfig,
        JupyterNotebookReporter,
        PlacementGroupFactory,
        RunConfig,
        SyncConfig,
        TuneConfig,
    )
    from tuned_cluster.tune.tuner import Tuner, register_trainable

__all__ = [
    "CLIReporter",
    "Callback",
    "Checkpoint",
    "CheckpointConfig",
    "ExperimentAnalysis",
    "FailureConfig",
    "JupyterNotebookReporter",
    "PlacementGroupFactory",
    "Result",
    "ResultGrid",
    "RunConfig",
    "Stopper",
    "SyncConfig",
    "Trainable",
    "TuneConfig",
    "TuneContext",
    "TuneError",
    "Tuner",
    "choice",
    "create_scheduler",
    "create_searcher",
    "get_checkpoint",
    "get_context",
    "grid_search",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "register_trainable",
    "report",
    "run",
    "sample_from",
    "uniform",
    "with_parameters",
    "with_resources",
]

# The modules that have the other names. The later ones import more.
_MODULES = (
    "search.sample",
    "error",
    "tune_config",
    "callback",
    "stopper",
    "search",
    "schedulers",
    "tuner",
    "result_grid",
    "tune",
)


def __getattr__(name: str) -> Any:
    if name in (*_MODULES, "analysis", "experiment", "logger", "result", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    for module_name in _MODULES if name in __all__ else ():
        module = importlib.import_module(f"{__name__}.{module_name}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
