"""Long work on the scene: hands files to the command line and brings its result back."""

import logging
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.progress import Progress, silent
from CBCTCorrectionLib.process.output import ChildOutput
from CBCTCorrectionLib.process.standby import startCommand
from CBCTCorrectionLib.requirements import REQUIREMENTS
from CBCTCorrectionLib.scene.background import Cancelled, pumping
from CBCTCorrectionLib.scene.watch import SceneWatch

Result = TypeVar("Result")


class Job(ABC, Generic[Result]):
    """One command, run once. It is cancelled if the scene closes, Slicer quits or one of `inputs` is deleted."""

    requirements: Sequence[str] = REQUIREMENTS
    startsWarm = False
    """Whether it takes the process that stands by, if one does."""
    needsScene = True
    """If not, it goes on while the user closes the scene and works on other patients."""
    partlySucceeds = False
    """Whether the command can give a result and still fail, because it had to leave some of its inputs out."""
    stoppedMessage = ""
    graceMs = 1000
    """How long the cancelled command may take to end by itself."""

    def __init__(self, inputs: Sequence[slicer.vtkMRMLNode] = ()) -> None:
        self.running = False
        self.error: CBCTError | None = None
        self.output = ChildOutput()
        self._inputs = inputs

    @abstractmethod
    def prepare(self, folder: Path) -> list[str]:
        """Writes the inputs into the job's private `folder`, and returns the command's arguments."""

    @abstractmethod
    def collect(self, result: dict[str, Any]) -> Result:
        """Adds the command's output to the scene."""

    def start(
        self,
        progress: Progress = silent,
        onFinished: Callable[[], None] = lambda: None,
        processEvents: Callable[[], None] | None = None,
    ) -> None:
        """Returns once the command runs. If it does not raise, `onFinished` follows, and `outcome()` is ready by then.

        `processEvents` is called while volumes are being written and read.
        """
        self._onFinished, self._processEvents = onFinished, processEvents
        try:
            self._folder = tempfile.TemporaryDirectory(prefix="CBCTCorrection-", dir=slicer.app.temporaryPath)
        except OSError as error:
            raise CBCTError(_("Slicer's temporary folder is not usable: {cause}").format(cause=error)) from error
        try:
            with pumping(processEvents):
                arguments = self.prepare(Path(self._folder.name))
            self._checkInputs()
            self._child = startCommand(arguments, self.startsWarm)
        except BaseException:
            self._folder.cleanup()
            raise
        self.output, self.running = self._child.output, True
        self.output.progress, self._child.onExit = progress, self._onExit
        self._watch = SceneWatch(slicer.mrmlScene, self._inputs, self._onSceneLost)
        slicer.app.connect("aboutToQuit()", self.stop)

    def run(self, progress: Progress = silent) -> Result:
        """The blocking form of `start()` and `outcome()`."""
        self.start(progress)
        try:
            while self.running and not self.error:
                self._child.waitBriefly()
        finally:
            self.stop()
        return self.outcome()

    def outcome(self) -> Result:
        if self.error:
            raise self.error
        return self._result

    def cancel(self, reason: str = "") -> None:
        """Returns at once. Nothing is added to the scene afterwards."""
        if self.running and not self.error:
            self.error = Cancelled(reason or self.stoppedMessage or _("Cancelled."))
            self._child.askToStop(self.graceMs)

    def stop(self) -> None:
        """Cancels, and waits until the process and its files are gone."""
        if self.running:
            self.cancel()
            self._child.stopAndWait(self.graceMs)

    def _checkInputs(self) -> None:
        """For after events have run with nothing watching the scene."""
        if not all(map(slicer.mrmlScene.IsNodePresent, self._inputs)):
            raise Cancelled(_("Stopped, because a volume was deleted."))

    def _onSceneLost(self, reason: str) -> None:
        if self.needsScene:
            self.cancel(reason)

    def _onExit(self, succeeded: bool) -> None:
        self.running = False
        self._watch.release()
        slicer.app.disconnect("aboutToQuit()", self.stop)
        try:
            if not self.error:
                with pumping(self._processEvents):
                    self._result = self._collectOrRaise(succeeded)
        except CBCTError as error:
            self.error = error
        except Exception as error:  # Qt would only print it, and the caller would never learn that the job failed.
            logging.exception("Loading the result failed")
            self.error = CBCTError(_("The result could not be loaded: {cause}").format(cause=error))
        try:
            self._folder.cleanup()
        finally:
            self._onFinished()

    def _collectOrRaise(self, succeeded: bool) -> Result:
        if (failure := self.output.failure(succeeded)) and not (self.partlySucceeds and self.output.result):
            raise CBCTError(failure)
        assert self.output.result is not None
        return self.collect(self.output.result)


def absolute(path: str | Path) -> Path:
    """For a command, since the child has another working directory."""
    return Path(path).expanduser().absolute()
