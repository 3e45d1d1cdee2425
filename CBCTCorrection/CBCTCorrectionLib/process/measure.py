"""The Measure panel's long work, as jobs that run the `measure` command."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.outputs import check_document
from cbct_correction.io.record import MARK_KEY, Record
from cbct_correction.io.writing import write_volume
from cbct_correction.options.measuring import PATIENT_POSITIONS
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.requirements import REPORT_REQUIREMENTS
from CBCTCorrectionLib.scene.alignment import moveOnto
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import openDatabase, patientPositionOf
from CBCTCorrectionLib.scene.guides import fingerprintOf, guideOf
from CBCTCorrectionLib.scene.measure_outputs import lineOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, checkPatient, contrastsOf, depthPointOf, pairUp, stateOf
from CBCTCorrectionLib.scene.volumes import matrixOf, toWorld
from CBCTCorrectionLib.scene.world import lpsToWorld, worldImage


class ReportJob(Job[Path]):
    requirements = REPORT_REQUIREMENTS

    def __init__(self, settings: MeasureSettings, path: Path) -> None:
        super().__init__(list(settings.volumes.values()))
        self._settings, self._path = settings, path.absolute()

    def prepare(self, folder: Path) -> list[str]:
        check_document(self._path, ".html", [], overwrite=True)
        settings = self._settings
        pairUp(settings, openDatabase())
        flags = [f"--report={self._path}", *settings.options.as_arguments(), *settings.tolerances.as_arguments()]
        if rois := [roi for _node, _key, roi in LiveRois().of(settings)]:
            write_template(rois, path := folder / "rois.json")
            flags.append(f"--rois={path}")
        if (ends := lineOf(settings)) is not None:
            line = {"type": "Line", "controlPoints": [{"position": end} for end in ends.tolist()]}
            (path := folder / "line.mrk.json").write_text(json.dumps({"markups": [line]}), encoding="utf-8")
            flags.append(f"--rois={path}")
        if (point := depthPointOf(settings)) is not None:
            flags += ["--depth-point", *(f"{mm:.6f}" for mm in point)]
            if table := settings.densityTable.strip():
                flags.append(f"--density-table={Path(table).expanduser().absolute()}")
            if (position := patientPositionOf(openDatabase(), settings["CBCT"])) in PATIENT_POSITIONS:
                flags.insert(0, f"--patient-position={position}")  # The options come later, and so overrule it.
        # The space keeps a name that starts with a dash from passing for an option.
        flags += [word for pair in contrastsOf(settings, rois) for word in ("--cnr", f" {pair[0]}", f" {pair[1]}")]
        return [*_command(settings.volumes, folder), *flags]

    def collect(self, result: dict[str, Any]) -> Path:
        return self._path


class RegisterJob(Job[None]):
    """Moves the reference rigidly onto the CBCT. Leaves the scene as it was if the two do not match afterwards."""

    requirements = ()

    def __init__(self, settings: MeasureSettings) -> None:
        self._settings, self._pair = settings, {role: settings[role] for role in ("CBCT", "Reference")}
        super().__init__(list(self._pair.values()))

    def prepare(self, folder: Path) -> list[str]:
        checkPatient(self._settings, openDatabase())
        lpsToWorld(self._pair["Reference"])  # Refuses a transform that is not linear now, rather than at the end.
        self._states = list(map(stateOf, self._pair.values()))
        return [*_command(self._pair, folder), "--register"]

    def collect(self, result: dict[str, Any]) -> None:
        if list(map(stateOf, self._pair.values())) != self._states:
            raise CBCTError(_("A volume was moved or edited during the registration. Register again."))
        moveOnto(self._pair["CBCT"], self._pair["Reference"], np.array(result["onto_scan"]), "registered")


def _command(volumes: dict[str, slicer.vtkMRMLScalarVolumeNode], folder: Path) -> list[str]:
    """Writes the `volumes` as they lie in the world."""
    images, flags = [], []
    for role, volume in volumes.items():
        guide, image, path = guideOf(openDatabase(), volume), worldImage(volume), folder / f"{role}.nrrd"
        if guide and (ct := volumes.get("Reference")) and matrixOf(toWorld(ct)) is None and guide == fingerprintOf(ct):
            guide = offload(partial(fingerprint, worldImage(ct)))  # The command is given a resampled copy.
        if record := Record.of(image):
            replace(record, guide=guide).store_on(image)
        elif guide:
            image.SetMetaData(MARK_KEY, Record(guide=guide).mark())
        offload(partial(write_volume, image, path))
        if role == "Reference":
            flags.append(f"--reference={path}")
        else:
            images.append(str(path))
            flags.append(f"--name={volume.GetName()}")
    return ["measure", *images, *flags]
