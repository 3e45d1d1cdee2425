"""Generating the samples, as jobs."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import slicer
from slicer.i18n import tr as _

from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.volumes import addVolume, readImage, volumeFrom


class Sample(NamedTuple):
    cbct: slicer.vtkMRMLScalarVolumeNode
    ct: slicer.vtkMRMLScalarVolumeNode


class SampleJob(Job[Sample]):
    def prepare(self, folder: Path) -> list[str]:
        return ["demo", str(folder / "sample"), "--sample-only"]

    def collect(self, result: dict[str, Any]) -> Sample:
        sample = Sample(*(volumeFrom(readImage(result[key])) for key in Sample._fields))
        for volume, name in zip(sample, ("Sample CBCT", "Sample planning CT"), strict=True):
            addVolume(slicer.mrmlScene, volume, name)
        placeInNewStudy(sample, _("Generated phantom"), _("CBCT Correction sample"))
        return sample


class SampleCourseJob(Job[Path]):
    """Generates a phantom's export, with a plan and three CBCTs, in a new folder that outlives the job."""

    needsScene = False

    def prepare(self, folder: Path) -> list[str]:
        kept = tempfile.mkdtemp(prefix="Sample course ", dir=slicer.app.temporaryPath)
        return ["demo", kept, "--sample-only", "--course"]

    def collect(self, result: dict[str, Any]) -> Path:
        return Path(result["export"])
