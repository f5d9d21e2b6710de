"""A hash of what a pickle means. Its bytes differ between processes, though nothing has changed:
they hold random ids of classes, addresses, paths and line numbers, and sets in any order."""

from __future__ import annotations

import dis
import hashlib
import marshal
import re
import sys
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, Callable, Iterator, TypeVar

import cloudpickle

_PLAIN = {type(None), bool, int, float, str, bytes}
_GLOBAL_OPERATIONS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
# What Python derives for a class. A dataclass's __doc__ may hold addresses.
_DERIVED = {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_RESOURCES = "_tuned_resources"  # What a trial reserves is no part of its code.
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_MAX_NAME_LENGTH = 200


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _function_state(function: FunctionType) -> list[Any]:
    names = {
        each.argval
        for code in _all_code(function.__code__)
        for each in dis.get_instructions(code)
        if each.opname in _GLOBAL_OPERATIONS
    }
    cells = []
    for cell in function.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # It is empty.
            cells.append(None)
    used = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, cells, used, function.__dict__]


def _sort_key(value: Any) -> str:
    own = getattr(value, "__dict__", {})
    plain = [item for item in own.items() if type(item[1]) in _PLAIN]
    if isinstance(value, frozenset):
        return repr(sorted(map(_sort_key, value)))
    return _ADDRESS.sub("", repr(value)) + repr(plain)


class Fingerprinter(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Pickles into a hash, with a stable form in place of all that varies.

    `stand_in` gives a text for an object that is hashed elsewhere, or None. `names` gets each name
    and short text, any of which may be that of a module.
    """

    def __init__(self, stand_in: Callable[[Any], str | None], names: set[str]) -> None:
        self.hash = hashlib.blake2b(digest_size=16)
        self._stand_in = stand_in
        self._names = names
        self._seen: dict[int, tuple[int, Any]] = {}
        super().__init__(
            SimpleNamespace(write=self.hash.update),
            protocol=5,
            buffer_callback=lambda buffer: self.hash.update(buffer.raw()),
        )

    def persistent_id(self, value: Any) -> Any:
        """What to pickle in place of `value`, or None for itself."""
        kind = type(value)
        if kind is str and len(value) < _MAX_NAME_LENGTH:
            self._names.add(value.partition(".")[0])
        if kind is str or kind is bytes:
            return self._add_plain(value)
        if kind is list or kind is tuple:
            return self._add_plain(value) if len(value) > 64 and _is_plain(value) else None
        if kind is dict or kind is set or kind is frozenset:
            return self._in_order(value)
        if kind is CodeType:
            counts = [value.co_argcount, value.co_kwonlyargcount, value.co_flags]
            handlers = getattr(value, "co_exceptiontable", b"")
            names = [*value.co_names, "", *value.co_varnames, "", *value.co_freevars]
            self._names.update(name.partition(".")[0] for name in value.co_names)
            return [value.co_code, handlers, counts, names, _as_lists(value.co_consts)]
        if kind is TypeVar:
            return repr(value)
        if kind in _PLAIN:
            return None
        return self._stand_in(value) or self._add_tensor(value)

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, (type, FunctionType))
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or not is_code:
            return reduced
        if isinstance(value, FunctionType):
            return list, ([value.__qualname__],), _function_state(value)
        if value.__module__ == "builtins":  # Such as NoneType.
            return list, ([value.__qualname__],)
        members = {name: each for name, each in vars(value).items() if name not in _DERIVED}
        return list, ([value.__qualname__, *value.__bases__],), members

    def _add_plain(self, value: Any) -> bool:
        self.hash.update(marshal.dumps(value, 2))  # Later versions tell equal objects apart.
        return True

    def _in_order(self, collection: Any) -> Any:
        if id(collection) in self._seen:
            return self._seen[id(collection)][0]
        self._seen[id(collection)] = (len(self._seen), collection)
        keys = sorted(collection, key=repr if _is_plain(collection) else _sort_key)
        keys = [key for key in keys if type(key) is not str or key != _RESOURCES]
        values = [collection[key] for key in keys] if type(collection) is dict else None
        return [keys, values]

    def _add_tensor(self, value: Any) -> Any:
        torch: Any = sys.modules.get("torch")
        if not issubclass(type(value), getattr(torch, "Tensor", ())):
            return None
        dense = value.detach().cpu()
        dense = dense if dense.layout == torch.strided else dense.to_dense()
        self.hash.update(dense.contiguous().reshape(-1).view(torch.uint8).numpy())
        return [str(value.dtype), list(value.shape), value.requires_grad]


def _is_plain(values: Any) -> bool:
    return set(map(type, values)) <= _PLAIN


def _as_lists(constants: tuple[Any, ...]) -> list[Any]:
    """Whether equal constants are one object depends on how the code was loaded."""
    return [_as_lists(each) if type(each) is tuple else each for each in constants]
