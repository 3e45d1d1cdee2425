"""The `correct` command as a job on the scene."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError, CorrectionOptions, Record
from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.checksums import fingerprint
from cbct_correction.models.catalog import find_model
from CBCTCorrectionLib.model_list import modelName
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.alignment import applyStoredRegistration, storeGuideFit
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.borrowed import addBorrowed
from CBCTCorrectionLib.scene.geometry import gridOf, matrixOf, transformBetween
from CBCTCorrectionLib.scene.inputs import checkGuide, checkPatient, checkUncorrected, readyPlanningCt
from CBCTCorrectionLib.scene.results import addCorrectedVolume
from CBCTCorrectionLib.scene.review import addUncertainty
from CBCTCorrectionLib.scene.volumes import imageOf, readImage, volumeFrom, writeImage


class Guidance(NamedTuple):
    ct: slicer.vtkMRMLScalarVolumeNode
    extend: bool = False
    samePatient: bool = False


class CorrectionJob(Job[slicer.vtkMRMLScalarVolumeNode]):
    """The scan goes to the command as it was acquired, without its transform: shading belongs to the scanner."""

    startsWarm = True

    def __init__(
        self,
        scan: slicer.vtkMRMLScalarVolumeNode,
        model: str | Path,
        options: CorrectionOptions,
        guidance: Guidance | None = None,
        uncertainty: bool = False,
    ) -> None:
        super().__init__([scan, guidance.ct] if guidance else [scan])
        self._scan, self._model, self._options = scan, model, options
        self._guidance, self._uncertainty = guidance, uncertainty
        self._ownFingerprint = ""

    def prepare(self, folder: Path) -> list[str]:
        flags = [f"--model={find_model(self._model).absolute()}", *self._options.as_arguments()]
        checkUncorrected(self._scan)
        self._grid = gridOf(self._scan)
        if self._guidance:
            flags += self._prepareGuidance(self._guidance, folder / "guide.nrrd")
        if self._uncertainty:
            flags.append(f"--uncertainty={folder / 'uncertainty.nrrd'}")
        source = writeImage(imageOf(self._scan), folder / "scan.nrrd")
        return ["correct", str(source), str(folder / "corrected.nrrd"), *flags]

    def collect(self, result: dict[str, Any]) -> slicer.vtkMRMLScalarVolumeNode:
        image = readImage(result["output"])
        volume, record = volumeFrom(image), Record.of(image)
        assert record is not None
        borrowed = readImage(result["borrowed"]) if result["borrowed"] else None
        uncertainty = volumeFrom(readImage(result["uncertainty"])) if self._uncertainty else None
        self._checkInputs()
        if gridOf(self._scan) != self._grid:
            raise CBCTError(_("The scan was moved or resampled while it was being corrected. Correct it again."))
        record = replace(record, guide=self._ownFingerprint or record.guide)
        addCorrectedVolume(self._scan, volume, record, modelName(self._model))
        if self._guidance:
            fit = RAS_TO_LPS @ np.array(result["onto_scan"]) @ RAS_TO_LPS
            placement = None if self._start is None else fit @ self._start
            storeGuideFit(volume, self._ct, placement, result["ct_moved_mm"], result["ct_turned_degrees"])
        if borrowed is not None:
            addBorrowed(volume, borrowed)
        if uncertainty:
            addUncertainty(volume, uncertainty)
        return volume

    def _prepareGuidance(self, guidance: Guidance, path: Path) -> list[str]:
        """Writes the CT where it lies against the scan, which is where its registration starts."""
        checkGuide(guidance.ct, self._scan)
        checkPatient([self._scan, guidance.ct], guidance.samePatient)
        self._ct = ct = readyPlanningCt(guidance.ct)
        self._checkInputs()
        applyStoredRegistration(self._scan, ct)
        ontoScan = transformBetween(ct, self._scan)
        self._start = matrixOf(ontoScan)
        if self._start is None:  # The command is given a resampled copy, which has another fingerprint.
            self._ownFingerprint = offload(partial(fingerprint, imageOf(ct)))
        return [f"--planning-ct={writeImage(imageOf(ct, ontoScan), path)}", *["--extend"] * guidance.extend]
