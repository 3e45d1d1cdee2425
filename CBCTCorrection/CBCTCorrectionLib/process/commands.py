"""The commands of the command line, as jobs on the scene."""

from pathlib import Path
from typing import Any, NamedTuple

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.models.catalog import find_model
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.results import CorrectionRecord, addCorrectedVolume
from CBCTCorrectionLib.scene.volumes import addVolume, gridOf, writeVolume


class CorrectionJob(Job[slicer.vtkMRMLScalarVolumeNode]):
    def __init__(
        self, inputVolume: slicer.vtkMRMLScalarVolumeNode, model: str | Path, options: CorrectionOptions
    ) -> None:
        super().__init__([inputVolume])
        self._input, self._model, self._options = inputVolume, model, options

    def prepare(self, folder: Path) -> list[str]:
        model = find_model(self._model).absolute()  # The child has another working directory.
        source, target = folder / "scan.nrrd", folder / "corrected.nrrd"
        writeVolume(self._input, source)
        self._grid = gridOf(self._input)
        return ["correct", str(source), str(target), f"--model={model}", *self._options.as_arguments()]

    def collect(self, result: dict[str, Any]) -> slicer.vtkMRMLScalarVolumeNode:
        if gridOf(self._input) != self._grid:
            raise CBCTError(_("The scan was moved or resampled while it was being corrected. Correct it again."))
        return addCorrectedVolume(self._input, Path(result["output"]), CorrectionRecord.fromResult(result))


class Sample(NamedTuple):
    cbct: slicer.vtkMRMLScalarVolumeNode
    ct: slicer.vtkMRMLScalarVolumeNode


class SampleJob(Job[Sample]):
    def prepare(self, folder: Path) -> list[str]:
        return ["demo", str(folder / "sample"), "--sample-only"]

    def collect(self, result: dict[str, Any]) -> Sample:
        sample = Sample(
            cbct=addVolume(slicer.mrmlScene, Path(result["cbct"]), _("Sample CBCT")),
            ct=addVolume(slicer.mrmlScene, Path(result["ct"]), _("Sample planning CT")),
        )
        placeInNewStudy(sample, _("Generated phantom"), _("CBCT Correction sample"))
        return sample
