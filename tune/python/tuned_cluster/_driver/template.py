"""Turns a trial's flat parameters into its config. A ConfigTemplate travels to the trials."""

from __future__ import annotations

import copy
import math
from typing import Any, Callable, Iterable

# A parameter is a boolean, a number or a text. Any other value is a text in angle brackets.
UNSET = "<unset>"  # A sample_from that has yet to be called.
NO_CHANGES = "<{}>"
CHANGES = "tuned_changes"  # The parameter for what PBT changes in a config beside the others.
_PICKLE = "<pickle "


class Slot:
    """The place of a parameter. Of a choice, `options` has the config's part for each value."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.options: dict[Any, Any] = {}


class Pending:
    """Stands in a config for a parameter that is UNSET."""

    def __init__(self, name: str) -> None:
        self.name = name


class Holder:
    """A dict, list or tuple of any subclass that holds a Slot, perhaps further down."""

    def __init__(self, original: Any, parts: dict[Any, Any]) -> None:
        self.parts = parts
        self.kind = type(original)
        self.empty = copy.copy(original) if isinstance(original, dict) else None
        if self.empty is not None:
            self.empty.clear()


class ConfigTemplate:
    def __init__(self, root: Any, copies_deeply: bool = False) -> None:
        self.root = root
        self.copies_deeply = copies_deeply  # For a process that runs many trials.

    def __call__(self, params: dict[str, Any], trial: int = 0) -> dict[str, Any]:
        config: dict[str, Any] = _filled(self.root, params)
        for key, change in decode(params.get(CHANGES, NO_CHANGES)).items():
            if change:
                config[key] = change[0]
            else:
                del config[key]
        return copy.deepcopy(config) if self.copies_deeply else config


def _filled(node: Any, params: dict[str, Any]) -> Any:
    if isinstance(node, Slot):
        value = params.get(node.name)
        if value in node.options:
            return _filled(node.options[value], params)
        return Pending(node.name) if value == UNSET else decode(value)
    if not isinstance(node, Holder):
        return map_leaves(node, lambda leaf: leaf)
    if node.empty is None:
        items = [_filled(part, params) for part in node.parts.values()]
        return getattr(node.kind, "_make", node.kind)(items)
    filled = copy.copy(node.empty)
    for key, part in node.parts.items():
        if not isinstance(part, Slot) or part.name in params:
            filled[key] = _filled(part, params)
    return filled


def map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """A copy of plain dicts, lists and tuples, with `function` of all else in them."""
    if type(value) is dict:
        return {key: map_leaves(part, function) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_leaves(part, function) for part in value)
    return function(value)


def is_literal(value: Any) -> bool:
    """Whether its repr() gives it back."""
    if type(value) in (dict, list, tuple):
        parts: Iterable[Any] = value.items() if type(value) is dict else value
        return all(map(is_literal, parts))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str, bytes)


def as_literal(value: Any) -> Any:
    """The parameter's value for a literal or one of NumPy's scalars. Otherwise None."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()
    if not is_literal(value):
        return None
    if isinstance(value, str):
        is_plain = value.isprintable() and not value.startswith("<")
    else:
        is_plain = isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    return value if is_plain else f"<{value!r}>"


def encode(value: Any) -> Any:
    literal = as_literal(value)
    if literal is not None:
        return literal
    import base64

    import cloudpickle

    return f"{_PICKLE}{base64.b64encode(cloudpickle.dumps(value)).decode()}>"


def decode(value: Any) -> Any:
    if value == NO_CHANGES:
        return {}
    if not isinstance(value, str) or not value.startswith("<"):
        return value
    import ast
    import base64
    import pickle

    if value.startswith(_PICKLE):
        return pickle.loads(base64.b64decode(value[len(_PICKLE):-1]))
    return ast.literal_eval(value[1:-1])
