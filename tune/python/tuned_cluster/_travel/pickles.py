"""Writes the pickles that _worker/pickles.py reads."""

from __future__ import annotations

import io
import marshal
import pickle
from pathlib import Path
from typing import Any

import cloudpickle

from .._worker.pickles import ALIGNMENT
from ..tune._wrappers import Parameters, StoredParameters
from .fingerprint import Fingerprinter


class PickleWriter:
    def __init__(self, folder: Path) -> None:
        self.fingerprints: dict[str, str] = {}  # By file name.
        self.names: set[str] = set()  # As a Fingerprinter's.
        self._folder = folder
        self._parameters: dict[Parameters, str] = {}

    def write(self, name: str, value: Any) -> None:
        """Also writes the data of each with_parameters() in `value`, to a file of its own."""
        data = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        file_of = self._file_of

        class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
            def reducer_override(self, each: Any) -> Any:
                if (file := file_of(each)) is not None:
                    return StoredParameters, (file,)
                return super().reducer_override(each)

        Pickler(data, protocol=5, buffer_callback=buffers.append).dump(value)
        places = []
        with open(self._folder / name, "wb") as file:
            for part in (*(buffer.raw() for buffer in buffers), data.getbuffer()):
                start = file.seek(-(-file.tell() // ALIGNMENT) * ALIGNMENT)
                places.append((start, start + file.write(part)))
            end = file.tell()
            file.write(marshal.dumps(places) + end.to_bytes(8, "little"))
        fingerprinter = Fingerprinter(file_of, self.names)
        try:
            fingerprinter.dump(value)
        except Exception:  # Then tuned watches its bytes, which at worst costs a rerun.
            return
        self.fingerprints[name] = fingerprinter.hash.hexdigest()

    def _file_of(self, value: Any) -> str | None:
        if type(value) is not Parameters:
            return None
        if value not in self._parameters:
            self._parameters[value] = f"parameters-{len(self._parameters)}.pkl"
            self.write(self._parameters[value], value.get())
        return self._parameters[value]
