"""Turns a nested `param_space` into a search file's flat one, and configs into its points."""

from __future__ import annotations

import copy
import itertools
import json
from typing import Any, Iterable, Iterator, Mapping, Tuple

from tuned_cluster._driver.template import (
    CHANGES,
    NO_CHANGES,
    UNSET,
    ConfigTemplate,
    Holder,
    Slot,
    as_literal,
    encode,
    is_literal,
    map_leaves,
)
from tuned_cluster.tune.search.sample import Categorical, Domain, Function, Normal, Range

Path = Tuple[Any, ...]  # The keys and indexes that lead to a part of a config.
_MISSING = object()


class Space:
    """`settable` are the parts that a first point or a mutation may set to any value."""

    def __init__(self, param_space: Mapping[str, Any], settable: Iterable[Path] = ()) -> None:
        self.domains: dict[str, dict[str, Any]] = {}  # As in a search file.
        self.functions: dict[str, Function] = {}
        self._settable = set(settable)
        self._slots: dict[Path, Slot] = {}  # Those that are a whole part, and inside no choice.
        self.config_of = ConfigTemplate(self._node(dict(param_space), (), None))

    def open_for_clones(self, changes_anything: bool) -> None:
        for slot in self._slots.values():
            self.domains[slot.name]["open"] = True
        if changes_anything or not self._settable <= self._slots.keys():
            self.domains[CHANGES] = {"fixed": NO_CHANGES, "open": True}

    def point(self, values: Mapping[Path, Any], owner: str) -> dict[str, Any]:
        """The parameters that give those parts those values."""
        for path in values.keys() - self._slots.keys():
            raise ValueError(f"{owner} sets {_name_of(path)}, which is no key of param_space.")
        slots = self._slots
        return {slots[path].name: _label(slots[path], value) for path, value in values.items()}

    def params_of(self, config: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
        """The parameters of a clone, whose `config` is made from that of its `source`."""
        params = dict(source)
        for path, slot in self._slots.items():
            if slot.name in source and (value := _at(config, path)) is not _MISSING:
                params[slot.name] = _label(slot, value)
        if CHANGES in params:
            plain = self.config_of({**params, CHANGES: NO_CHANGES})
            changes: dict[str, tuple[Any, ...]] = {key: () for key in plain if key not in config}
            for key, value in config.items():
                if not _is_same(value, plain.get(key, _MISSING)):
                    changes[key] = (value,)
            params[CHANGES] = encode(changes)
        return params

    def outline(self) -> str:
        """Equal for two spaces that differ at most in objects which are no literals."""
        config = self.config_of({})
        constants = map_leaves(config, lambda leaf: leaf if is_literal(leaf) else None)
        return repr((self.domains, constants))

    def _node(self, value: Any, path: Path, condition: Any) -> Any:
        if isinstance(value, Domain) or _is_grid(value) or path in self._settable:
            if not _is_container(value) or not any(_domains_in(value)):
                return self._slot(value, path, condition)
        if not _is_container(value):
            return value
        parts = {key: self._node(part, (*path, key), condition) for key, part in _items(value)}
        has_slots = any(isinstance(part, (Slot, Holder)) for part in parts.values())
        return Holder(value, parts) if has_slots else value

    def _slot(self, value: Any, path: Path, condition: Any) -> Slot:
        name = _name_of(path)
        while name in self.domains or name == CHANGES:
            name += "_"
        slot = Slot(name)
        entry = self.domains[name] = {}
        if isinstance(value, Function):
            self.functions[name] = value
            entry.update(fixed=UNSET, open=True)
        elif isinstance(value, (Range, Normal)):
            kind = "normal" if isinstance(value, Normal) else value.kind
            entry[kind] = [value.mean, value.sd] if isinstance(value, Normal) else value.bounds
            if value.q and not (kind.endswith("_int") and value.q == 1):
                entry["step"] = value.q
        elif isinstance(value, Categorical):
            entry["choice"] = self._add_options(slot, value.categories, path)
        elif isinstance(value, Domain):
            raise NotImplementedError(f"{name} is a {type(value).__name__}. Use sample_from.")
        elif _is_grid(value):
            entry["grid"] = self._add_options(slot, value["grid_search"], path)
        else:
            entry["choice"] = self._add_options(slot, [value], path)
        own = condition_of(value.condition) if isinstance(value, Domain) else None
        if own or condition:
            entry["when"] = {"and": [condition, own]} if own and condition else own or condition
        if own and value.fallback:
            entry["otherwise"] = _label(slot, value.fallback[0])
        if path in self._settable:
            entry["open"] = True
        is_whole = not any(isinstance(part, (Slot, Holder)) for part in slot.options.values())
        if is_whole and not condition:
            self._slots[path] = slot
        return slot

    def _add_options(self, slot: Slot, options: Iterable[Any], path: Path) -> list[Any]:
        words = set()  # A search file tells values apart by their spelling, without quotes.
        for index, option in enumerate(options):
            label = as_literal(option)
            if label is None or label in slot.options or _word(label) in words:
                kind = type(option).__name__ if label is None else label
                label = _printable(f"<{getattr(option, '__name__', kind)} #{index}>")
            words.add(_word(label))
            slot.options[label] = self._node(option, (*path, f"#{index}"), {slot.name: label})
        return list(slot.options)


def with_missing(param_space: Mapping[str, Any], domains: Mapping[Path, Domain]) -> dict[str, Any]:
    """A copy that has those domains wherever it had nothing."""
    filled = dict(param_space)
    for (*parents, key), domain in domains.items():
        part = filled
        for parent in parents:
            if not _is_container(part.get(parent, {})):
                break
            part[parent] = copy.copy(part.get(parent, {}))
            part = part[parent]
        else:
            if isinstance(part, dict):
                part.setdefault(key, domain)
    return filled


def without_grids(
    domains: Mapping[str, dict[str, Any]], points: Iterable[dict[str, Any]]
) -> tuple[dict[str, dict[str, Any]], list[dict[str, Any]]]:
    """A search file's point cannot name a grid's value. So this gives each grid as a choice, and
    each point once for every combination of the grids that it leaves open."""
    grids = {name: domain["grid"] for name, domain in domains.items() if "grid" in domain}
    if any("when" in domains[name] for name in grids):
        raise NotImplementedError(
            "points_to_evaluate cannot name a grid's value where a grid lies in another or has a "
            "condition."
        )
    listed = []
    for point in points:
        axes = ([point[name]] if name in point else values for name, values in grids.items())
        listed += [{**point, **dict(zip(grids, each))} for each in itertools.product(*axes)]
    return {
        name: {"choice" if key == "grid" else key: part for key, part in domain.items()}
        for name, domain in domains.items()
    }, listed


def by_path(point: Mapping[Any, Any], part: Any, above: Path = ()) -> dict[Path, Any]:
    """The values of a nested point, as deep as that `part` of `param_space` has domains."""
    values = {}
    for key, value in _items(point):
        path: Path = (key,)
        if _at(part, path) is _MISSING and isinstance(key, str):
            path = tuple(key.split("/"))
        inner = _at(part, path)
        if _is_container(value) and _is_container(inner) and any(_domains_in(inner)):
            values.update(by_path(value, inner, above + path))
        else:
            values[above + path] = value
    return values


def condition_of(condition: Any) -> Any:
    """One of `when` or `forbid`, with each value as its parameter has it."""
    if callable(condition):
        raise NotImplementedError("`when` and `forbid` take no function. Write an expression.")
    if isinstance(condition, dict):
        return {key: as_literal(part) if part is None or isinstance(part, tuple)
                else condition_of(part) for key, part in condition.items()}
    return [condition_of(part) for part in condition] if isinstance(condition, list) else condition


def _is_grid(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and "grid_search" in value


def _is_container(value: Any) -> bool:
    return isinstance(value, (dict, list, tuple)) and not _is_grid(value)


def _items(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, Mapping) else enumerate(container)


def _domains_in(container: Any) -> Iterator[bool]:
    for _, part in _items(container):
        if _is_container(part):
            yield from _domains_in(part)
        else:
            yield isinstance(part, Domain) or _is_grid(part)


def _at(value: Any, path: Path) -> Any:
    for key in path:
        if not _is_container(value):
            return _MISSING
        value = (value if isinstance(value, dict) else dict(enumerate(value))).get(key, _MISSING)
    return value


def _is_same(one: Any, other: Any) -> bool:
    if type(one) is type(other) and _is_container(one):
        pairs = dict(_items(other))
        return len(one) == len(other) and all(
            _is_same(part, pairs.get(key, _MISSING)) for key, part in _items(one)
        )
    return one is other or (as_literal(one) is not None and as_literal(one) == as_literal(other))


def _label(slot: Slot, value: Any) -> Any:
    for label, option in slot.options.items():
        if _is_same(value, option):
            return label
    return encode(value)


def _word(label: Any) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "_" for letter in text)


def _name_of(path: Path) -> str:
    name = _printable("/".join(map(str, path)))
    return name + "_" if name in ("", "<<") else name  # YAML merges at <<.
