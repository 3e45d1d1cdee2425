"""Runs a panel's job, and shows its progress and why it failed."""

from collections.abc import Callable
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from CBCTCorrectionLib.install import ensurePackages
from CBCTCorrectionLib.panels.notice import Notice, Tone
from CBCTCorrectionLib.panels.widgets import column, row
from CBCTCorrectionLib.process.job import Cancelled, Job, Result
from CBCTCorrectionLib.scene.background import pumping


class JobView:
    """One job at a time. Calls `onBusyChanged` when one starts or ends."""

    def __init__(self, onBusyChanged: Callable[[], None]) -> None:
        self.busy = False
        self.job: Job[Any] | None = None
        self._onBusyChanged = onBusyChanged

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
            self._showFailure(error)
        finally:
            self._setBusy(job.running)

    def clear(self) -> None:
        self.notice.clear()
        self._details.hide()

    def cleanup(self) -> None:
        if self.job:
            self.job.stop()

    def _cancel(self) -> None:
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
            self._showFailure(error, job.output.log)
        finally:
            self._setBusy(False)

    def _showFailure(self, error: CBCTError, log: str = "") -> None:
        cancelled = isinstance(error, Cancelled)
        self.notice.show(str(error), Tone.INFO if cancelled else Tone.ERROR)
        self.log.setPlainText(log)
        self._details.setVisible(bool(log) and not cancelled)

    def _setBusy(self, busy: bool) -> None:
        self.busy = busy
        self._progressRow.setVisible(busy)
        self._onBusyChanged()
