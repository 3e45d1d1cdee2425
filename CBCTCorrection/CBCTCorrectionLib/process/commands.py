"""The commands of the command line, as jobs on the scene."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.models.catalog import find_model
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.background import preload
from CBCTCorrectionLib.scene.borrowed import addBorrowed, readBorrowed
from CBCTCorrectionLib.scene.dicom import openDatabase, patientsDiffer
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.results import CorrectionRecord, addCorrectedVolume, provenanceOf
from CBCTCorrectionLib.scene.volumes import addVolume, gridOf, matrixOf, readVolume, transformBetween, writeVolume


class Guidance(NamedTuple):
    ct: slicer.vtkMRMLScalarVolumeNode
    extend: bool = False
    samePatient: bool = False


class CorrectionJob(Job[slicer.vtkMRMLScalarVolumeNode]):
    def __init__(
        self,
        inputVolume: slicer.vtkMRMLScalarVolumeNode,
        model: str | Path,
        options: CorrectionOptions,
        guidance: Guidance | None = None,
    ) -> None:
        super().__init__([inputVolume, guidance.ct] if guidance else [inputVolume])
        self._input, self._model, self._options, self._guidance = inputVolume, model, options, guidance
        self._guide = ""

    def prepare(self, folder: Path) -> list[str]:
        model = find_model(self._model).absolute()  # The child has another working directory.
        source, target = folder / "scan.nrrd", folder / "corrected.nrrd"
        if provenanceOf(self._input):
            raise CBCTError(_("This volume has already been corrected. Choose the original scan."))
        self._grid = self._input and gridOf(self._input)
        writeVolume(self._input, source)
        flags = self._prepareGuidance(self._guidance, folder / "ct.nrrd") if self._guidance else []
        return ["correct", str(source), str(target), f"--model={model}", *self._options.as_arguments(), *flags]

    def collect(self, result: dict[str, Any]) -> slicer.vtkMRMLScalarVolumeNode:
        volume = readVolume(Path(result["output"]))
        borrowed = readBorrowed(Path(result["borrowed"])) if result["borrowed"] else None
        self._checkInputs()
        if gridOf(self._input) != self._grid:
            raise CBCTError(_("The scan was moved or resampled while it was being corrected. Correct it again."))
        record = CorrectionRecord.fromResult(result)
        addCorrectedVolume(self._input, volume, replace(record, guide=self._guide or record.guide))
        if borrowed:
            addBorrowed(volume, borrowed)
        return volume

    def _prepareGuidance(self, guidance: Guidance, path: Path) -> list[str]:
        """Writes the CT where it lies against the scan, which is where its registration starts."""
        ct, database = guidance.ct, openDatabase()
        if ct is self._input or provenanceOf(ct):
            raise CBCTError(_("'{name}' is not a planning CT.").format(name=ct.GetName()))
        if patientsDiffer(database, [self._input, ct]) and not guidance.samePatient:
            raise CBCTError(_("The scan and the CT have different patient IDs. If that is meant, tick Same patient."))
        preload("evaluation.measuring")
        from CBCTCorrectionLib.scene.alignment import applyStoredRegistration
        from CBCTCorrectionLib.scene.guides import fingerprintOf

        self._checkInputs()
        applyStoredRegistration(self._input, ct, database)
        writeVolume(ct, path, ontoScan := transformBetween(ct, self._input))
        if matrixOf(ontoScan) is None:  # The command is given a resampled copy, which has another fingerprint.
            self._guide = fingerprintOf(ct)
        return [f"--planning-ct={path}", *["--extend"] * guidance.extend]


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
