"""A module of the engine, run by Slicer's own Python."""

import os
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from CBCTCorrectionLib import MODULE_FOLDER
from CBCTCorrectionLib.process.output import ChildOutput

_LONGEST_BLOCK_MS = 10_000
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # On Windows, SIGTERM cannot be caught either.


class ChildProcess:
    """Starts `python -m ARGUMENTS` at once and feeds `output`. Calls `onExit` once, with whether it exited with 0."""

    def __init__(self, arguments: list[str]) -> None:
        self.output = ChildOutput()
        self.onExit: Callable[[bool], None] = lambda succeeded: None
        self.running = True
        # Parented, so that dropping the last Python reference cannot delete it in the middle of its own signal.
        self._process = qt.QProcess(slicer.app)
        self._process.setProcessEnvironment(_environment())
        # -m looks in the working directory first, whereas the launcher puts site-packages ahead of our PYTHONPATH.
        self._process.setWorkingDirectory(str(MODULE_FOLDER))
        self._process.connect("readyReadStandardOutput()", self._read)
        self._process.connect("readyReadStandardError()", self._read)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._onFinished)
        self._killTimer = qt.QTimer(self._process)
        self._killTimer.setSingleShot(True)
        self._killTimer.connect("timeout()", self._kill)

        python = shutil.which("PythonSlicer") or "PythonSlicer"
        self._process.start(python, ["-m", *arguments])
        if not self._process.waitForStarted():
            cause = self._process.errorString()
            self._process.deleteLater()
            raise CBCTError(_("PythonSlicer could not be started: {cause}").format(cause=cause))

    def sendLine(self, line: str) -> None:
        self._process.write(f"{line}\n".encode())
        self._process.waitForBytesWritten(100)

    def waitBriefly(self) -> None:
        """Delivers output and the exit without an event loop."""
        self._process.waitForFinished(100)

    def askToStop(self, graceMs: int) -> None:
        """The child ends when its stdin closes. One that does not is killed after `graceMs`."""
        self._process.closeWriteChannel()
        self._killTimer.start(graceMs)

    def stopAndWait(self, graceMs: int) -> None:
        self._process.closeWriteChannel()
        if not self._process.waitForFinished(min(graceMs, _LONGEST_BLOCK_MS)):
            self._kill()
            self._process.waitForFinished()

    def _kill(self) -> None:
        # PythonSlicer is a launcher that passes on no signals, so the interpreter is killed by the id it reported.
        if self.output.pid is not None:
            with suppress(OSError):
                os.kill(self.output.pid, _KILL)
        self._process.kill()

    def _read(self) -> None:
        self.output.addStderr(self._process.readAllStandardError().data())
        self.output.addStdout(self._process.readAllStandardOutput().data())

    def _onFinished(self, exitCode: int, exitStatus: int) -> None:
        self._killTimer.stop()
        self._read()
        self._process.deleteLater()
        self.running = False
        self.onExit(exitStatus == qt.QProcess.NormalExit and exitCode == 0)


def _environment() -> qt.QProcessEnvironment:
    environment = qt.QProcessEnvironment.systemEnvironment()
    environment.insert("PYTHONUNBUFFERED", "1")
    environment.insert("PYTHONIOENCODING", "utf-8")
    environment.insert("PYTHONFAULTHANDLER", "1")  # A native crash then names its cause.
    environment.insert("ITK_AUTOLOAD_PATH", "")  # Slicer's ITK plugin crashes a stock SimpleITK.
    environment.remove("PYTHONSAFEPATH")  # It would take the working directory off the path.
    if not _hasBytecode("torch"):  # Compiling it anew at each start takes longer than a correction does.
        environment.remove("PYTHONDONTWRITEBYTECODE")
        environment.insert("PYTHONPYCACHEPREFIX", str(Path(slicer.app.cachePath, "CBCTCorrection bytecode")))
    return environment


def _hasBytecode(package: str) -> bool:
    """Not where it was installed without, into a folder that is read-only or by a Python that writes none."""
    found = find_spec(package)
    return not (found and found.cached) or Path(found.cached).exists()
