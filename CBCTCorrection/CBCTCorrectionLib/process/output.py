"""Makes sense of what the child process prints. No Qt."""

import json
from typing import Any

from cbct_correction.progress import Progress, silent

_KEPT_LOG_BYTES = 20_000


class ChildOutput:
    """Collects the JSON lines of stdout and the end of stderr, however the pipes cut them."""

    def __init__(self, progress: Progress = silent) -> None:
        self.pid: int | None = None
        self.result: dict[str, Any] | None = None
        self.warnings: list[str] = []
        self.progress = progress
        self._error = ""
        self._unfinishedLine = b""
        self._log = b""

    @property
    def log(self) -> str:
        return self._log.decode("utf-8", errors="replace").strip()

    def addStderr(self, data: bytes) -> None:
        self._log = (self._log + data)[-_KEPT_LOG_BYTES:]

    def addStdout(self, data: bytes) -> None:
        *lines, self._unfinishedLine = (self._unfinishedLine + data).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
            except ValueError:
                event = None
            match event:
                case {"event": "start", "pid": pid}:
                    self.pid = pid
                case {"event": "progress", "fraction": fraction, "step": step}:
                    self.progress(fraction, step)
                case {"event": "result"}:
                    self.result = event
                case {"event": "warning", "message": message}:
                    self.warnings.append(message)
                case {"event": "log", "message": message}:
                    self.addStderr(f"{message}\n".encode(errors="replace"))
                case {"event": "error", "message": message}:
                    self._error = message
                case _:  # The launcher or a native library printed it.
                    self.addStderr(line + b"\n")

    def failure(self, succeeded: bool) -> str | None:
        """One line with the cause, or None if the process gave a result and its exit status agrees."""
        if self._error:
            return self._error
        if succeeded and self.result is not None:
            return None
        lines = self.log.splitlines()
        # A traceback ends with its cause; a native crash starts with it.
        causes = [line for line in lines if line.startswith("Fatal Python error")] or lines
        # Slicer's launcher adds this line to any crash.
        causes = [line for line in causes if "exit abnormally" not in line]
        cause = causes[-1].strip() if causes else "it gave no reason. The computer may have run out of memory."
        return f"The background process stopped unexpectedly: {cause}"
