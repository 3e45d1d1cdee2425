"""The Export panel: a corrected volume, its DICOM series, a folder."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.options.correction import EquipmentOptions
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.notice import Notice, Tone
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.series_selector import SeriesSelector
from CBCTCorrectionLib.panels.widgets import button, folderEdit, nodeSelector
from CBCTCorrectionLib.process.export import ExportJob
from CBCTCorrectionLib.scene.dicom import openDatabase, sourceSeriesOf
from CBCTCorrectionLib.scene.results import provenanceOf

_SETTINGS = "CBCTCorrection/Equipment/"


class ExportPanel:
    """Nothing is saved with the scene: a patient or a folder chosen for one volume must not pass to the next."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        self._logic = logic
        self._latestResult: slicer.vtkMRMLScalarVolumeNode | None = None
        self._createWidgets()
        self._layOut()
        self.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._onVolumeChosen)
        self._onVolumeChosen()

    def enter(self) -> None:
        if (result := self._logic.correctionSettings().resultVolume) is not self._latestResult:
            self._latestResult = result
            if result:
                self.volumeSelector.setCurrentNode(result)
        self._showSource(self.seriesSelector.series)

    def cleanup(self) -> None:
        self.jobView.cleanup()
        self.volumeSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._onVolumeChosen)

    def _createWidgets(self) -> None:
        self.volumeSelector = nodeSelector(["vtkMRMLScalarVolumeNode"], _("The corrected volume to write."))
        self.seriesSelector = SeriesSelector(self._refresh)
        self.patientOnly = qt.QCheckBox(_("Another scan: take only patient and study"))
        self.patientOnly.setToolTip(
            _("For a scan that has no DICOM series. It gets a frame of reference of its own, and no structures.")
        )
        self.folderEdit = folderEdit(_("A new or empty folder."))
        self.folderEdit.connect("currentPathChanged(QString)", lambda path: self._refresh())
        self.equipmentForm = OptionsForm(EquipmentOptions(), self._onEquipmentEdited)
        self.equipmentForm.show(_savedEquipment())
        self.hint = Notice()
        self.exportButton = button(_("Export"), _("Write a DICOM CT series for a planning system."), self._export)
        self.exportButton.setMinimumHeight(2 * self.exportButton.fontMetrics().height() + 4)
        self.jobView = JobView(self._refresh)

    def _layOut(self) -> None:
        self._choices = qt.QWidget()
        form = qt.QFormLayout(self._choices)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(_("Volume:"), self.volumeSelector)
        form.addRow(_("Patient:"), self.seriesSelector.patientMenu)
        form.addRow(_("Source series:"), self.seriesSelector.seriesMenu)
        form.addRow("", self.patientOnly)
        form.addRow(_("Folder:"), self.folderEdit)

        self.equipment = ctk.ctkCollapsibleButton()
        self.equipment.text = _("Equipment")
        curve = Notice()
        curve.show(_("Planning systems choose the density curve by these. Assign a planning CT's, never the CBCT's."))
        inside = qt.QVBoxLayout(self.equipment)
        inside.addWidget(curve.widget)
        inside.addWidget(self.equipmentForm.widget)
        self.equipment.collapsed = True

        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        for part in (self._choices, self.hint.widget, self.exportButton, self.jobView.widget, self.equipment):
            layout.addWidget(part)
        layout.addStretch()

    def _onVolumeChosen(self) -> None:
        self.jobView.clear()
        self.patientOnly.setChecked(False)
        self.folderEdit.setCurrentPath("")
        self._showSource("")

    def _showSource(self, chosen: str) -> None:
        volume = self.volumeSelector.currentNode()
        known = sourceSeriesOf(openDatabase(), volume) if volume else ""
        self.seriesSelector.show(known or chosen, fixed=bool(known))
        self.patientOnly.setVisible(not known)
        if known:
            self.patientOnly.setChecked(False)
        self._refresh()

    def _refresh(self) -> None:
        busy, missing = self.jobView.busy, self._missingChoice()
        self._choices.setEnabled(not busy)
        self.equipmentForm.widget.setEnabled(not busy)
        self.exportButton.setEnabled(not busy and not missing)
        if missing:
            self.hint.show(missing)
        elif self.volumeSelector.currentNode().GetParentTransformNode():
            self.hint.show(_("The volume is exported where it was scanned, without its transform."), Tone.WARNING)
        else:
            self.hint.clear()

    def _missingChoice(self) -> str:
        if not provenanceOf(self.volumeSelector.currentNode()):
            return _("Choose a corrected volume. One that was saved without its scene has to be corrected again.")
        if not self.seriesSelector.series:
            return _("Choose the DICOM series of this scan. If it is not listed, use File > Add DICOM Data first.")
        return "" if self.folderEdit.currentPath.strip() else _("Choose a new or empty folder.")

    def _onEquipmentEdited(self, equipment: EquipmentOptions) -> None:
        """Kept in Slicer's settings, since it belongs to the clinic and not to a scene."""
        for name, text in asdict(equipment).items():
            qt.QSettings().setValue(_SETTINGS + name, text)
        self.equipmentForm.show(equipment)

    def _export(self) -> None:
        volume, folder = self.volumeSelector.currentNode(), Path(self.folderEdit.currentPath)
        record = provenanceOf(volume)
        truncated = bool(record and record.truncated)
        if truncated and not _userAcceptsTruncation(self.widget):
            return
        series, patientOnly = self.seriesSelector.series, self.patientOnly.checked
        job = ExportJob(volume, folder, series, self.equipmentForm.options, truncated, patientOnly)
        self.jobView.start(job, lambda written: self.jobView.notice.show(written, Tone.SUCCESS))


def _savedEquipment() -> EquipmentOptions:
    defaults = asdict(EquipmentOptions())
    with suppress(CBCTError):  # The settings file can be edited by hand.
        return EquipmentOptions(**{key: str(qt.QSettings().value(_SETTINGS + key, defaults[key])) for key in defaults})
    return EquipmentOptions()


def _userAcceptsTruncation(parent: qt.QWidget) -> bool:
    # Slicer's own confirmation answers itself with OK in testing mode, and has OK as its default.
    question = _(
        "The field of view cuts the body, so a dose calculated on this scan would be wrong.\n\n"
        "Export it all the same? Its description will say TRUNCATED."
    )
    buttons = qt.QMessageBox.Yes | qt.QMessageBox.No
    return qt.QMessageBox.warning(parent, _("Body is cut"), question, buttons, qt.QMessageBox.No) == qt.QMessageBox.Yes
