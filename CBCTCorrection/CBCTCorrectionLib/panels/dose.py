"""The Dose panel: a patient's export, a folder for the results, and what the course page shows."""

from contextlib import suppress
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.dose import files
from cbct_correction.models.catalog import find_model
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.options.measuring import ANONYMOUS_HELP
from CBCTCorrectionLib.course_wording import checkLines, describeCourse, describeFraction, structureLines
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.results_table import ResultsTable
from CBCTCorrectionLib.panels.series_selector import alphabetical
from CBCTCorrectionLib.panels.view_bar import showChart, showRows
from CBCTCorrectionLib.panels.widgets import (
    button,
    checkBox,
    column,
    fillMenu,
    folded,
    folderEdit,
    form,
    mainButton,
    menu,
    onPathChanged,
    page,
    pathEdit,
    reveal,
    row,
    showRow,
)
from CBCTCorrectionLib.preferences import savedOptions, saveOptions
from CBCTCorrectionLib.process.dose import DoseJob
from CBCTCorrectionLib.process.job import absolute
from CBCTCorrectionLib.process.sample import SampleCourseJob
from CBCTCorrectionLib.scene.course import (
    CourseFolder,
    fractionLayers,
    middleOfHighDose,
    removeFraction,
    storeHistograms,
    storeTrend,
)
from CBCTCorrectionLib.scene.dicom import describePatients, filesOfPatient
from CBCTCorrectionLib.scene.sources import openDatabase
from CBCTCorrectionLib.scene.views import jumpTo
from CBCTCorrectionLib.wording import Tone

_LEVELS = "CBCTCorrection/ActionLevels/"
_MODALITIES = ("CT", "RTSTRUCT", "RTPLAN", "RTDOSE", "REG")


class DosePanel:
    """The results live in their folder. No patient or folder is kept in the scene or in Slicer's settings."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        self._logic = logic
        self.results: CourseFolder | None = None
        self._showsDifference = False
        self._pageFlags: list[str] | None = None
        """Those with which the page in the folder of results was written here."""
        self._createChoices()
        self._createResults()
        self._layOut()
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndCloseEvent, self._onSceneClosed)

    def enter(self) -> None:
        patients = alphabetical(_("From a folder"), describePatients(openDatabase()))
        fillMenu(self.patientMenu, patients, self.patientMenu.currentData or "")
        self._refresh()

    def cleanup(self) -> None:
        self.jobView.cleanup()
        slicer.mrmlScene.RemoveObserver(self._observer)

    def _createChoices(self) -> None:
        self.jobView, self.hint = JobView(self._refresh), Notice()
        self.patientMenu = menu(_("A patient in the DICOM database, with the plan, its CT and the CBCTs."))
        self.patientMenu.connect("currentIndexChanged(int)", lambda index: self._onExportChosen())
        self.sampleButton = button(
            _("Load sample"),
            _("Generate a phantom's plan and three CBCTs to try."),
            lambda: self.jobView.start(SampleCourseJob(), self._onSampleMade),
        )
        self.sampleButton.setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)
        self.exportEdit = folderEdit(_("One patient's export: CT, structures, plan, dose, registrations and CBCTs."))
        onPathChanged(self.exportEdit, lambda path: self._onExportChosen())
        self.resultsEdit = folderEdit(_("A new folder, or that of earlier results, to which new scans are added."))
        onPathChanged(self.resultsEdit, lambda path: self._onFolderChosen())
        self.calculateButton = mainButton(_("Calculate"), _("Recalculate the plan on each CBCT."), self._calculate)
        self.optionsForm: OptionsForm[DoseOptions] = OptionsForm(DoseOptions(), lambda new: self.optionsForm.show(new))
        self.densityTable = pathEdit(_("A CSV file of the clinic's HU and relative densities. Empty for the default."))
        self.samePatient = checkBox(_("Same patient, although the IDs differ"), "", lambda isOn: None)
        self.levelsForm = OptionsForm(ActionLevels(), self._onLevelsEdited)
        self.levelsForm.show(savedOptions(_LEVELS, ActionLevels()))

    def _createResults(self) -> None:
        self.summary, self.notes = Notice(), Notice()
        self.scanMenu, self.chartMenu = menu(_("The scan to show.")), menu(_("What the chart shows."))
        self.scanMenu.connect("activated(int)", lambda index: self._showScan())
        self.chartMenu.connect("activated(int)", lambda index: self._showScan())
        self.doseButton = button(_("Dose"), _("Today's dose on today's image."), lambda: self._showScan(False))
        self.differenceButton = button(
            _("Difference"), _("Today's dose less the plan's."), lambda: self._showScan(True)
        )
        self.structures, self.checks = ResultsTable(), ResultsTable()
        self.pageButton = button(_("Open the course page"), _("One printable HTML file."), self._openPage)
        self.anonymous = checkBox(_("Anonymous"), ANONYMOUS_HELP, lambda isOn: None)

    def _layOut(self) -> None:
        self._choices = form(
            (_("Patient:"), row(self.patientMenu, self.sampleButton)),
            (_("Export:"), self.exportEdit),
            (_("Results:"), self.resultsEdit),
        )
        shown = form(
            (_("Scan:"), row(self.scanMenu, self.doseButton, self.differenceButton)), (_("Chart:"), self.chartMenu)
        )
        self._figures = column(self.structures.widget, self.checks.widget, self.notes.widget)
        self._shown = column(self.summary.widget, row(self.pageButton, self.anonymous), shown, self._figures)
        self.levels = folded(
            _("Action levels"), qt.QLabel(_("The defaults are our own, not a standard.")), self.levelsForm.widget
        )
        model = qt.QLabel(_("The model and its options are the Correct tab's."))
        table = form((_("Density table:"), self.densityTable))
        self.advanced = folded(_("Advanced"), model, table, self.samePatient, self.optionsForm.widget)
        top = (self._choices, self.hint.widget, self.calculateButton, self.jobView.widget)
        self.widget = page(*top, self._shown, self.levels, self.advanced)

    def _refresh(self) -> None:
        busy, fromFolder = self.jobView.busy, not self.patientMenu.currentData
        showRow(self.exportEdit, fromFolder)
        if fromFolder and not self.exportEdit.currentPath.strip():
            missing = _("Choose a patient, or the folder of one patient's export.")
        else:
            missing = "" if self.resultsEdit.currentPath.strip() else _("Choose a folder for the results.")
        self.hint.show("" if self.results else missing)
        self.calculateButton.setEnabled(not busy and not missing)
        for part in (self._choices, self.advanced):
            part.setEnabled(not busy)
        self._shown.setVisible(self.results is not None and not busy)
        if self.results:
            self._showResults(self.results)

    def _showResults(self, results: CourseFolder) -> None:
        course = results.course
        scans = {str(index): results.titleOf(index) for index in reversed(range(len(course["fractions"])))}
        fillMenu(self.scanMenu, scans, self.scanMenu.currentData or "")
        charts = {} if course["plan"]["refused"] else {"": _("Dose-volume histograms")}
        charts |= {trend["name"]: _("Trend: {name}").format(name=trend["name"]) for trend in course["trends"]}
        fillMenu(self.chartMenu, charts, self.chartMenu.currentData or "")
        self.summary.show(*describeCourse(course))
        for part in (self.doseButton, self.differenceButton, self._figures):
            part.setVisible(bool(scans))
        if scans:
            index = int(self.scanMenu.currentData)
            colours = {name: one["colour"] for name, one in course["fractions"][index]["structures"].items()}
            self.structures.show(
                [_("Plan → today"), _("Mean (Gy)"), "D95", "D2"], structureLines(course, index), colours
            )
            self.checks.show(["", _("Today")], checkLines(course, index))
            self.notes.show("\n".join([describeFraction(course, index), *course["plan"]["notes"]]))

    def _readResults(self) -> None:
        self.results = None
        try:
            if folder := self.resultsEdit.currentPath.strip():
                self.results = CourseFolder.read(absolute(folder), self.levelsForm.options)
        except CBCTError as error:
            self.jobView.showFailure(error)
        self._refresh()

    def _onSceneClosed(self, *event: object) -> None:
        """The user is done with this patient, unless the calculation is still running."""
        if not self.jobView.busy:
            self.patientMenu.setCurrentIndex(0)
            for edit in (self.exportEdit, self.resultsEdit):
                edit.setCurrentPath("")

    def _onSampleMade(self, export: Path) -> None:
        self.patientMenu.setCurrentIndex(0)
        self.exportEdit.setCurrentPath(str(export))
        self.resultsEdit.setCurrentPath(str(export.with_name("results")))

    def _onExportChosen(self) -> None:
        """Another patient's results must not stay on show, nor be added to."""
        self.samePatient.setChecked(False)
        if self._pageFlags is not None:
            self.resultsEdit.setCurrentPath("")
        self._refresh()

    def _onFolderChosen(self) -> None:
        self._pageFlags = None
        self.jobView.clear()
        self.scanMenu.clear()
        removeFraction(self._logic.getParameterNode())
        self._readResults()

    def _onLevelsEdited(self, levels: ActionLevels) -> None:
        saveOptions(_LEVELS, levels)
        self.levelsForm.show(levels)
        self._readResults()
        if self.chartMenu.currentData:
            self._showScan()

    def _flags(self) -> list[str]:
        correction = self._logic.correctionSettings()
        flags = [f"--model={find_model(correction.model).absolute()}"]
        for options in (correction.options, self.optionsForm.options, self.levelsForm.options):
            flags += options.as_arguments()
        if table := self.densityTable.currentPath.strip():
            flags.append(f"--density-table={absolute(table)}")
        return flags + ["--anonymous"] * self.anonymous.checked + ["--same-patient"] * self.samePatient.checked

    def _calculate(self, thenOpen: bool = False) -> None:
        def onDone(coursePage: Path) -> None:
            self._pageFlags = flags
            self.scanMenu.clear()
            self._readResults()
            self._showScan()
            reveal(self._shown)
            if thenOpen:
                self.jobView.openFile(coursePage)

        try:
            flags, patient = self._flags(), self.patientMenu.currentData
        except CBCTError as error:
            self.jobView.showFailure(error)
            return
        inputs = filesOfPatient(openDatabase(), patient, *_MODALITIES) if patient else self.exportEdit.currentPath
        self.jobView.start(DoseJob(inputs, self.resultsEdit.currentPath, flags), onDone)

    def _openPage(self) -> None:
        """Writes it again first if a level or an option has changed, which recalculates only what it must."""
        assert self.results is not None
        with suppress(CBCTError):  # Calculating says why the model cannot be found.
            if self._flags() == self._pageFlags or not (self.calculateButton.enabled or self.anonymous.checked):
                self.jobView.openFile(self.results.folder / files.PAGE)
                return
        if self.calculateButton.enabled:
            self._calculate(thenOpen=True)
        else:
            self.jobView.tell(
                _("Choose the patient or the export, so that the page can be written again."), Tone.WARNING
            )

    def _showScan(self, difference: bool | None = None) -> None:
        self._refresh()
        if self.jobView.job or not (self.results and self.results.course["fractions"]):
            return
        results, owner, index = self.results, self._logic.getParameterNode(), int(self.scanMenu.currentData)
        self._showsDifference = self._showsDifference if difference is None else difference
        trend = next((one for one in results.course["trends"] if one["name"] == self.chartMenu.currentData), None)
        try:
            with self.jobView.working(self._choices, self.calculateButton, self._shown, self.levels):
                isFirst = owner.GetNodeReference("DoseImage") is None
                layers = fractionLayers(owner, results, index, self._showsDifference)
                showRows([layers], layers.background if isFirst else None)
                if isFirst and (middle := middleOfHighDose(owner)) is not None:
                    jumpTo(slicer.mrmlScene, middle)
                showChart(storeTrend(owner, results, trend) if trend else storeHistograms(owner, results, index))
        except CBCTError as error:
            self.jobView.showFailure(error)
        self._refresh()
