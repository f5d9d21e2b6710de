"""Reported values as JSON, and back."""

from __future__ import annotations

import binascii
import numbers
from typing import Any, Mapping

from .by_name import pickle_process_state_by_name

_NOT_FINITE = ("nan", "inf", "-inf")
_PICKLE = "tuned_pickle"
_INTEGERS = range(-(2**63), 2**63)


def encode_metrics(metrics: Mapping[Any, Any], metric: str = "") -> dict[str, Any]:
    """`metric` names the one that must be a number, and may come as an array of one."""
    if type(metrics) is not dict and not isinstance(metrics, Mapping):
        raise TypeError(f"Metrics are a dict, such as {{'loss': 0.5}}, but got {metrics!r:.100}.")
    encoded = {}
    for name, value in metrics.items():
        if name == metric and set(getattr(value, "shape", ())) == {1}:
            value = value.item()
        encoded[str(name)] = _encode(value)
    return encoded


def total_of(encoded: dict[str, Any]) -> float:
    """The sum of the numbers, with those of inner dicts, or 0 where that is not finite."""
    total = 0.0
    for value in encoded.values():
        if type(value) in (float, int, dict):
            total += total_of(value) if type(value) is dict else value
    return total if total - total == 0 else 0.0


def _encode(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return value if value - value == 0 else repr(value)
    if value is None or kind is bool or (kind is int and value in _INTEGERS):
        return value
    if kind is str and value not in _NOT_FINITE and _is_unicode(value):
        return value
    if kind is list:
        return [_encode(item) for item in value]
    if isinstance(value, Mapping) and all(type(key) is str and key != _PICKLE for key in value):
        return {key: _encode(item) for key, item in value.items()}
    number = _as_number(value)
    return _pickled(value) if number is None else _encode(number)


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in text)


def _as_number(value: Any) -> float | None:
    """Of a scalar of numpy, torch and the like."""
    if getattr(value, "shape", None) == ():
        value = value.item() if hasattr(value, "item") else float(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value) if int(value) in _INTEGERS else None
    return float(value) if isinstance(value, numbers.Real) else None


def _pickled(value: Any) -> Any:
    text = ascii(value)[:200]
    try:
        import cloudpickle

        pickle_process_state_by_name()
        data = cloudpickle.dumps(value)
    except Exception:  # Such as an open file. That is no reason to fail the trial.
        return text
    return {_PICKLE: binascii.b2a_base64(data, newline=False).decode(), "repr": text}


def decode(value: Any) -> Any:
    if isinstance(value, str):
        return float(value) if value in _NOT_FINITE else value
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _PICKLE not in value:
        return {key: decode(item) for key, item in value.items()}
    import pickle

    try:
        return pickle.loads(binascii.a2b_base64(value[_PICKLE]))
    except Exception:  # This process lacks its module, or its device.
        return value.get("repr")
