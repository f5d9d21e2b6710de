"""Population-based training. `tuned` selects and clones; the script mutates each clone's config."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

from tuned_cluster.tune.error import TuneError
from tuned_cluster.tune.schedulers.trial_scheduler import TrialScheduler
from tuned_cluster.tune.search.sample import Categorical, Domain, Function, unit_draws


class PopulationBasedTraining(TrialScheduler):
    """The population always waits for its slowest member, whatever `synch` says."""

    kind = "pbt"

    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60.0,
        burn_in_period: float = 0.0,
        hyperparam_mutations: Mapping[Any, Any] | None = None,
        quantile_fraction: float = 0.25,
        resample_probability: float = 0.25,
        perturbation_factors: Sequence[float] = (1.2, 0.8),
        custom_explore_fn: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
    ) -> None:
        if not hyperparam_mutations and not custom_explore_fn:
            raise TuneError("PBT needs `hyperparam_mutations` or `custom_explore_fn`.")
        if not perturbation_interval > 0:
            raise ValueError(f"perturbation_interval must be above 0: {perturbation_interval}.")
        if not 0 <= quantile_fraction <= 0.5:
            raise ValueError(f"quantile_fraction must be from 0 to 0.5: {quantile_fraction}.")
        self.time_attr, self.metric, self.mode = time_attr, metric, mode
        self.perturbation_interval, self.burn_in_period = perturbation_interval, burn_in_period
        self.mutations = _by_path(hyperparam_mutations or {}, ())
        self.quantile_fraction, self.resample_probability = quantile_fraction, resample_probability
        self.perturbation_factors, self.custom_explore_fn = perturbation_factors, custom_explore_fn

    def options(self) -> dict[str, Any]:
        return {
            "interval": self.ticks(self.perturbation_interval),
            "burn_in": self.ticks(self.burn_in_period),
            "quantile": self.quantile_fraction,
            "refill": False,
        }

    def first_domains(self) -> dict[tuple[Any, ...], Domain]:
        """Where the first population gets a value that `param_space` does not give."""
        return {path: _as_domain(mutation) for path, mutation in self.mutations.items()}

    def explore(self, config: dict[str, Any]) -> dict[str, Any]:
        """Turns a copy of the source's config into the clone's."""
        for (*parents, key), mutation in self.mutations.items():
            part = config
            for parent in parents:
                part = part[parent]
            if key in part:  # A conditional parameter may not apply.
                part[key] = self._mutated(part[key], mutation)
        explored = self.custom_explore_fn(config) if self.custom_explore_fn else config
        if not isinstance(explored, dict):
            raise TypeError("custom_explore_fn must return the new config.")
        return explored

    def _mutated(self, value: Any, mutation: Any) -> Any:
        resamples = unit_draws()() < self.resample_probability
        if isinstance(mutation, (list, tuple)):
            if resamples or value not in mutation:
                return Categorical(mutation).sample()
            index = mutation.index(value) + Categorical([-1, 1]).sample()
            return mutation[min(max(index, 0), len(mutation) - 1)]
        is_number = hasattr(value, "__float__") and not isinstance(value, bool)
        if resamples or not is_number:
            new = _as_domain(mutation).sample()
        else:
            new = value * Categorical(self.perturbation_factors).sample()
        return int(new) if type(value) is int and isinstance(new, float) else new


def _as_domain(mutation: Any) -> Domain:
    if isinstance(mutation, (list, tuple)):
        return Categorical(mutation)
    return mutation if isinstance(mutation, Domain) else Function(lambda: mutation())


def _by_path(mutations: Mapping[Any, Any], above: tuple[Any, ...]) -> dict[tuple[Any, ...], Any]:
    flat = {}
    for key, mutation in mutations.items():
        if isinstance(mutation, dict):
            flat.update(_by_path(mutation, (*above, key)))
        elif isinstance(mutation, Function) or not (
            isinstance(mutation, (list, tuple, Domain)) or callable(mutation)
        ):
            raise TypeError(
                f"hyperparam_mutations[{key!r}] must be a list, a dict, a function, or a domain "
                "other than sample_from."
            )
        else:
            flat[(*above, key)] = mutation
    return flat
