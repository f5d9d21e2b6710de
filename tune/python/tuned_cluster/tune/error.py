"""What a search raises."""

from __future__ import annotations

from typing import Any


class TuneError(Exception):
    """A search could not run, or a trial has failed other than by an exception."""


def refuse_given(owner: str, **arguments: Any) -> None:
    """Raises for any of these unsupported arguments that is neither None nor False."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"tuned does not support {owner}'s `{name}`. Leave it out.")
