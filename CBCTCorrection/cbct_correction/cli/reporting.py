"""The two ways a command talks: to a person at a terminal, or in JSON lines to the panel that started it."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, Protocol, TextIO

from cbct_correction.errors import CBCTError

SAVING_SECONDS = 120
"""How long a cancelled child may take to save its work."""

_QUIET_SECONDS = 0.1


class Reporter(Protocol):
    def progress(self, fraction: float, step: str) -> None: ...

    def result(self, text: str, **facts: Any) -> None: ...

    def error(self, message: str) -> None: ...

    def warn(self, message: str) -> None:
        """What the user should know now, and not only with the result."""

    def log(self, message: str) -> None:
        """A milestone of long work."""

    def stop_on_request(self) -> threading.Event:
        """From now on a cancellation sets this event, and the command stops itself when it has saved its work."""


class TerminalReporter:
    """Results go to stdout; progress, notes and errors to stderr."""

    def __init__(self) -> None:
        self._bar: Any = None

    def progress(self, fraction: float, step: str) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1, bar_format="{desc}", leave=False, disable=None)
        self._bar.bar_format = "{desc} {percentage:3.0f}% {bar}" + " {remaining} left" * (not step.endswith(" left"))
        self._bar.set_description_str(step, refresh=False)
        self._bar.update(fraction - self._bar.n)

    def result(self, text: str, **facts: Any) -> None:
        self._close()
        say(text, sys.stdout)
        for note in facts.get("notes", ()):
            say(f"note: {note}", sys.stderr)

    def error(self, message: str) -> None:
        self._close()
        say(f"error: {message}", sys.stderr)

    def warn(self, message: str) -> None:
        self.log(f"note: {message}")

    def log(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        say(message, sys.stderr)

    def stop_on_request(self) -> threading.Event:
        return threading.Event()

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class ChildReporter:
    """One JSON object a line. The work stops when the parent closes stdin, to cancel or because it died."""

    def __init__(self) -> None:
        self._last = ("", 0.0)
        self._stop: threading.Event | None = None
        self._send("start", pid=os.getpid())
        threading.Thread(target=self._stop_with_stdin, daemon=True).start()

    def progress(self, fraction: float, step: str) -> None:
        if step != self._last[0] or time.monotonic() - self._last[1] > _QUIET_SECONDS:
            self._last = (step, time.monotonic())
            self._send("progress", fraction=fraction, step=step)

    def result(self, text: str, **facts: Any) -> None:
        self._send("result", **facts)

    def error(self, message: str) -> None:
        self._send("error", message=message)

    def warn(self, message: str) -> None:
        self._send("warning", message=message)

    def log(self, message: str) -> None:
        self._send("log", message=message)

    def stop_on_request(self) -> threading.Event:
        self._stop = threading.Event()
        return self._stop

    def _stop_with_stdin(self) -> None:
        # Polled, because on Windows a thread that waits in a read of stdin keeps libraries from loading.
        while _stdin_is_open():
            time.sleep(0.05)
        if self._stop:
            self._stop.set()
            time.sleep(SAVING_SECONDS)
        os._exit(128 + signal.SIGINT)

    def _send(self, event: str, **facts: Any) -> None:
        say(json.dumps({"event": event, **facts}, default=os.fspath), sys.stdout)


def say(text: str, stream: TextIO, end: str = "\n") -> None:
    """Prints at once. A reader that has left, such as `head` or a Slicer that crashed, does not fail the work."""
    try:
        print(text, end=end, file=stream, flush=True)
    except OSError as error:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())  # or the exit would try the unwritten text again
        if not isinstance(error, BrokenPipeError):
            raise CBCTError(f"Cannot write the output: {error.strerror}.") from error


def _stdin_is_open() -> bool:
    if sys.platform == "win32":
        import _winapi

        try:
            _winapi.PeekNamedPipe(_winapi.GetStdHandle(_winapi.STD_INPUT_HANDLE))
        except OSError:
            return False
        return True
    return bool(os.read(0, 4096))
