"""The Measure panel's long work, as jobs that run the `measure` command."""

from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.io.outputs import check_document
from cbct_correction.registration.rigid import turn_degrees
from cbct_correction.registration.similarity import mean_offset_mm
from CBCTCorrectionLib.process.job import Job, absolute
from CBCTCorrectionLib.requirements import REPORT_REQUIREMENTS
from CBCTCorrectionLib.scene.alignment import moveOnto
from CBCTCorrectionLib.scene.geometry import lpsToWorld, stateOf
from CBCTCorrectionLib.scene.measure_command import reportArguments, volumeArguments
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import checkVolumes
from CBCTCorrectionLib.scene.volumes import tissuePoints


class ReportJob(Job[Path]):
    requirements = REPORT_REQUIREMENTS

    def __init__(self, settings: MeasureSettings, path: str | Path, overwrite: bool) -> None:
        super().__init__(list(settings.volumes.values()))
        self._settings, self._path, self._overwrite = settings, absolute(path), overwrite

    def prepare(self, folder: Path) -> list[str]:
        check_document(self._path, ".html", [], self._overwrite)
        return [*reportArguments(self._settings, folder), f"--report={self._path}", *["--overwrite"] * self._overwrite]

    def collect(self, result: dict[str, Any]) -> Path:
        return self._path


class RegisterJob(Job[tuple[float, float]]):
    """Moves the reference rigidly onto the CBCT, and tells by how many millimetres and degrees.

    It leaves the scene as it was if the two do not match afterwards.
    """

    requirements = ()

    def __init__(self, settings: MeasureSettings) -> None:
        super().__init__([settings["CBCT"], settings["Reference"]])
        self._settings = settings

    def prepare(self, folder: Path) -> list[str]:
        checkVolumes(self._settings)
        self._pair = {role: self._settings[role] for role in ("CBCT", "Reference")}
        lpsToWorld(self._pair["Reference"])  # Refuses a transform that is not linear now, rather than at the end.
        self._states = list(map(stateOf, self._pair.values()))
        return [*volumeArguments(self._pair, folder), "--register"]

    def collect(self, result: dict[str, Any]) -> tuple[float, float]:
        if list(map(stateOf, self._pair.values())) != self._states:
            raise CBCTError(_("A volume was moved or edited during the registration. Register again."))
        scan, matrix = self._pair["CBCT"], np.array(result["onto_scan"])
        moveOnto(scan, self._pair["Reference"], matrix, "registered")
        return mean_offset_mm(np.linalg.inv(matrix), np.eye(4), tissuePoints(scan)), turn_degrees(matrix)
