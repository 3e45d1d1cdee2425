"""The Measure panel: keeps its widgets and its results in step with the scene."""

from collections.abc import Callable
from functools import partial

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.evaluation.study import NotAligned
from cbct_correction.evaluation.table import footnoted
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.measure_actions import MeasureActions
from CBCTCorrectionLib.panels.measure_widgets import MeasureWidgets
from CBCTCorrectionLib.panels.notice import Tone
from CBCTCorrectionLib.panels.panel import Panel
from CBCTCorrectionLib.panels.widgets import responsive
from CBCTCorrectionLib.scene.measure_outputs import storedDepths, storedTable
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, contrastChoices, depthPointOf
from CBCTCorrectionLib.scene.results import inputOf

_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
    slicer.vtkMRMLMarkupsNode.PointRemovedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SegmentRemoved,
)
_NEED_NO_CT = ("measure", "depth", "automatic", "templates", "histogram", "profile", "csv", "report")


class MeasurePanel(Panel):
    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__(logic)
        self.actions = MeasureActions(logic)
        self.ui = MeasureWidgets(self.actions, self.attempt, self._refresh)
        self.widget = self.ui.widget
        self._watched: list[slicer.vtkMRMLNode] = []
        self._tabulated: object = None
        self._tableBeforeBatch: slicer.vtkMRMLTableNode | None = None
        self._touched = ""
        self._updating = self._missed = False
        # One drag step fires many events; the timer turns them into one update.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.update)
        self._followScene()
        for role, selector in self.ui.selectors.items():
            selector.connect("currentNodeChanged(vtkMRMLNode*)", partial(self._onNodeChosen, role))
        self.ui.roiPicker.connect("currentNodeChanged(vtkMRMLNode*)", self._onRoiPicked)
        for menu in self.ui.contrastMenus:
            menu.connect("activated(int)", self._onContrastChosen)

    @property
    def settings(self) -> MeasureSettings:
        return self._logic.measureSettings()

    def enter(self) -> None:
        """Offers the latest correction, unless something else is being measured."""
        corrected = self._logic.correctionSettings().resultVolume
        scan = inputOf(corrected) if corrected else None
        if (
            scan
            and self.settings["CBCT"] in (None, scan)
            and not (self.settings["Corrected"] or self.settings["Table"])
        ):
            self.settings["CBCT"], self.settings["Corrected"] = scan, corrected
        self.update()

    def cleanup(self) -> None:
        self._inBatch = True
        self._timer.stop()
        self.ui.jobView.cleanup()
        self.removeObservers()

    def attempt(self, action: Callable[[], object]) -> None:
        self.ui.notice.clear()
        with slicer.util.NodeModify(self.settings.node):
            self._guarded(action)
        self.update()

    def update(self) -> None:
        """Brings the results and the widgets up to date now."""
        if self._inBatch or self._updating or self._isWaiting:
            return
        self._updating = True
        try:
            self._guarded(self._updateResults)
            self._updateWidgets()
        finally:
            self._updating = False
            self._timer.stop()
            if self._missed:
                self._missed = False
                self._timer.start(0)

    @property
    def _isWaiting(self) -> bool:
        """For long work, during which the user can change the scene."""
        return not self.widget.isEnabledTo(self.widget.parentWidget())

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            with responsive(self.widget):
                action()
        except NotAligned as error:
            self.ui.notice.show(_("{cause} Click Register to align them.").format(cause=error), Tone.ERROR)
        except CBCTError as error:
            self.ui.notice.show(str(error), Tone.ERROR)

    def _updateResults(self) -> None:
        settings = self.settings
        watched = [
            *settings.volumes.values(),
            *settings.roiNodes,
            *filter(None, [settings["Line"], settings["DepthPoint"]]),
        ]
        if watched != self._watched:
            self.removeObservers(self._onNodeChanged)
            self._watched = watched
            for node in set(watched):
                for event in _EVENTS:
                    self.addObserver(node, event, self._onNodeChanged)
        self.actions.dropStaleResults()
        entries = self.actions.liveRois.of(settings)
        self.ui.roiList.show(entries)
        self._showContrastChoices(contrastChoices([roi for _node, _key, roi in entries]))
        # Results that were loaded with the scene stand until something changes.
        state = (
            entries,
            settings.tolerances,
            settings.contrast,
            settings["Line"],
            depthPointOf(settings),
            settings.densityTable,
        )
        before, self._tabulated = self._tabulated, state
        if (settings["Table"] or settings["Profile"]) and before is not None and (state != before or self._touched):
            self.actions.measure()

    def _updateWidgets(self) -> None:
        settings, ui = self.settings, self.ui
        for role, selector in ui.selectors.items():
            selector.setCurrentNode(settings[role])
        ui.roiPicker.setCurrentNode(None)
        ui.samePatient.setChecked(settings.samePatient)
        ui.optionsForm.show(settings.options)
        ui.tolerancesForm.show(settings.tolerances)
        lines, notes = storedTable(settings)
        lines, footnotes = footnoted(lines)
        ui.results.show(lines)
        ui.depthPlot.show(storedDepths(settings))
        if ui.densityTable.currentPath != settings.densityTable:  # Setting it again would move the cursor.
            ui.densityTable.setCurrentPath(settings.densityTable)
        ui.footnotes.show("\n".join(footnotes))
        ui.results.reveal(self._touched)
        self._touched = ""
        ui.notes.show("\n".join(notes), Tone.WARNING)
        ready = settings["CBCT"] is not None and not ui.jobView.busy
        for name in _NEED_NO_CT:
            ui.buttons[name].setEnabled(ready)
        for name in ("register", "errorMap"):
            ui.buttons[name].setEnabled(ready and settings["Reference"] is not None)
        ui.buttons["remove"].setEnabled(bool(settings.roiNodes))

    def _showContrastChoices(self, choices: list[str]) -> None:
        defaults = (_("Muscle against fat"), _("Every other tissue"))
        for menu, default, chosen in zip(self.ui.contrastMenus, defaults, self.settings.contrast, strict=True):
            if [menu.itemText(n) for n in range(menu.count)] != [default, *choices]:
                menu.clear()
                menu.addItems([default, *choices])
            menu.setCurrentIndex(1 + choices.index(chosen) if chosen in choices else 0)
        self.ui.contrastMenus[1].setEnabled(self.ui.contrastMenus[0].currentIndex > 0)

    def _refresh(self, *event: object) -> None:
        self._missed |= self._isWaiting
        self._timer.start(0)

    def _onNodeChanged(self, node: slicer.vtkMRMLNode, *event: object) -> None:
        if (self._isWaiting or not self._updating) and not self._inBatch and node not in self.settings.volumes.values():
            self.actions.liveRois.forget(node)
            self._touched = node.GetName()
        self._refresh()

    def _onSceneClosing(self, *event: object) -> None:
        for message in (self.ui.notice, self.ui.jobView):
            message.clear()  # It may name the last patient's scan.

    def _onBatchEnded(self, *event: object) -> None:
        if self.settings["Table"] is not self._tableBeforeBatch:  # The scene was closed or loaded.
            self.actions.reset()
            self._tabulated = None
        self.actions.liveRois = LiveRois()
        super()._onBatchEnded()
        self.update()

    def _onBatchStarted(self, *event: object) -> None:
        self._tableBeforeBatch = self.settings["Table"]
        super()._onBatchStarted()

    def _onNodeChosen(self, role: str, node: slicer.vtkMRMLNode | None) -> None:
        if not self._inBatch and not self._updating:
            self.ui.notice.clear()
            self.settings[role] = node

    def _onRoiPicked(self, node: slicer.vtkMRMLNode | None) -> None:
        if node and not self._inBatch:
            self.settings.roiNodes = [*self.settings.roiNodes, node]
            self._refresh()

    def _onContrastChosen(self, index: int) -> None:
        foreground, background = (menu.currentText if menu.currentIndex else "" for menu in self.ui.contrastMenus)
        self.settings.contrast = (foreground, background)
