"""The widgets of the Measure panel, and their layout."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import MeasureOptions, Tolerances
from cbct_correction.evaluation.rois.template import bundled_templates
from CBCTCorrectionLib.panels.depth_plot import DepthPlot
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.measure_actions import MeasureActions
from CBCTCorrectionLib.panels.notice import Notice, Tone
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.results_table import ResultsTable
from CBCTCorrectionLib.panels.roi_list import RoiList
from CBCTCorrectionLib.panels.widgets import askWhereToSave, button, nodeSelector, pathEdit, row
from CBCTCorrectionLib.process.measure import RegisterJob, ReportJob
from CBCTCorrectionLib.scene.rois import ROI_NODE_TYPES

_VOLUME = ["vtkMRMLScalarVolumeNode"]


class MeasureWidgets:
    """Every button goes through `attempt`, which shows why an action was refused."""

    def __init__(
        self,
        actions: MeasureActions,
        attempt: Callable[[Callable[[], object]], None],
        onBusyChanged: Callable[[], None],
    ) -> None:
        self._actions, self._attempt = actions, attempt
        self.selectors = {
            "CBCT": nodeSelector(_VOLUME, _("The scan as it came from the scanner."), _("Choose the scan")),
            "Corrected": nodeSelector(_VOLUME, _("Its correction, to compare with it."), _("None")),
            "Reference": nodeSelector(_VOLUME, _("The planning CT, if there is one."), _("None")),
            "Line": nodeSelector(["vtkMRMLMarkupsLineNode"], _("The line of the profile."), _("A new line")),
            "DepthPoint": nodeSelector(
                ["vtkMRMLMarkupsFiducialNode"],
                _("The water-equivalent depth is to this list's first point."),
                _("None"),
            ),
        }
        self.roiPicker = nodeSelector(
            ROI_NODE_TYPES, _("An ROI, point list, segmentation or label map."), _("Use one from the scene")
        )
        self.notice, self.footnotes, self.notes = Notice(), Notice(), Notice()
        self.roiList = RoiList(lambda message: self.notice.show(message, Tone.ERROR))
        self.results, self.depthPlot = ResultsTable(), DepthPlot()
        self.densityTable = pathEdit(_("A CSV file of the clinic's HU and relative densities. Empty for the default."))
        self.densityTable.connect(
            "currentPathChanged(QString)", lambda path: setattr(actions.settings, "densityTable", path)
        )
        self.jobView = JobView(onBusyChanged)
        self.contrastMenus = (qt.QComboBox(), qt.QComboBox())
        for menu in self.contrastMenus:
            menu.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.samePatient = qt.QCheckBox(_("Same patient, although the IDs differ"))
        self.samePatient.connect("clicked(bool)", lambda same: setattr(actions.settings, "samePatient", same))
        self.optionsForm = OptionsForm(MeasureOptions(), lambda new: setattr(actions.settings, "options", new))
        self.tolerancesForm = OptionsForm(Tolerances(), lambda new: setattr(actions.settings, "tolerances", new))
        self._createButtons()
        self._layOut()

    def saveReport(self, path: Path) -> None:
        self._actions.measure()
        self.jobView.start(ReportJob(self._actions.settings, path), self._onReportSaved)

    def _createButtons(self) -> None:
        actions = self._actions
        self.buttons = {
            name: button(text, toolTip, partial(self._attempt, action))
            for name, text, toolTip, action in (
                ("measure", _("Measure"), _("Compare the volumes."), actions.measure),
                ("register", _("Register"), _("Move the CT rigidly onto the CBCT."), self._register),
                ("new", _("New"), _("Add a cube in the middle of the red view."), actions.addRoi),
                ("automatic", _("Automatic"), _("Place cubes in uniform fat and muscle."), actions.addAutomaticRois),
                ("remove", _("Remove"), _("Stop measuring the selected ROIs' nodes."), self._removeRois),
                (
                    "depth",
                    _("New"),
                    _("Add a point in the middle of the red view, and drag it."),
                    actions.addDepthPoint,
                ),
                ("histogram", _("Histogram"), _("Plot the HU inside the mask."), actions.showHistogram),
                ("profile", _("Profile"), _("Plot the HU along a line, which you can drag."), actions.showProfile),
                ("errorMap", _("Error map"), _("Show the last volume less the CT."), actions.showErrorMap),
                ("csv", _("Export CSV"), _("Save the table."), partial(self._save, ".csv", actions.exportCsv)),
                (
                    "report",
                    _("Save report"),
                    _("One printable HTML file."),
                    partial(self._save, ".html", self.saveReport),
                ),
            )
        }
        self.buttons["templates"] = qt.QPushButton(_("Templates"))
        self.templateMenu = qt.QMenu(self.buttons["templates"])
        entries: dict[str, Callable[[], None]] = {
            _("Place {name}").format(name=name): partial(actions.loadRois, name) for name in bundled_templates()
        }
        entries[_("Load a template, RTSTRUCT or other ROI file")] = self._chooseRoiFile
        entries[_("Save these ROIs as a template")] = partial(self._save, ".json", actions.saveTemplate)
        for text, action in entries.items():
            self.templateMenu.addAction(text).connect("triggered()", partial(self._attempt, action))
        self.buttons["templates"].setMenu(self.templateMenu)

    def _layOut(self) -> None:
        def buttons(*names: str) -> qt.QWidget:
            return row(*(self.buttons[name] for name in names))

        form = qt.QFormLayout()
        form.addRow(_("CBCT:"), self.selectors["CBCT"])
        form.addRow(_("Corrected:"), self.selectors["Corrected"])
        form.addRow(_("Planning CT:"), row(self.selectors["Reference"], self.buttons["register"]))
        form.addRow(_("Depth to:"), row(self.selectors["DepthPoint"], self.buttons["depth"]))
        form.addRow(_("ROIs:"), buttons("new", "automatic", "templates"))
        form.addRow("", row(self.roiPicker, self.buttons["remove"]))
        for name in ("register", "depth", "remove"):
            self.buttons[name].setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)

        self.advanced = ctk.ctkCollapsibleButton()
        self.advanced.text = _("Options and tolerances")
        more = qt.QFormLayout(self.advanced)
        more.addRow(self.samePatient)
        more.addRow(_("CNR of:"), self.contrastMenus[0])
        more.addRow(_("Against:"), self.contrastMenus[1])
        more.addRow(_("Profile line:"), self.selectors["Line"])
        more.addRow(_("Density table:"), self.densityTable)
        more.addRow(self.optionsForm.widget)
        more.addRow(qt.QLabel(_("The default tolerances are our own, not a standard.")))
        more.addRow(self.tolerancesForm.widget)
        self.advanced.collapsed = True

        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.addLayout(form)
        for part in (self.roiList.widget, self.buttons["measure"], self.jobView.widget, self.notice.widget):
            layout.addWidget(part)
        layout.addWidget(self.results.widget, 1)
        layout.addWidget(self.footnotes.widget)
        layout.addWidget(self.depthPlot.widget)
        for part in (self.notes.widget, buttons("histogram", "profile", "errorMap"), buttons("csv", "report")):
            layout.addWidget(part)
        layout.addWidget(self.advanced)
        layout.addStretch()

    def _register(self) -> None:
        self.jobView.start(RegisterJob(self._actions.settings), lambda _none: self._attempt(self._actions.measure))

    def _removeRois(self) -> None:
        settings, selected = self._actions.settings, self.roiList.selectedNodes()
        settings.roiNodes = [node for node in settings.roiNodes if node not in selected]

    def _chooseRoiFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), _("Load ROIs")):
            self._actions.loadRois(path)

    def _save(self, suffix: str, write: Callable[[Path], None]) -> None:
        if path := askWhereToSave(_("Save as"), suffix):
            write(path)
            if suffix != ".html":  # The report is still being drawn.
                self.notice.show(_("Saved {path}").format(path=path), Tone.SUCCESS)

    def _onReportSaved(self, path: Path) -> None:
        self.jobView.notice.show(_("Saved {path}").format(path=path), Tone.SUCCESS)
