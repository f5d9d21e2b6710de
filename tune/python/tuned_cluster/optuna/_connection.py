"""A `tuned ask-tell` process, and the lines to and from it."""

from __future__ import annotations

import json
import os
import subprocess
import weakref
from collections.abc import Iterable
from typing import Any

from .. import _program

Message = dict[str, Any]

PROTOCOL = 1
# Any pipe holds this much, so a write of several requests never waits for answers to be read.
_MAX_BATCH_BYTES = 4096


class Connection:
    """The process ends with this object, and with this program however that ends."""

    def __init__(self) -> None:
        # In a session of its own, since Ctrl-C is for the study, which may go on afterwards.
        self._process = subprocess.Popen(
            [_program.path(), "ask-tell"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.close = weakref.finalize(self, _end, self._process, os.getpid())

    def request(self, message: Message) -> Message:
        return self._exchange(_line(message), 1)[0]

    def send(self, messages: Iterable[Message]) -> None:
        """For requests whose answers matter only if they are errors."""
        batch, count = b"", 0
        for line in map(_line, messages):
            if len(batch) + len(line) > _MAX_BATCH_BYTES:
                self._exchange(batch, count)
                batch, count = b"", 0
            batch += line
            count += 1
        self._exchange(batch, count)

    def _exchange(self, lines: bytes, count: int) -> list[Message]:
        assert self._process.stdin and self._process.stdout
        # Unbuffered, or a forked copy of this program could write a request again.
        while lines:
            lines = lines[os.write(self._process.stdin.fileno(), lines):]
        received = b""
        while received.count(b"\n") < count:
            piece = os.read(self._process.stdout.fileno(), 1 << 16)
            if not piece:
                raise BrokenPipeError(f"`tuned ask-tell` ended with status {self._process.wait()}.")
            received += piece
        answers = [json.loads(line) for line in received.splitlines()]
        for answer in answers:
            if answer.get("protocol", PROTOCOL) != PROTOCOL:
                raise RuntimeError(
                    f"{_program.path()} speaks protocol {answer['protocol']}, but this package "
                    f"speaks {PROTOCOL}. Install both from one release."
                )
            if answer["type"] == "error":
                raise RuntimeError(f"tuned ask-tell: {answer['message']}")
        return answers


def _line(message: Message) -> bytes:
    return json.dumps(message, allow_nan=False).encode() + b"\n"


def _end(process: subprocess.Popen[bytes], parent: int) -> None:
    assert process.stdin and process.stdout
    process.stdin.close()
    process.stdout.close()
    if os.getpid() == parent:
        process.kill()  # A forked copy of this program may hold its input open.
    process.wait()
