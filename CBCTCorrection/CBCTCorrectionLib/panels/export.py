"""The Export panel: a corrected volume, its DICOM series, a folder."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction.options.correction import EquipmentOptions
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.series_selector import SeriesSelector
from CBCTCorrectionLib.panels.widgets import folded, folderEdit, form, mainButton, onPathChanged, page, volumeSelector
from CBCTCorrectionLib.preferences import savedOptions, saveOptions
from CBCTCorrectionLib.process.export import ExportJob
from CBCTCorrectionLib.scene.dicom import seriesOf
from CBCTCorrectionLib.scene.results import inputOf, recordOf
from CBCTCorrectionLib.wording import Tone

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
            self.volumeSelector.setCurrentNode(result)
        self._showSource(self.seriesSelector.series)

    def cleanup(self) -> None:
        self.jobView.cleanup()
        self.volumeSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._onVolumeChosen)

    def _createWidgets(self) -> None:
        self.volumeSelector = volumeSelector(_("The corrected volume to write."), _("Choose a corrected volume"))
        self.seriesSelector = SeriesSelector(self._refresh)
        self.patientOnly = qt.QCheckBox(_("Another scan: take only patient and study"))
        self.patientOnly.setToolTip(
            _("For a scan that has no DICOM series. It gets a frame of reference of its own, and no structures.")
        )
        self.folderEdit = folderEdit(_("A new or empty folder."))
        onPathChanged(self.folderEdit, lambda path: self._refresh())
        self.equipmentForm = OptionsForm(EquipmentOptions(), self._onEquipmentEdited)
        self.equipmentForm.show(savedOptions(_SETTINGS, EquipmentOptions()))
        self.hint = Notice()
        self.exportButton = mainButton(_("Export"), _("Write a DICOM CT series for a planning system."), self._export)
        self.jobView = JobView(self._refresh)

    def _layOut(self) -> None:
        self._choices = form(
            (_("Volume:"), self.volumeSelector),
            (_("Patient:"), self.seriesSelector.patientMenu),
            (_("Source series:"), self.seriesSelector.seriesMenu),
            ("", self.patientOnly),
            (_("Folder:"), self.folderEdit),
        )
        curve = Notice()
        curve.show(_("Planning systems choose the density curve by these. Assign a planning CT's, never the CBCT's."))
        self.equipment = folded(_("Equipment"), curve.widget, self.equipmentForm.widget)
        self.widget = page(self._choices, self.hint.widget, self.exportButton, self.jobView.widget, self.equipment)

    def _onVolumeChosen(self) -> None:
        self.jobView.clear()
        self.patientOnly.setChecked(False)
        self.folderEdit.setCurrentPath("")
        self._showSource("")

    def _showSource(self, chosen: str) -> None:
        volume = self.volumeSelector.currentNode()
        known = seriesOf(inputOf(volume))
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
        if not recordOf(self.volumeSelector.currentNode()):
            return _("Choose a corrected volume. One that was saved without its scene has to be corrected again.")
        if not self.seriesSelector.series:
            return _("Choose the DICOM series of this scan. If it is not listed, use File > Add DICOM Data first.")
        return "" if self.folderEdit.currentPath.strip() else _("Choose a new or empty folder.")

    def _onEquipmentEdited(self, equipment: EquipmentOptions) -> None:
        saveOptions(_SETTINGS, equipment)
        self.equipmentForm.show(equipment)

    def _export(self) -> None:
        volume, folder = self.volumeSelector.currentNode(), Path(self.folderEdit.currentPath)
        record = recordOf(volume)
        truncated = bool(record and record.truncated)
        if truncated and not _userAcceptsTruncation(self.widget):
            return
        series, patientOnly = self.seriesSelector.series, self.patientOnly.checked
        job = ExportJob(volume, folder, series, self.equipmentForm.options, truncated, patientOnly)
        self.jobView.start(job, lambda written: self.jobView.tell(written, Tone.WARNING if job.notes else Tone.SUCCESS))


def _userAcceptsTruncation(parent: qt.QWidget) -> bool:
    # Slicer's own confirmation answers itself with OK in testing mode, and has OK as its default.
    question = _(
        "The field of view cuts the body, so a dose calculated on this scan would be wrong.\n\n"
        "Export it all the same? Its description will say TRUNCATED."
    )
    buttons = qt.QMessageBox.Yes | qt.QMessageBox.No
    return qt.QMessageBox.warning(parent, _("Body is cut"), question, buttons, qt.QMessageBox.No) == qt.QMessageBox.Yes
