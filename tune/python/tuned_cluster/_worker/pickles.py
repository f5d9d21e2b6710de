"""Reads a pickle whose large arrays lie behind it, so that all workers of a node share them.

The file has the buffers, each at a multiple of ALIGNMENT; then the pickle; then a marshalled list
of the places of all these; and last the place of that list, in 8 bytes.
"""

from __future__ import annotations

import marshal
import mmap
import os
import pickle
from typing import Any

ALIGNMENT = 64


def load(name: str) -> Any:
    """Each call gives new objects. A page is copied only when an array in it is changed."""
    with open(os.path.join(os.environ["TUNED_SHARED_DIR"], name), "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    places = marshal.loads(whole[int.from_bytes(whole[-8:], "little"):-8])
    *buffers, data = (whole[start:end] for start, end in places)
    return pickle.loads(data, buffers=buffers)
