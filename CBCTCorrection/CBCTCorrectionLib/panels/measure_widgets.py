"""The widgets of the Measure panel: their layout, and how they show the settings and the results."""

from collections.abc import Callable
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError, MeasureOptions, Tolerances
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.summary import Line, Summary
from cbct_correction.options.measuring import ANONYMOUS_HELP
from CBCTCorrectionLib.panels.depth_plot import DepthPlot
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.registration_menu import RegistrationMenu
from CBCTCorrectionLib.panels.results_table import ResultsTable
from CBCTCorrectionLib.panels.roi_list import RoiList
from CBCTCorrectionLib.panels.view_bar import ViewBar
from CBCTCorrectionLib.panels.widgets import (
    checkBox,
    column,
    fillMenu,
    folded,
    form,
    menu,
    nodeSelector,
    onPathChanged,
    page,
    pathEdit,
    row,
    volumeSelector,
)
from CBCTCorrectionLib.scene.dicom import patientsDiffer
from CBCTCorrectionLib.scene.measure_outputs import storedDepths
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import contrastChoices
from CBCTCorrectionLib.scene.review import Review
from CBCTCorrectionLib.scene.rois import ROI_NODE_TYPES
from CBCTCorrectionLib.scene.stored_summary import storedSummary
from CBCTCorrectionLib.wording import Tone, describeVerdict


class MeasureWidgets:
    """Edits go straight to the settings. The panel connects the `buttons` and the `selectors`."""

    def __init__(self, settings: Callable[[], MeasureSettings], onChanged: Callable[[], None]) -> None:
        self._settings, self._onChanged = settings, onChanged
        self.jobView = JobView(onChanged)
        self._createChoices()
        self._createButtons()
        self.verdict, self.notes = Notice(), Notice()
        self.headline, self.roiTable, self.fullTable = ResultsTable(), ResultsTable(), ResultsTable()
        self.roiList = RoiList(lambda message: self.jobView.showFailure(CBCTError(message)))
        self.roiTable.widget.connect("cellClicked(int,int)", self.roiList.goTo)
        self.depthPlot, self.viewBar = DepthPlot(), ViewBar(self.jobView.showFailure)
        self._layOut()

    def show(self, settings: MeasureSettings) -> None:
        scan, ct = settings["CBCT"], settings["Reference"]
        for role, selector in self.selectors.items():
            selector.setCurrentNode(settings[role])
        self.roiPicker.setCurrentNode(None)
        self.registrationMenu.show(scan, ct)
        self.samePatient.setChecked(settings.samePatient)
        self.samePatient.setVisible(patientsDiffer(settings.volumes.values()))
        self.anonymous.setChecked(settings.anonymous)
        self.optionsForm.show(settings.options)
        self.tolerancesForm.show(settings.tolerances)
        if self.densityTable.currentPath != settings.densityTable:  # Setting it again would move the cursor.
            self.densityTable.setCurrentPath(settings.densityTable)
        self._showSummary(storedSummary(settings["Table"]))
        self.depthPlot.show(storedDepths(settings))
        self.viewBar.offer(Review(scan, settings["Corrected"], ct))
        needs = {"register": ct, "errorMap": ct, "remove": settings.roiNodes, "calibration": settings.roiNodes}
        for name, one in self.buttons.items():
            one.setEnabled(bool((scan or name == "templates") and needs.get(name, True) and not self.jobView.busy))

    def showRois(self, entries: list[tuple[slicer.vtkMRMLNode, str, Roi]]) -> None:
        self.roiList.show(entries)
        choices = {name: name for name in contrastChoices([roi for _node, _key, roi in entries])}
        defaults = (_("Muscle against fat"), _("Every other tissue"))
        for one, default, chosen in zip(self.contrastMenus, defaults, self._settings().contrast, strict=True):
            fillMenu(one, {"": default} | choices, chosen)
        self.contrastMenus[1].setEnabled(self.contrastMenus[0].currentIndex > 0)

    def _showSummary(self, summary: Summary | None) -> None:
        self.allFigures.setVisible(summary is not None)
        if summary is None:
            for table in (self.headline, self.roiTable, self.fullTable):
                table.show([], [])
            self.verdict.clear()
            self.notes.clear()
            return
        columns = [_("CT") if role == "Reference" else role for role in summary["columns"]]
        self.verdict.show(*describeVerdict(summary))
        self.headline.show(["", *columns], summary["headline"])
        self.roiTable.show([_("ROI (HU)"), *columns], summary["rois"])
        sections = summary["sections"].items()
        lines = [line for title, part in sections for line in (Line(label=title, cells=[], tolerance=""), *part)]
        self.fullTable.show(["", *columns], lines)
        self.notes.show("\n".join(summary["notes"]), Tone.INFO)

    def _set(self, name: str, value: object) -> None:
        setattr(self._settings(), name, value)

    def _onCtMoved(self, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.jobView.clear()
        self._settings().useResampledReference(ct)
        self._onChanged()

    def _createChoices(self) -> None:
        self.selectors = {
            "CBCT": volumeSelector(_("The scan as it came from the scanner."), _("Choose the scan")),
            "Corrected": volumeSelector(_("Its correction, to compare with it."), _("None")),
            "Reference": volumeSelector(_("The planning CT, if there is one."), _("None")),
            "Line": nodeSelector(["vtkMRMLMarkupsLineNode"], _("The line of the profile."), _("A new line")),
            "DepthPoint": nodeSelector(["vtkMRMLMarkupsFiducialNode"], _("To this list's first point."), _("None")),
        }
        self.registrationMenu = RegistrationMenu(self._onCtMoved, self.jobView.showFailure)
        self.roiPicker = nodeSelector(
            ROI_NODE_TYPES, _("An ROI, point list, segmentation or label map."), _("Use one from the scene")
        )
        self.densityTable = pathEdit(_("A CSV file of the clinic's HU and relative densities. Empty for the default."))
        onPathChanged(self.densityTable, partial(self._set, "densityTable"))
        self.contrastMenus = menus = (menu(), menu())
        for one in menus:
            one.connect("activated(int)", lambda index: self._set("contrast", tuple(m.currentData for m in menus)))
        self.samePatient = checkBox(_("Same patient, although the IDs differ"), "", partial(self._set, "samePatient"))
        self.anonymous = checkBox(_("Anonymous"), ANONYMOUS_HELP, partial(self._set, "anonymous"))
        self.optionsForm = OptionsForm(MeasureOptions(), partial(self._set, "options"))
        self.tolerancesForm = OptionsForm(Tolerances(), partial(self._set, "tolerances"))

    def _createButtons(self) -> None:
        texts = {
            "measure": (_("Measure"), _("Compare the volumes.")),
            "register": (_("Register"), _("Move the CT rigidly onto the CBCT.")),
            "new": (_("New"), _("Add a cube in the middle of the red view.")),
            "automatic": (_("Automatic"), _("Place cubes in uniform fat and muscle.")),
            "templates": (_("Templates"), _("Place a phantom's ROIs, or load or save your own.")),
            "remove": (_("Remove"), _("Stop measuring the selected ROIs' nodes.")),
            "depth": (_("New"), _("Add a point in the middle of the red view, and drag it.")),
            "histogram": (_("Histogram"), _("Plot the HU inside the mask.")),
            "profile": (_("Profile"), _("Plot the HU along a line, which you can drag.")),
            "calibration": (_("HU fit"), _("Plot the ROIs' measured against their expected HU, with the fitted line.")),
            "errorMap": (_("Error map"), _("Show the last volume less the CT.")),
            "csv": (_("Export CSV"), _("Save the table.")),
            "report": (_("Save report"), _("One printable HTML file.")),
        }
        self.buttons = {name: qt.QPushButton(text) for name, (text, _toolTip) in texts.items()}
        for name, (_text, toolTip) in texts.items():
            self.buttons[name].setToolTip(toolTip)
        for name in ("register", "depth", "remove"):
            self.buttons[name].setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)
        self.templateMenu = qt.QMenu(self.buttons["templates"])
        self.buttons["templates"].setMenu(self.templateMenu)

    def _layOut(self) -> None:
        def buttons(*names: str) -> qt.QWidget:
            return row(*(self.buttons[name] for name in names))

        choices = form(
            (_("CBCT:"), self.selectors["CBCT"]),
            (_("Corrected:"), self.selectors["Corrected"]),
            (_("Planning CT:"), row(self.selectors["Reference"], self.buttons["register"])),
            ("", self.samePatient),
            (_("Registration:"), self.registrationMenu.widget),
            (_("ROIs:"), buttons("new", "automatic", "templates")),
            self.buttons["measure"],
        )
        self.summary = column(self.verdict.widget, self.headline.widget)
        self.allFigures = folded(_("All figures"), self.fullTable.widget)
        self.editRois = folded(_("Edit ROIs"), self.roiList.widget, row(self.roiPicker, self.buttons["remove"]))
        depthChoices = form(
            (_("To:"), row(self.selectors["DepthPoint"], self.buttons["depth"])),
            (_("Density table:"), self.densityTable),
        )
        self.depth = folded(_("Water-equivalent depth"), depthChoices, self.depthPlot.widget)
        options = form(
            (_("CNR of:"), self.contrastMenus[0]),
            (_("Against:"), self.contrastMenus[1]),
            (_("Profile line:"), self.selectors["Line"]),
        )
        ours = qt.QLabel(_("The default tolerances are our own, not a standard."))
        self.advanced = folded(
            _("Options and tolerances"), options, self.optionsForm.widget, ours, self.tolerancesForm.widget
        )
        results = column(
            self.summary,
            self.roiTable.widget,
            self.notes.widget,
            row(self.buttons["report"], self.anonymous, self.buttons["csv"]),
            self.viewBar.widget,
            buttons("histogram", "profile", "calibration", "errorMap"),
            *(self.allFigures, self.editRois, self.depth, self.advanced),
        )
        self.controls = (choices, results)
        """All but the progress bar and its Cancel."""
        self.widget = page(choices, self.jobView.widget, results)
