"""Which cluster the searches use, and what they take along."""

from __future__ import annotations

import os
from typing import Any, Mapping, NoReturn

_COSMETIC = {
    "configure_logging",
    "dashboard_host",
    "dashboard_port",
    "include_dashboard",
    "local_mode",
    "log_to_driver",
    "logging_config",
    "logging_format",
    "logging_level",
    "namespace",
    "object_store_memory",
    "_temp_dir",
}


class Connection:
    """What init() was given. Each search connects by itself, in its own `tuned` program."""

    dashboard_url = None

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}  # Variables for the `tuned` program.
        self.env_vars: dict[str, str] = {}
        self.working_dir: str | None = None
        self.py_modules: list[str] = []

    def variables(self) -> dict[str, str]:
        return {**os.environ, **self.settings}

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *error: object) -> None:
        shutdown()


_connection: Connection | None = None


def init(
    address: str | os.PathLike[str] | None = None,
    *,
    num_cpus: float | None = None,
    num_gpus: int | None = None,
    resources: Mapping[str, float] | None = None,
    runtime_env: Mapping[str, Any] | None = None,
    ignore_reinit_error: bool = False,
    **others: Any,
) -> Connection:
    """Optional. `address` is a ticket's path, by default TUNED_CLUSTER. Without one, or for
    "local", each search has a private cluster on this machine, with the resources given here."""
    global _connection
    for name in others.keys() - _COSMETIC:
        raise NotImplementedError(f"tuned does not support init's `{name}`. Leave it out.")
    if _connection is not None:
        if ignore_reinit_error:
            return _connection
        raise RuntimeError("init() was called twice. Call shutdown(), or set ignore_reinit_error.")
    connection = Connection()
    settings = connection.settings
    custom = ",".join(f"{name}={amount}" for name, amount in (resources or {}).items())
    amounts = {"TUNED_CPUS": num_cpus, "TUNED_GPUS": num_gpus, "TUNED_RESOURCES": custom or None}
    settings.update({name: str(amount) for name, amount in amounts.items() if amount is not None})
    ticket = _ticket(address)
    if ticket and settings:
        raise ValueError("num_cpus, num_gpus and resources are for a private cluster only.")
    settings["TUNED_CLUSTER"] = ticket
    _take_along(connection, dict(runtime_env or {}))
    _connection = connection
    return connection


def shutdown() -> None:
    global _connection
    _connection = None


def is_initialized() -> bool:
    return _connection is not None


def current() -> Connection:
    return _connection or Connection()


def cluster_resources() -> dict[str, float]:
    """The totals, by the names "CPU", "GPU", "memory" and custom ones."""
    return _resources("total")


def available_resources() -> dict[str, float]:
    return _resources("available")


def refuse_core(name: str) -> Any:
    """A stand-in for that function of Ray Core."""

    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(
            f"tuned_cluster.{name}: tuned has no Python actors or tasks, only searches. To share "
            "data with trials, use tune.with_parameters."
        )

    return refuse


def _ticket(address: str | os.PathLike[str] | None) -> str:
    if address == "local":
        return ""
    ticket = os.environ.get("TUNED_CLUSTER", "") if address in (None, "auto") else str(address)
    if not ticket and address is None:
        return ""
    path = os.path.abspath(os.path.expanduser(ticket))
    if not os.path.exists(path) or os.path.isdir(path):
        raise ConnectionError(
            f"address={address!r} leads to no ticket. Give the path of a cluster's ticket, there "
            "or in TUNED_CLUSTER."
        )
    return path


def _take_along(connection: Connection, runtime_env: dict[str, Any]) -> None:
    def path_of(place: Any) -> str:
        if hasattr(place, "__file__"):
            place = next(iter(getattr(place, "__path__", [place.__file__])))
        if not os.path.exists(place := os.path.expanduser(place)):
            raise ValueError(f"runtime_env names {place}, which is no local file or folder.")
        return str(os.path.abspath(place))

    connection.env_vars = dict(runtime_env.pop("env_vars", None) or {})
    if working_dir := runtime_env.pop("working_dir", None):
        connection.working_dir = path_of(working_dir)
    connection.py_modules = [path_of(each) for each in runtime_env.pop("py_modules", None) or []]
    for name in runtime_env:
        raise NotImplementedError(f"tuned does not support runtime_env's `{name}`. Leave it out.")


def _resources(column: str) -> dict[str, float]:
    import json
    import subprocess

    from tuned_cluster import _program

    variables = current().variables()
    flags = [] if variables.get("TUNED_CLUSTER") else ["--private"]
    command = [str(_program.path()), "nodes", "--json", *flags]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        raise ConnectionError(done.stderr.strip())
    totals: dict[str, float] = {}
    for node in json.loads(done.stdout):
        own = node[column]
        amounts = {"CPU": own["cpus"], "GPU": own["gpus"], "memory": own["memory_bytes"]}
        for name, amount in {**amounts, **own["custom"]}.items():
            if amount and node["alive"]:
                totals[name] = totals.get(name, 0.0) + amount
    return totals
