"""The `export` command as a job on the scene."""

import shutil
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.io.atomic import check_new_folder, filling
from cbct_correction.options.correction import EquipmentOptions
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.borrowed import borrowedMask
from CBCTCorrectionLib.scene.dicom import filesOfPatient, gather, patientOf, seriesOf
from CBCTCorrectionLib.scene.inputs import checkGreyscale
from CBCTCorrectionLib.scene.results import inputOf, recordOf
from CBCTCorrectionLib.scene.sources import openDatabase
from CBCTCorrectionLib.scene.volumes import imageOf, writeImage


class ExportJob(Job[str]):
    """Its outcome says what was written. `series` is a UID in the DICOM database, by default that of the scan."""

    def __init__(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        folder: Path,
        series: str,
        equipment: EquipmentOptions,
        allowTruncated: bool,
        patientOnly: bool,
    ) -> None:
        super().__init__([volume])
        self._volume, self._target, self._series = volume, folder.expanduser(), series
        self.notes: list[str] = []
        """What lay with the scan and was not carried over."""
        flags = {"--allow-truncated": allowTruncated, "--patient-only": patientOnly}
        self._options = [*equipment.as_arguments(), *(name for name, isSet in flags.items() if isSet)]

    def prepare(self, folder: Path) -> list[str]:
        if not self._target.is_absolute():
            raise CBCTError(_("Give the folder's full path."))
        check_new_folder(self._target)
        checkGreyscale(self._volume)
        image, flags = imageOf(self._volume), list(self._options)
        if record := recordOf(self._volume):
            record.store_on(image)
            if record.extension:
                flags.append(f"--borrowed={writeImage(borrowedMask(self._volume), folder / 'borrowed.nrrd')}")
        database, series = openDatabase(), self._series or seriesOf(inputOf(self._volume))
        if not (database and series and (files := database.filesForSeries(series))):
            raise CBCTError(_("Choose the volume's series in the DICOM database."))
        companions = filesOfPatient(database, patientOf(database, series), "RTSTRUCT", "REG", "RTPLAN", "RTDOSE")
        flags += [f"--source={gather([*files, *companions], folder / 'source')}", f"--series={series}"]
        # Into the job's folder first: a child that is killed could not tidy up the user's.
        return ["export", str(writeImage(image, folder / "corrected.nrrd")), str(folder / "dicom"), *flags]

    def collect(self, result: dict[str, Any]) -> str:
        offload(lambda: _copy(Path(result["output"]), self._target))
        self.notes = result["notes"]
        written = _("Wrote {contents} to {folder}").format(contents=result["contents"], folder=self._target)
        return "\n".join([written, *self.notes])


def _copy(source: Path, target: Path) -> None:
    with filling(target) as draft:
        for file in source.iterdir():
            shutil.copyfile(file, draft / file.name)
