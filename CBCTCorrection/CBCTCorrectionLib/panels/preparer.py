"""Runs `prepare` on a folder of studies."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import ctk
import qt
from slicer.i18n import tr as _

from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.options.correction import BatchOptions
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.widgets import button, folderEdit
from CBCTCorrectionLib.process.prepare import PrepareJob
from CBCTCorrectionLib.wording import Tone, shortened

_MAX_LINES = 5


class Preparer:
    """The folder of studies is not kept in Slicer's settings, as its name may identify a patient."""

    def __init__(
        self, pairs: Callable[[], str], onBusyChanged: Callable[[], None], onPrepared: Callable[[], None]
    ) -> None:
        self._pairs, self._onBusyChanged, self._onPrepared = pairs, onBusyChanged, onPrepared
        self.table = Path()
        self.studiesEdit = folderEdit(_("DICOM at any depth, or a folder of image files for each patient."))
        self.targetEdit = folderEdit(_("Optional: one patient's CT, as a file or DICOM folder, to align all pairs to."))
        self.targetEdit.filters = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Readable
        self.privateEdit = folderEdit(_("For the table that tells which scan is which. By default beside the pairs."))
        self.scannerEdits = {entry.name: qt.QLineEdit() for entry in fields(BatchOptions)}
        for entry in fields(BatchOptions):
            self.scannerEdits[entry.name].setToolTip(entry.metadata["help"])
        self.prepareButton = button(_("Prepare"), _("Register each new CBCT to its planning CT."), self._start)
        self.tableButton = button(_("Open the table of scans"), _("It tells which scan is which."), self._openTable)
        self.tableButton.hide()
        self.jobView = JobView(self._onJobChanged)
        self.jobView.cancelButton.setText(_("Stop"))
        self._layOut()

    def _layOut(self) -> None:
        self.more = ctk.ctkCollapsibleGroupBox()
        self.more.setTitle(_("Options"))
        form = qt.QFormLayout(self.more)
        form.addRow(_("CBCT scanners:"), self.scannerEdits["cbct_scanners"])
        form.addRow(_("CT scanners:"), self.scannerEdits["ct_scanners"])
        form.addRow(_("Align to:"), self.targetEdit)
        form.addRow(_("Private folder:"), self.privateEdit)
        self.more.collapsed = True
        self.widget = ctk.ctkCollapsibleGroupBox()
        self.widget.setTitle(_("Prepare pairs from patients' scans"))
        form = qt.QFormLayout(self.widget)
        form.addRow(_("Studies:"), self.studiesEdit)
        for part in (self.more, self.prepareButton, self.jobView.widget, self.tableButton):
            form.addRow(part)
        self.widget.collapsed = True

    def _start(self) -> None:
        studies, pairs = self.studiesEdit.currentPath, self._pairs()
        if not (studies.strip() and pairs.strip()):
            self.jobView.notice.show(_("Choose the folder of studies, and a folder for the pairs."), Tone.ERROR)
            return
        self.tableButton.hide()
        scanners = BatchOptions(**{name: edit.text for name, edit in self.scannerEdits.items()})
        job = PrepareJob(
            Path(studies), Path(pairs), scanners, self.targetEdit.currentPath, self.privateEdit.currentPath
        )
        self.jobView.start(job, self._show)

    def _onJobChanged(self) -> None:
        for part in (self.studiesEdit, self.more, self.prepareButton):
            part.setEnabled(not self.jobView.busy)
        self._onBusyChanged()
        if not self.jobView.busy:
            self._onPrepared()  # also after Stop

    def _show(self, done: Preparation) -> None:
        lines = shortened(done.failed + done.notes, _MAX_LINES)
        self.jobView.tell("\n".join([done.summary(), *lines]), Tone.WARNING if done.failed else Tone.SUCCESS)
        self.table = done.table
        self.tableButton.show()

    def _openTable(self) -> None:
        self.jobView.openFile(self.table)
