"""Calls a new trial's sample_from functions, each once, in the order in which they need others."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, NoReturn

from tuned_cluster._driver.space import Space
from tuned_cluster._driver.template import CHANGES, UNSET, Pending, encode, map_leaves
from tuned_cluster.tune.search.sample import Domain


class ConfigView(Mapping[Any, Any]):
    """A config whose keys are also attributes. The whole of one is its own `config`, as `spec`."""

    def __init__(self, config: dict[Any, Any], resolve: Callable[[str], Any], is_whole: bool):
        self._config, self._resolve, self._is_whole = config, resolve, is_whole

    def __getitem__(self, key: Any) -> Any:
        if self._is_whole and key == "config" and key not in self._config:
            return self
        return self._shown(self._config[key])

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_config", ()) or name == "config":
            return self[name]
        raise AttributeError(f"The config has no {name!r}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._config)

    def __len__(self) -> int:
        return len(self._config)

    def _shown(self, value: Any) -> Any:
        if isinstance(value, Pending):
            value = self._resolve(value.name)
        if type(value) in (list, tuple):
            return type(value)(map(self._shown, value))
        return ConfigView(value, self._resolve, False) if type(value) is dict else value


def constants_of(space: Space, reader: str) -> ConfigView:
    """A config whose parameters raise an error where they are read."""

    def refuse(name: str) -> NoReturn:
        raise NotImplementedError(
            f"{reader} is the same for all trials, so it cannot depend on {name}, which varies."
        )

    params = {name: UNSET for name in space.domains if name != CHANGES}
    return ConfigView(space.config_of(params), refuse, True)


def with_samples(space: Space, params: dict[str, Any]) -> dict[str, Any]:
    """`params`, with a value for each that is UNSET."""
    unset = [name for name in space.functions if params.get(name) == UNSET]
    values: dict[str, Any] = {}
    begun = set()

    def resolve(name: str) -> Any:
        if name not in values:
            if name in begun:
                raise ValueError(f"The sample_from of {name} depends on itself.")
            begun.add(name)
            values[name] = map_leaves(space.functions[name].sample(view), settle)
        return values[name]

    def settle(value: Any) -> Any:
        if isinstance(value, Domain):
            return map_leaves(value.sample(view), settle)
        return map_leaves(dict(value), settle) if isinstance(value, ConfigView) else value

    view = ConfigView(space.config_of(params), resolve, True)
    return {**params, **{name: encode(resolve(name)) for name in unset}}
