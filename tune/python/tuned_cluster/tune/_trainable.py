from __future__ import annotations

import copy
import os
import pickle
from typing import TYPE_CHECKING, Any

from . import _session
from ._checkpoint import Checkpoint

if TYPE_CHECKING:
    from ._wrappers import Parameters

_DICT_NAME = "_dict_checkpoint.pkl"


class _Saved(Checkpoint):
    """What save() returns. Ray's has the folder under `checkpoint`."""

    def __init__(self, folder: str, iteration: int) -> None:
        super().__init__(folder)
        self.checkpoint, self.iteration = Checkpoint(folder), iteration


class Trainable:
    """A trial as a class. Override setup() and step(); to resume, also those for checkpoints."""

    _tuned_parameters: tuple[Parameters, ...] = ()
    _tuned_logdir: str | None = None
    _iteration = 0

    def __init__(
        self,
        config: dict[str, Any] | None = None,
        logger_creator: None = None,
        storage: None = None,
    ) -> None:
        self.config = config or {}
        shared: dict[str, Any] = {}
        for parameters in self._tuned_parameters:
            shared.update(parameters.get())
        self.setup(copy.deepcopy(self.config), **shared)

    def setup(self, config: dict[str, Any]) -> None:
        """Also gets the keyword arguments of with_parameters()."""

    def step(self) -> dict[str, Any]:
        """Runs one iteration, and returns its metrics. A true "done" among them ends the trial."""
        raise NotImplementedError(f"{type(self).__name__} needs a step() method.")

    def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any] | None:
        """Writes the state into that folder, or returns it as a dict."""
        raise NotImplementedError(f"{type(self).__name__} needs a save_checkpoint() method.")

    def load_checkpoint(self, checkpoint: Any) -> None:
        """Gets the dict that save_checkpoint() returned, or else the folder."""
        raise NotImplementedError(f"{type(self).__name__} needs a load_checkpoint() method.")

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """With reuse_actors: becomes the next trial. After False, a new instance is made."""
        return False

    def cleanup(self) -> None:
        """Runs when the instance is given up."""

    @property
    def iteration(self) -> int:
        """How many steps have ended, those before a checkpoint included."""
        return self._iteration

    @property
    def training_iteration(self) -> int:
        return self._iteration

    @property
    def logdir(self) -> str:
        """The trial's working directory, whose files go to storage."""
        if (trial := _session.current()) is not None:
            return trial.folder
        if self._tuned_logdir is None:
            import tempfile

            self._tuned_logdir = tempfile.mkdtemp(prefix="trainable_")
        return self._tuned_logdir

    @property
    def trial_id(self) -> str:
        return _session.get_context().get_trial_id() or "default"

    @property
    def trial_name(self) -> str:
        return _session.get_context().get_trial_name() or "default"

    @property
    def trial_resources(self) -> _session.TrialResources | None:
        return _session.get_context().get_trial_resources()

    def get_config(self) -> dict[str, Any]:
        return self.config

    # These drive an instance, also by hand.

    def train(self) -> dict[str, Any]:
        """Runs one step, and returns its metrics."""
        result = self._take_step()
        return {"done": False, "training_iteration": self._iteration, **result}

    def save(self, checkpoint_dir: str | None = None) -> _Saved:
        import tempfile

        folder = checkpoint_dir or tempfile.mkdtemp(prefix="checkpoint_")
        os.makedirs(folder, exist_ok=True)
        self._save_to(folder)
        return _Saved(folder, self._iteration)

    def restore(self, checkpoint_path: str | Checkpoint) -> None:
        folder = getattr(checkpoint_path, "path", checkpoint_path)
        self._iteration = getattr(checkpoint_path, "iteration", self._iteration)
        if not os.path.exists(path := os.path.join(folder, _DICT_NAME)):
            return self.load_checkpoint(folder)
        with open(path, "rb") as file:
            self.load_checkpoint(pickle.load(file))

    def reset(self, new_config: dict[str, Any]) -> bool:
        self.config = new_config
        if not self.reset_config(new_config):
            return False
        self._iteration = 0
        return True

    def stop(self) -> None:
        self.cleanup()

    def _take_step(self) -> dict[str, Any]:
        result = self.step()
        if not isinstance(result, dict):
            raise TypeError(f"step() returns a dict of metrics, but got {result!r:.100}.")
        self._iteration += 1
        return result

    def _save_to(self, folder: str) -> None:
        state: Any = self.save_checkpoint(folder)
        if isinstance(state, dict):
            import cloudpickle

            with open(os.path.join(folder, _DICT_NAME), "wb") as file:
                cloudpickle.dump(state, file)
        elif state is not None and str(state) != folder:
            raise ValueError(
                f"save_checkpoint() returns None, a dict or its folder, but got {state!r:.100}."
            )
