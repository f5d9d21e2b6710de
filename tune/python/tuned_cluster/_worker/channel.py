"""The descriptor on which a trial's process speaks with tuned."""

from __future__ import annotations

import json
import os
import stat
import time
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


class Channel:
    def __init__(self, fd: int) -> None:
        self._fd = fd

    @classmethod
    def claim(cls) -> Channel | None:
        """This process's channel, if it has one. A program that it starts then has none."""
        try:
            fd = int(os.environ["TUNED_PROTOCOL_FD"])
            status = os.fstat(fd)
            inode = int(os.environ["TUNED_PROTOCOL_INODE"])
        except (KeyError, ValueError, OSError):
            return None
        if not stat.S_ISSOCK(status.st_mode) or status.st_ino != inode:
            return None
        os.set_inheritable(fd, False)
        del os.environ["TUNED_PROTOCOL_FD"]
        return cls(fd)

    def send(self, message: dict[str, Any]) -> None:
        line = (_encode(message) + "\n").encode()
        while line:
            line = line[os.write(self._fd, line):]

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        """Sends the message, and waits for its answer. Raises EOFError where none will come."""
        self.send(message)
        line = b""
        while not line.endswith(b"\n"):  # Nothing follows an answer, so this reads no further.
            part = os.read(self._fd, 65536)
            if not part:
                raise EOFError("tuned has no more to say to this process.")
            line += part
        answer: dict[str, Any] = json.loads(line.decode())
        return answer

    def ask_for_trial(self, question: str) -> dict[str, Any]:
        """The answer to "hello" or "next", with the time at which its clock stood at 0."""
        assignment = self.ask({"type": question})
        assignment["began"] = time.monotonic() - assignment["seconds"]
        return assignment
