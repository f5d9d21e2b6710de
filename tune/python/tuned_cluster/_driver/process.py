"""Runs the `tuned` program."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterator, Sequence

from tuned_cluster import _cluster, _program
from tuned_cluster.tune.error import TuneError

Message = Dict[str, Any]
_STOPPING = (signal.SIGINT, signal.SIGTERM)
_REWORDED = {
    "try_first": "points_to_evaluate",
    "the same name continues": "Tuner.restore() continues",
}


class Interrupted(Exception):
    """A signal has stopped the search, and has yet to reach the script's own handler."""

    def __init__(self, number: int) -> None:
        self.number = number

    def pass_on(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            raise KeyboardInterrupt from None
        signal.raise_signal(self.number)


def read_results(folder: Path) -> Message:
    command = [str(_program.path()), "results", "--json", str(folder)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if not done.stdout:  # The status is not 0 for a search without a best trial.
        raise TuneError(done.stderr.strip())
    results: Message = json.loads(done.stdout)
    return results


def run_search(file: Path, flags: Sequence[str], answer: Callable[[Message], Message]) -> Message:
    """Answers the search's questions until it ends, and returns its results."""
    ours, theirs = socket.socketpair()
    # Only the main thread can pass signals on. For any other, Ctrl-C has to reach tuned itself.
    hears_signals = threading.current_thread() is threading.main_thread()
    with ours, theirs, _progress_stream() as progress:
        process = subprocess.Popen(
            [str(_program.path()), "run", str(file), "--caller", str(theirs.fileno()), *flags],
            env={"TUNE_ORIG_WORKING_DIR": os.getcwd(), **_cluster.current().variables()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=progress,
            pass_fds=[theirs.fileno()],
            start_new_session=hears_signals,
        )
        theirs.close()
        try:
            with _signals_passed_to(process, _STOPPING if hears_signals else ()) as received:
                last, error = _serve(ours, answer)
                status = process.wait()
        finally:
            process.kill()
            process.wait()
    if error is not None:
        raise error
    for number in received or [each for each in _STOPPING if status in (128 + each, -each)]:
        raise Interrupted(number)
    if last.get("type") != "results":
        message = last.get("message", f"tuned has ended with status {status}.")
        for own, in_python in _REWORDED.items():
            message = message.replace(own, in_python)
        raise TuneError(message.replace(f"{file}:1: ", ""))
    results: Message = last["results"]
    return results


def _serve(
    link: socket.socket, answer: Callable[[Message], Message]
) -> tuple[Message, Exception | None]:
    """The last message, and the first exception of the script's own functions."""
    error = None
    try:
        with link.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                message = json.loads(line)
                if message["type"] in ("results", "error"):
                    return message, error
                try:
                    reply = json.dumps(answer(message))
                except Exception as raised:  # tuned then ends its trials, and closes its record.
                    error = error or raised
                    reply = json.dumps({"type": "error", "message": repr(raised)})
                link.sendall(reply.encode() + b"\n", socket.MSG_NOSIGNAL)
    except ConnectionError:
        pass  # Its exit status says why.
    return {}, error


@contextmanager
def _signals_passed_to(
    process: subprocess.Popen[bytes], numbers: Sequence[int]
) -> Iterator[list[int]]:
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        process.send_signal(number)

    # A handler that Python did not install could not be put back.
    former = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) is not None}
    try:
        yield received
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


@contextmanager
def _progress_stream() -> Iterator[IO[bytes] | None]:
    """None for the process's own standard error. A notebook shows only `sys.stderr`."""
    target = sys.stderr
    if target is sys.__stderr__ or target is None:
        yield None
        return
    reader, writer = socket.socketpair()

    def copy() -> None:
        for line in reader.makefile(encoding="utf-8", errors="replace"):
            target.write(line)
            target.flush()

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    with reader, writer, writer.makefile("wb") as stream:
        try:
            yield stream
        finally:
            writer.shutdown(socket.SHUT_WR)
            copier.join()
