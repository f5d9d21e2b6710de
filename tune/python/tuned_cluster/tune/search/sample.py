"""The domains of a search space, with Ray's meaning of their bounds."""

from __future__ import annotations

import copy
import math
import random
import sys
from typing import Any, Callable, Iterable


class Domain:
    """The values that one parameter may take."""

    condition: Any = None
    fallback: tuple[Any, ...] = ()  # Empty, or the value where `condition` is false.

    def when(self, condition: Any, **otherwise: Any) -> Domain:
        """Applies only where `condition` holds, which is written as in a search file.

        Elsewhere the config lacks this key, or has the value of the argument `otherwise`.
        """
        if otherwise.keys() - {"otherwise"}:
            raise TypeError(f"when() takes only `otherwise`, but got {', '.join(otherwise)}.")
        domain = copy.copy(self)
        domain.condition = condition
        domain.fallback = tuple(otherwise.values())
        return domain

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        """One value or, with a larger `size`, so many. It plays no part in a search's own draws."""
        draw = unit_draws(random_state)
        values = [self.at(draw()) for _ in range(size)]
        return values[0] if size == 1 else values

    def at(self, unit: float) -> Any:
        """The quantile, for a `unit` in [0, 1)."""
        raise NotImplementedError


class Range(Domain):
    """Numbers from `lower` to `upper`. `kind` and `bounds` are as in a search file."""

    def __init__(self, kind: str, lower: float, upper: float, q: float | None) -> None:
        self.kind, self.lower, self.upper, self.q = kind, lower, upper, q
        self.bounds = [lower, upper]
        if not (math.isfinite(lower) and math.isfinite(upper) and lower <= upper):
            raise ValueError(f"A range needs finite bounds in order, but got {lower} and {upper}.")
        if kind.startswith("log") and lower <= 0:
            raise ValueError(f"A logarithmic range needs a lower bound above 0, but got {lower}.")
        if q is not None and q <= 0:
            raise ValueError(f"q must be above 0, but is {q}.")

    def between(self, low: float, high: float, unit: float) -> float:
        if self.kind.startswith("log"):
            return min(float(low * (high / low) ** unit), high)
        return low + unit * (high - low)


class Float(Range):
    def __init__(self, kind: str, lower: float, upper: float, q: float | None = None) -> None:
        super().__init__(kind, float(lower), float(upper), q and float(q))
        for bound in self.bounds:
            if q and not math.isclose(bound / q, round(bound / q)):
                raise ValueError(f"The bound {bound} is not divisible by q = {q}.")

    def at(self, unit: float) -> float:
        return _rounded(self.between(self.lower, self.upper, unit), self.q)


class Integer(Range):
    def __init__(self, kind: str, lower: int, upper: int, q: int = 1) -> None:
        super().__init__(kind, int(lower), int(upper), int(q))
        lower, upper, q = int(lower), int(upper), int(q)
        # Ray leaves out the upper bound, unless it rounds to multiples.
        self.bounds = [-(-lower // q) * q, upper - 1 if q == 1 else upper // q * q]
        if self.bounds[0] > self.bounds[1]:
            raise ValueError(f"There is no integer to draw from {lower} to {upper} with q = {q}.")

    def at(self, unit: float) -> int:
        (low, high), q = self.bounds, self.q or 1
        return int(min(self.between(low, high + q, unit) // q * q, high))


class Normal(Domain):
    def __init__(self, mean: float, sd: float, q: float | None = None) -> None:
        self.mean, self.sd, self.q = float(mean), float(sd), q and float(q)
        if not sd > 0:
            raise ValueError(f"sd must be above 0, but is {sd}.")

    def at(self, unit: float) -> float:
        from statistics import NormalDist

        return _rounded(NormalDist(self.mean, self.sd).inv_cdf(unit or 0.5), self.q)


class Categorical(Domain):
    def __init__(self, categories: Iterable[Any]) -> None:
        self.categories = list(categories)
        if not self.categories:
            raise ValueError("A choice or a grid needs at least one value.")

    def at(self, unit: float) -> Any:
        return self.categories[int(unit * len(self.categories))]


class Function(Domain):
    def __init__(self, func: Callable[..., Any]) -> None:
        import inspect

        self.func = func
        try:
            inspect.signature(func).bind({})
            self.takes_config = True
        except (TypeError, ValueError):
            self.takes_config = False

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        values = [self.func(config) if self.takes_config else self.func() for _ in range(size)]
        return values[0] if size == 1 else values


def unit_draws(random_state: Any = None) -> Callable[[], float]:
    """Draws from [0, 1), by a seed, by a generator, or by what the script may have seeded."""
    if random_state is None:
        random_state = sys.modules.get("numpy.random", random)
    elif not hasattr(random_state, "random"):
        random_state = random.Random(int(random_state))
    return lambda: float(random_state.random())


def _rounded(value: float, q: float | None) -> float:
    return round(value / q) * q if q else value


def uniform(lower: float, upper: float) -> Float:
    return Float("uniform", lower, upper)


def quniform(lower: float, upper: float, q: float) -> Float:
    """Multiples of `q`, both bounds included."""
    return Float("uniform", lower, upper, q)


def loguniform(lower: float, upper: float, base: float = 10) -> Float:
    """`base` makes no difference to the distribution."""
    return Float("loguniform", lower, upper)


def qloguniform(lower: float, upper: float, q: float, base: float = 10) -> Float:
    return Float("loguniform", lower, upper, q)


def randn(mean: float = 0.0, sd: float = 1.0) -> Normal:
    return Normal(mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Normal:
    return Normal(mean, sd, q)


def randint(lower: int, upper: int) -> Integer:
    """Without `upper`."""
    return Integer("uniform_int", lower, upper)


def qrandint(lower: int, upper: int, q: int = 1) -> Integer:
    """Multiples of `q`. `upper` is included, unless `q` is 1."""
    return Integer("uniform_int", lower, upper, q)


def lograndint(lower: int, upper: int, base: float = 10) -> Integer:
    """Without `upper`."""
    return Integer("loguniform_int", lower, upper)


def qlograndint(lower: int, upper: int, q: int, base: float = 10) -> Integer:
    return Integer("loguniform_int", lower, upper, q)


def choice(categories: Iterable[Any]) -> Categorical:
    """One of any objects, which may hold further domains."""
    return Categorical(categories)


def grid_search(values: Iterable[Any]) -> dict[str, Any]:
    """Each of the values, `num_samples` times."""
    return {"grid_search": values if isinstance(values, list) else list(values)}


def sample_from(func: Callable[..., Any]) -> Function:
    """What `func` returns for each new trial. It runs in the script, and may read the config."""
    return Function(func)
