"""with_parameters() and with_resources(). Neither changes the trainable that it is given."""

from __future__ import annotations

import numbers
from typing import Any, Callable, Mapping

from ._trainable import Trainable


class Parameters:
    """The data of one with_parameters(). It travels in a file of its own."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def get(self) -> dict[str, Any]:
        return self._values


class StoredParameters:
    """What Parameters are on a worker. Each trial gets new objects, so none sees another's."""

    every: list[StoredParameters] = []

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._preloaded: dict[str, Any] | None = None
        self.every.append(self)

    def get(self) -> dict[str, Any]:
        from .._worker import pickles

        values, self._preloaded = self._preloaded, None
        return dict(pickles.load(self._file_name)) if values is None else values


def preload_parameters() -> None:
    """In a process whose forks each take their own copy."""
    for parameters in StoredParameters.every:
        parameters._preloaded = parameters.get()


class _Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__name__ = name_of(function)
        self._tuned_parameters: tuple[Parameters, ...] = ()
        self._tuned_resources = getattr(function, "_tuned_resources", None)

    def __call__(self, config: dict[str, Any], **others: Any) -> Any:
        for parameters in self._tuned_parameters:
            others = {**parameters.get(), **others}
        return self.function(config, **others)


def name_of(trainable: Any) -> str:
    return str(getattr(trainable, "__name__", type(trainable).__name__))


def check_trainable(trainable: Any) -> None:
    is_a_class = isinstance(trainable, type)
    if not callable(trainable) or (is_a_class and not issubclass(trainable, Trainable)):
        raise ValueError(
            f"A trainable is a function or a subclass of tune.Trainable, not {trainable!r:.100}."
        )


def _wrap(trainable: Any) -> Any:
    check_trainable(trainable)
    if not isinstance(trainable, type):
        return _Function(trainable)
    metaclass: Any = type(trainable)
    return metaclass(trainable.__name__, (trainable,), {"__module__": trainable.__module__})


def with_parameters(trainable: Any, **kwargs: Any) -> Any:
    """Passes `kwargs` to the function, or to the class's setup(). They are stored once a node."""
    wrapped = _wrap(trainable)
    wrapped._tuned_parameters += (Parameters(kwargs),)
    return wrapped


def with_resources(
    trainable: Any, resources: Mapping[str, Any] | Callable[[Any], Mapping[str, Any]]
) -> Any:
    """Sets what each trial reserves: "cpu", "gpu", "memory" in bytes, and custom resources.

    All trials reserve the same, so a function for them may read only the config's constants.
    """
    wrapped = _wrap(trainable)
    wrapped._tuned_resources = resources if callable(resources) else _amounts(resources)
    return wrapped


def _amounts(resources: Mapping[str, Any]) -> dict[str, float]:
    if not isinstance(resources, Mapping):
        raise ValueError(
            f"`resources` is a dict, such as {{'cpu': 2, 'gpu': 0.5}}, but got {resources!r:.100}."
        )
    given = {**resources, **resources.get("custom_resources", {})}
    given.pop("custom_resources", None)
    amounts = {}
    for name, amount in given.items():
        if not isinstance(amount, numbers.Real) or not float(amount) >= 0:
            raise ValueError(f"The resource {name!r} needs a number from 0 up, but got {amount!r}.")
        amounts[name.upper() if name in ("cpu", "gpu") else name] = float(amount)
    return amounts
