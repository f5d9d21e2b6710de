"""The settings of a search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Dict, Mapping, Sequence

from tuned_cluster.tune.error import refuse_given

if TYPE_CHECKING:
    from datetime import timedelta
    from os import PathLike

    from tuned_cluster.tune.callback import Callback
    from tuned_cluster.tune.schedulers import TrialScheduler
    from tuned_cluster.tune.search import Searcher


@dataclass
class TuneConfig:
    mode: str | None = None
    metric: str | None = None
    search_alg: Searcher | str | None = None
    scheduler: TrialScheduler | str | None = None
    num_samples: int = 1
    max_concurrent_trials: int | None = None
    time_budget_s: float | timedelta | None = None
    reuse_actors: bool = False
    trial_name_creator: Callable[[Any], str] | None = None  # These two are ignored.
    trial_dirname_creator: Callable[[Any], str] | None = None
    # The rest is tuned's own, and as in a search file.
    seed: int | None = None
    score: str | None = None
    allow_repeats: bool = True
    objectives: Mapping[str, str] | None = None
    constraints: Sequence[str] | None = None
    forbid: Sequence[Any] | None = None
    baseline: Mapping[str, Any] | None = None
    confirm: int | None = None
    learn_from: Sequence[str | PathLike[str]] | None = None
    trial_timeout: float | str | timedelta | None = None
    placement: Mapping[str, Any] | None = None
    stop_rules: Mapping[str, float] | None = None  # A search file's `stop`.

    def __post_init__(self) -> None:
        check_mode(self.mode)


@dataclass
class FailureConfig:
    max_failures: int = 0
    fail_fast: bool | str = False  # With "raise", fit() raises the trial's error.

    def __post_init__(self) -> None:
        if isinstance(self.fail_fast, str) and self.fail_fast.lower() != "raise":
            raise ValueError(f'fail_fast must be a bool or "raise", but is {self.fail_fast!r}.')


@dataclass
class CheckpointConfig:
    num_to_keep: int | None = None
    checkpoint_score_attribute: str | None = None
    checkpoint_score_order: str = "max"
    checkpoint_frequency: int = 0  # These two are for classes.
    checkpoint_at_end: bool | None = None

    def __post_init__(self) -> None:
        if self.num_to_keep is not None and self.num_to_keep < 1:
            raise ValueError(f"num_to_keep must be None or at least 1, but is {self.num_to_keep}.")
        check_mode(self.checkpoint_score_order, "checkpoint_score_order")


@dataclass
class RunConfig:
    name: str | None = None
    storage_path: str | PathLike[str] | None = None
    storage_filesystem: Any = None
    failure_config: FailureConfig | None = None
    checkpoint_config: CheckpointConfig | None = None
    sync_config: Any = None  # Ignored: all of a trial's files come home.
    verbose: int | None = None  # 0 shows no progress.
    stop: Mapping[str, Any] | Callable[[str, dict[str, Any]], bool] | None = None
    callbacks: Sequence[Callback] | None = None
    progress_reporter: Any = None  # Ignored.
    log_to_file: Any = False  # Ignored: the output is always in stdout.log and stderr.log.
    local_dir: str | None = None  # The older name of storage_path.
    upload: str | PathLike[str] | None = None  # tuned's own.

    def __post_init__(self) -> None:
        refuse_given("RunConfig", storage_filesystem=self.storage_filesystem)
        self.failure_config = self.failure_config or FailureConfig()
        self.checkpoint_config = self.checkpoint_config or CheckpointConfig()


class PlacementGroupFactory(Dict[str, float]):
    """The sum of its bundles, for with_resources(): a trial has no actors to run on them."""

    def __init__(self, bundles: Sequence[Mapping[str, float]], strategy: str = "PACK") -> None:
        refuse_given("PlacementGroupFactory", strategy=not strategy.endswith("PACK"))
        for bundle in bundles:
            self.update({name: self.get(name, 0) + amount for name, amount in bundle.items()})


class SyncConfig:
    """Accepted and ignored."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass


class CLIReporter:
    """Accepted and ignored: tuned shows its own table."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        pass

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        pass


JupyterNotebookReporter = CLIReporter


def check_mode(mode: str | None, name: str = "mode") -> None:
    if mode not in (None, "min", "max"):
        raise ValueError(f'{name} must be "min" or "max", but is {mode!r}.')
