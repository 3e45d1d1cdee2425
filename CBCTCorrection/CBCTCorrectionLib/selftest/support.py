"""What the tests of every panel need."""

import os
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from CBCTCorrectionLib.panels.job_view import JobView

# As a TestCase in its own right, unittest would find the mixin and run everything twice.
if TYPE_CHECKING:
    Mixin = unittest.TestCase
else:
    Mixin = object


def moduleWidget() -> Any:
    if slicer.util.mainWindow():
        slicer.util.selectModule("CBCTCorrection")
    return slicer.util.getModuleWidget("CBCTCorrection")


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


def emptyDatabase(test: unittest.TestCase) -> Path:
    """Opens one until the test ends. Returns a folder for its files."""
    from DICOMLib import DICOMUtils

    folder = Path(test.enterContext(tempfile.TemporaryDirectory(prefix="DICOM à ", ignore_cleanup_errors=True)))
    test.enterContext(DICOMUtils.TemporaryDICOMDatabase(str(folder / "database")))
    return folder


def jobFolders() -> set[Path]:
    return set(Path(slicer.app.temporaryPath).glob("CBCTCorrection-*"))


def volumeNames() -> list[str]:
    return [volume.GetName() for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")]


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
