"""Writes the pickles that _worker/pickles.py reads."""

from __future__ import annotations

import io
import linecache
import marshal
import pickle
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from .._worker.by_name import pickle_process_state_by_name
from .._worker.paths import is_installed
from .._worker.pickles import ALIGNMENT
from ..tune._wrappers import Parameters, StoredParameters
from .fingerprint import Fingerprinter


class PickleWriter:
    def __init__(self, folder: Path) -> None:
        self.fingerprints: dict[str, str] = {}  # By file name.
        self.names: set[str] = set()  # As a Fingerprinter's.
        self._folder = folder
        self._code_files: set[str] = set()
        self._parameters: dict[Parameters, str] = {}
        pickle_process_state_by_name()

    def write(self, name: str, value: Any) -> None:
        """Also writes the data of each with_parameters() in `value`, to a file of its own."""
        data = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        file_of, code_files = self._file_of, self._code_files

        class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
            def reducer_override(self, each: Any) -> Any:
                if type(each) is CodeType:
                    code_files.add(each.co_filename)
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

    def sources(self) -> dict[str, list[str]]:
        """The lines of each script or notebook cell whose code is in a pickle."""
        own = sorted(file for file in self._code_files if not is_installed(file))
        for file in own:
            linecache.checkcache(file)
        return {file: lines for file in own if (lines := linecache.getlines(file))}

    def _file_of(self, value: Any) -> str | None:
        if type(value) is not Parameters:
            return None
        if value not in self._parameters:
            self._parameters[value] = f"parameters-{len(self._parameters)}.pkl"
            self.write(self._parameters[value], value.get())
        return self._parameters[value]
