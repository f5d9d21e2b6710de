"""For scripts that import Ray's copy of cloudpickle."""

from pickle import load, loads

from cloudpickle import dump, dumps, register_pickle_by_value

__all__ = ["dump", "dumps", "load", "loads", "register_pickle_by_value"]
