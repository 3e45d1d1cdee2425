"""Runs a panel's job, and shows its progress and why it failed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.progress import Progress
from CBCTCorrectionLib.install import ensurePackages
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.widgets import column, reveal, row
from CBCTCorrectionLib.process.job import Job, Result
from CBCTCorrectionLib.scene.background import Cancelled, pumping
from CBCTCorrectionLib.wording import Tone

_QUIET_SECONDS = 0.3
"""Work that ends sooner, such as following a dragged ROI, shows no progress bar."""


class JobView:
    """One job at a time. Calls `onBusyChanged` when one starts or ends."""

    def __init__(self, onBusyChanged: Callable[[], None]) -> None:
        self.busy = False
        self.job: Job[Any] | None = None
        self._onBusyChanged = onBusyChanged
        self._cancelled = False

        self.progressBar = qt.QProgressBar()
        self.progressBar.setAlignment(qt.Qt.AlignCenter)
        self.cancelButton = qt.QPushButton(_("Cancel"))
        self.cancelButton.connect("clicked()", self._cancel)
        self._progressRow = row(self.progressBar, self.cancelButton)
        self._progressRow.hide()

        self.notice = Notice()
        self.log = qt.QPlainTextEdit()
        self.log.setReadOnly(True)
        self._details = ctk.ctkCollapsibleGroupBox()
        self._details.setTitle(_("Details"))
        qt.QVBoxLayout(self._details).addWidget(self.log)
        self._details.collapsed = True
        self._details.hide()

        self.widget = column(self._progressRow, self.notice.widget, self._details)

    def start(self, job: Job[Result], onResult: Callable[[Result], None]) -> None:
        self.clear()
        self.cancelButton.setEnabled(False)
        self._showProgress(0, _("Starting"))
        self._setBusy(True)  # Before installing, which runs the event loop and would let a second click in.
        try:
            ensurePackages(job.requirements)
            job.start(self._showProgress, lambda: self._onFinished(job, onResult), slicer.app.processEvents)
            self.job = job
            self.cancelButton.setEnabled(True)
        except CBCTError as error:
            self.showFailure(error)
        finally:
            self._setBusy(job.running)

    @contextmanager
    def working(self, *controls: qt.QWidget) -> Iterator[Progress]:
        """For work inside Slicer, during which the window responds, all but `controls`.

        It yields a callback for any thread, which raises `Cancelled` once the user has clicked Cancel.
        """
        latest, started, self._cancelled = (0.0, _("Starting")), time.monotonic(), False
        self.cancelButton.setEnabled(True)

        def progress(fraction: float, step: str) -> None:
            nonlocal latest
            latest = fraction, step
            if self._cancelled:
                raise Cancelled(_("Cancelled."))

        def processEvents() -> None:
            for part in controls:
                part.setEnabled(False)
            if time.monotonic() - started > _QUIET_SECONDS and not self._cancelled:
                self._showProgress(*latest)
                if self._progressRow.isHidden():
                    self._progressRow.show()
                    reveal(self._progressRow)
            slicer.app.processEvents()

        try:
            with pumping(processEvents):
                yield progress
        finally:
            for part in controls:
                part.setEnabled(True)
            self._progressRow.setVisible(self.busy)

    def tell(self, text: str, tone: Tone) -> None:
        """Shows a message, and scrolls to it."""
        self.notice.show(text, tone)
        reveal(self.notice.widget)

    def openFile(self, path: Path) -> None:
        """Opens a result in the program that the system has for it."""
        if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
            self.tell(_("No program opens {path}").format(path=path), Tone.WARNING)

    def showFailure(self, error: CBCTError, log: str = "") -> None:
        cancelled = isinstance(error, Cancelled)
        self.tell(str(error), Tone.INFO if cancelled else Tone.ERROR)
        self.log.setPlainText(log)
        self._details.setVisible(bool(log) and not cancelled)

    def clear(self) -> None:
        self.notice.clear()
        self._details.hide()

    def cleanup(self) -> None:
        if self.job:
            self.job.stop()

    def _cancel(self) -> None:
        self._cancelled = True
        self.cancelButton.setEnabled(False)
        self.progressBar.setFormat(_("Stopping"))
        if self.job:
            self.job.cancel()

    def _showProgress(self, fraction: float, step: str) -> None:
        self.progressBar.setValue(round(100 * fraction))
        self.progressBar.setFormat(f"{step[:1].upper()}{step[1:]}: %p%")

    def _onFinished(self, job: Job[Result], onResult: Callable[[Result], None]) -> None:
        self.job = None
        try:
            with pumping(slicer.app.processEvents):
                onResult(job.outcome())
        except CBCTError as error:
            self.showFailure(error, job.output.log)
        finally:
            self._setBusy(False)

    def _setBusy(self, busy: bool) -> None:
        self.busy = busy
        self._progressRow.setVisible(busy)
        if busy:
            reveal(self._progressRow)
        self._onBusyChanged()
