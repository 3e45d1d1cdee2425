"""The Measure panel: keeps its widgets and its results in step with the scene."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.evaluation.rois.template import template_titles
from cbct_correction.evaluation.study import NotAligned
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.measure_widgets import MeasureWidgets
from CBCTCorrectionLib.panels.panel import Panel
from CBCTCorrectionLib.panels.view_bar import showChart, showRows
from CBCTCorrectionLib.panels.widgets import askWhereToSave, reveal
from CBCTCorrectionLib.process.measure import RegisterJob, ReportJob
from CBCTCorrectionLib.scene.choices import MeasureChoices
from CBCTCorrectionLib.scene.measure_outputs import lineOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measurer import Measurer
from CBCTCorrectionLib.scene.review import View
from CBCTCorrectionLib.scene.views import Layers, jumpTo
from CBCTCorrectionLib.wording import Tone, describeMovement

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


class MeasurePanel(Panel):
    """Every button goes through `attempt`, which shows progress, and why an action was refused."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__(logic)
        self.measurer = Measurer(logic.measureSettings)
        self.ui = MeasureWidgets(logic.measureSettings, self.refreshSoon)
        self.widget, self.jobView = self.ui.widget, self.ui.jobView
        self._watched: list[slicer.vtkMRMLNode] = []
        self._working = self._moved = self._missed = False
        self._connectButtons()
        self._followScene()
        for role, selector in self.ui.selectors.items():
            self._followSelector(selector, partial(self._onNodeChosen, role))
        self._followSelector(self.ui.roiPicker, self._onRoiPicked)

    @property
    def settings(self) -> MeasureSettings:
        return self._logic.measureSettings()

    def enter(self) -> None:
        self._choices.follow(self.settings, self._logic.correctionSettings())
        super().enter()

    def cleanup(self) -> None:
        super().cleanup()
        self.jobView.cleanup()

    def refresh(self, *event: object) -> None:
        if self._working:  # The user can change the scene during long work.
            self._missed = True
        else:
            super().refresh()

    def attempt(self, action: Callable[[], object]) -> None:
        self.jobView.clear()
        with slicer.util.NodeModify(self.settings.node):
            self._guarded(action)
        self.refresh()

    def saveReport(self, path: Path) -> None:
        """The dialog that chose `path` has asked before replacing a file."""
        self.measurer.measure()
        self.jobView.start(ReportJob(self.settings, path, overwrite=True), self._onSaved)

    def loadRois(self, nameOrFile: str | Path) -> None:
        self.jobView.notice.show("\n".join(self.measurer.loadRois(nameOrFile)), Tone.WARNING)
        self._goToRois()

    def _connectButtons(self) -> None:
        measurer, ui = self.measurer, self.ui
        actions: dict[str, Callable[[], object]] = {
            "measure": self._measure,
            "register": lambda: self.jobView.start(RegisterJob(self.settings), self._onRegistered),
            "new": self._addRoi,
            "automatic": self._addAutomaticRois,
            "remove": self._removeRois,
            "depth": measurer.addDepthPoint,
            "histogram": lambda: showChart(measurer.histogram()),
            "profile": self._showProfile,
            "calibration": lambda: showChart(measurer.calibration()),
            "errorMap": self._showErrorMap,
            "csv": partial(self._save, "image-quality.csv", measurer.exportCsv),
            "report": self._chooseReportFile,
        }
        for name, action in actions.items():
            ui.buttons[name].connect("clicked()", partial(self.attempt, action))
        entries: dict[str, Callable[[], None]] = {
            _("Place {title}").format(title=title): partial(self.loadRois, name)
            for name, title in template_titles().items()
        }
        entries[_("Load a template, RTSTRUCT or other ROI file")] = self._chooseRoiFile
        entries[_("Save these ROIs as a template")] = partial(self._save, "template.json", measurer.saveTemplate)
        savePhantom = partial(self._save, "phantom.json", measurer.savePhantomTemplate)
        entries[_("Make a template from your own phantom's CT")] = savePhantom
        for text, entry in entries.items():
            ui.templateMenu.addAction(text).connect("triggered()", partial(self.attempt, entry))

    def _guarded(self, action: Callable[[], object]) -> None:
        self._working = True
        try:
            with self.jobView.working(*self.ui.controls) as self.measurer.progress:
                action()
        except NotAligned as error:
            self.jobView.tell(_("{cause} Click Register to align them.").format(cause=error), Tone.ERROR)
        except CBCTError as error:
            self.jobView.showFailure(error)
        finally:
            self._working = False
            if self._missed:
                self._missed = False
                self.refreshSoon()

    def _update(self) -> None:
        self._choices.update(settings := self.settings)
        self._watch([*settings.volumes.values(), *settings.roiNodes, settings["Line"], settings["DepthPoint"]])
        moved, self._moved = self._moved, False
        self._guarded(partial(self._updateResults, moved))
        self.ui.show(self.settings)

    def _updateResults(self, moved: bool) -> None:
        self.measurer.update(moved)
        self.ui.showRois(self.measurer.liveRois.of(self.settings))

    def _watch(self, nodes: list[slicer.vtkMRMLNode | None]) -> None:
        if (watched := list(dict.fromkeys(filter(None, nodes)))) != self._watched:
            self.removeObservers(self._onNodeChanged)
            self._watched = watched
            for node in watched:
                for event in _EVENTS:
                    self.addObserver(node, event, self._onNodeChanged)

    def _onSettingsChanged(self, *event: object) -> None:
        self.refreshSoon()

    def _onNodeChanged(self, node: slicer.vtkMRMLNode, *event: object) -> None:
        isOwnDoing = self._refreshing and self.ui.controls[0].enabled  # Reading a segment can modify its node.
        if not (isOwnDoing or self._inBatch or node in self.settings.volumes.values()):
            self.measurer.liveRois.forget(node)
            self._moved = True
        if not isOwnDoing:
            self.refreshSoon()

    def _onSceneReplaced(self) -> None:
        self._choices = MeasureChoices(self.settings, self._logic.correctionSettings())
        self.measurer.reset()
        self.jobView.clear()  # The last message may name the last patient's scan.

    def _onNodeChosen(self, role: str, node: slicer.vtkMRMLNode | None) -> None:
        self.jobView.clear()
        self.settings[role] = node
        self._choices.update(self.settings)

    def _onRoiPicked(self, node: slicer.vtkMRMLNode | None) -> None:
        if node:
            self.settings.roiNodes = [*self.settings.roiNodes, node]
            self.refreshSoon()

    def _measure(self) -> None:
        self.measurer.measure()
        reveal(self.ui.summary)

    def _onRegistered(self, movement: tuple[float, float]) -> None:
        self.attempt(self._measure)
        if not self.jobView.notice.text:
            self.jobView.notice.show(f"{describeMovement(*movement)} {_('Check the fit in the fusion.')}")
        self.ui.viewBar.showView(View.FUSION)

    def _addRoi(self) -> None:
        self.measurer.addRoi()
        self.measurer.measure()

    def _addAutomaticRois(self) -> None:
        self.measurer.addAutomaticRois()
        self._goToRois()

    def _goToRois(self) -> None:
        if rois := [roi for roi in self.measurer.rois if not roi.is_empty]:
            jumpTo(slicer.mrmlScene, rois[len(rois) // 2].grid.corners().mean(0))
        reveal(self.ui.summary)

    def _removeRois(self) -> None:
        selected = self.ui.roiList.selectedNodes()
        self.settings.roiNodes = [node for node in self.settings.roiNodes if node not in selected]

    def _showProfile(self) -> None:
        showChart(self.measurer.profile())
        if (ends := lineOf(self.settings)) is not None:
            jumpTo(slicer.mrmlScene, ends.mean(0))

    def _showErrorMap(self) -> None:
        errorMap, judged = self.measurer.errorMap(), self.settings["Corrected"] or self.settings["CBCT"]
        showRows([Layers(judged), Layers(errorMap, isGrey=False)])

    def _chooseReportFile(self) -> None:
        if path := askWhereToSave(_("Save report"), "image-quality.html"):
            self.saveReport(path)

    def _chooseRoiFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), _("Load ROIs")):
            self.loadRois(path)

    def _save(self, name: str, write: Callable[[Path], None]) -> None:
        if path := askWhereToSave(_("Save as"), name):
            write(path)
            self._onSaved(path)

    def _onSaved(self, path: Path) -> None:
        self.jobView.tell(_("Saved {path}").format(path=path), Tone.SUCCESS)
