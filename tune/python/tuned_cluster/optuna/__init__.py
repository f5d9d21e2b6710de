"""tuned's searcher for an Optuna study: `optuna.create_study(sampler=Sampler())`."""

from ._sampler import Sampler

__all__ = ["Sampler"]
