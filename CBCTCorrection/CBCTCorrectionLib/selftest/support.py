"""What the tests of every panel need."""

import os
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer

from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.train import FOLDER_SETTINGS, TrainPanel
from CBCTCorrectionLib.preferences import TRAINED_MODELS
from CBCTCorrectionLib.wording import Tone


class PanelTest(unittest.TestCase):
    """Starts in the Correct tab, with an empty scene and a folder that has accents in its name."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()
        self.module = moduleWidget()
        self.logic, self.tabs = self.module.logic, self.module.tabs
        self.correct = self.tabs.open("Correct")
        self.addCleanup(self.correct.jobView.cleanup)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="à moi ", ignore_cleanup_errors=True)))

    def openEmptyDatabase(self) -> None:
        from DICOMLib import DICOMUtils

        self.enterContext(DICOMUtils.TemporaryDICOMDatabase(str(self.folder / "database")))

    def clickAndWait(self, button: qt.QPushButton, view: JobView) -> None:
        """For a job that must succeed."""
        settle()
        button.click()
        self.assertTrue(view.busy, view.notice.text)
        waitForEnd(view)
        self.assertNotEqual(view.notice.tone, Tone.ERROR, view.notice.text)

    def apply(self) -> slicer.vtkMRMLScalarVolumeNode:
        self.clickAndWait(self.correct.applyButton, self.correct.jobView)
        return self.correct.settings.resultVolume

    def saveAndLoadScene(self, whileClosed: Callable[[], object] = lambda: None) -> None:
        self.assertTrue(slicer.util.saveScene(bundle := str(self.folder / "scène.mrb")))
        slicer.mrmlScene.Clear()
        whileClosed()
        slicer.util.loadScene(bundle)
        settle()

    def needWindow(self) -> None:
        if not slicer.app.layoutManager():
            self.skipTest("needs the main window")


def moduleWidget() -> Any:
    if slicer.util.mainWindow():
        slicer.util.selectModule("CBCTCorrection")
    return slicer.util.getModuleWidget("CBCTCorrection")


def openTrainPanel(test: PanelTest) -> TrainPanel:
    """With no folders chosen. The user's settings are put back afterwards."""
    settings, panel = qt.QSettings(), test.tabs.open("Train")
    for key in (*FOLDER_SETTINGS, TRAINED_MODELS):
        test.addCleanup(settings.setValue, key, settings.value(key, ""))
    for edit in (panel.pairsEdit, panel.runEdit):
        test.addCleanup(edit.setCurrentPath, edit.currentPath)
        edit.setCurrentPath("")
    test.addCleanup(panel.optionsForm.show, panel.optionsForm.options)
    test.addCleanup(panel.networkMenu.setCurrentIndex, 0)
    test.addCleanup(panel.jobView.cleanup)
    return panel


def settle(seconds: float = 0) -> None:
    """Lets the panels catch up with the scene, as they do in the idle application."""
    end = time.monotonic() + seconds
    waitUntil(lambda: time.monotonic() > end)
    for _ in range(2):
        slicer.app.processEvents()


def waitUntil(condition: Callable[[], object], timeoutSeconds: float = 300) -> None:
    """Runs the event loop meanwhile, as the idle application would."""
    deadline = time.monotonic() + timeoutSeconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {timeoutSeconds} s.")
        slicer.app.processEvents()
        time.sleep(0.01)


def waitForChild(view: JobView) -> int:
    """The process id of the job's interpreter, once it runs."""
    job = view.job
    assert job is not None, view.notice.text
    waitUntil(lambda: job.output.pid or not job.running)
    assert job.output.pid is not None, view.notice.text
    return job.output.pid


def waitForEnd(view: JobView) -> None:
    waitUntil(lambda: not view.busy)


def jobFolders() -> set[Path]:
    return set(Path(slicer.app.temporaryPath).glob("CBCTCorrection-*"))


def volumeNames() -> list[str]:
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [volume.GetName() for volume in volumes if not volume.GetHideFromEditors()]


def studyOf(node: slicer.vtkMRMLNode) -> int:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    return hierarchy.GetItemAncestorAtLevel(hierarchy.GetItemByDataNode(node), "Study")


def processExists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def addScan(name: str = "CBCT") -> slicer.vtkMRMLScalarVolumeNode:
    """A shaded cylinder of water that is wider than its field of view. Quicker to make than the sample."""
    y, x = np.mgrid[-127:128:2, -127:128:2]
    radiusMm = np.hypot(x, y)
    inside = (radiusMm < 122) & ((x / 170) ** 2 + (y / 95) ** 2 < 1)
    shadedHu = -250 + 200 * (radiusMm / 122) ** 2 + np.random.default_rng(0).normal(0, 15, (12, *x.shape))
    voxels = np.where(inside, shadedHu, -1000).astype(np.int16)
    return slicer.util.addVolumeFromArray(voxels, np.diag([-2.0, -2.0, 3.0, 1.0]), name)


def shownIn(view: str) -> list[str]:
    """The names of a slice view's background and foreground."""
    logic = slicer.app.layoutManager().sliceWidget(view).sliceLogic()
    volumes = logic.GetBackgroundLayer().GetVolumeNode(), logic.GetForegroundLayer().GetVolumeNode()
    return [volume.GetName() for volume in volumes if volume]


def hasLegend(view: str, volume: slicer.vtkMRMLScalarVolumeNode) -> bool:
    sliceView = slicer.app.layoutManager().sliceWidget(view).sliceView()
    legends = sliceView.displayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
    actor = legends.GetColorLegendActor(slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume))
    return bool(actor and actor.GetVisibility())


def isInView(widget: qt.QWidget) -> bool:
    """Whether all of its height can be seen without scrolling."""
    settle(0.1)
    return bool(widget.visibleRegion().boundingRect().height() == widget.height)


def cells(panel: Any, label: str) -> list[str]:
    """What the Measure panel's whole table shows for each volume, or why it shows no value."""
    table = panel.ui.fullTable
    row = [line["label"] for line in table.lines].index(label)
    return [cell["why"] or table.widget.item(row, n).text() for n, cell in enumerate(table.lines[row]["cells"], 1)]
