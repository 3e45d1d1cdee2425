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
from CBCTCorrectionLib.scene.dicom import filesForExport, openDatabase, sourceSeriesOf
from CBCTCorrectionLib.scene.results import provenanceOf
from CBCTCorrectionLib.scene.volumes import writeVolume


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
        flags = {"--allow-truncated": allowTruncated, "--patient-only": patientOnly}
        self._options = [*equipment.as_arguments(), *(name for name, isSet in flags.items() if isSet)]

    def prepare(self, folder: Path) -> list[str]:
        import SimpleITK as sitk  # Not while Slicer starts.

        if not self._target.is_absolute():
            raise CBCTError(_("Give the folder's full path."))
        check_new_folder(self._target)
        volume, source = folder / "corrected.nrrd", folder / "source"
        writeVolume(self._volume, volume)
        if record := provenanceOf(self._volume):  # Slicer's writer keeps no metadata.
            image = sitk.ReadImage(str(volume))
            record.store_on(image)
            sitk.WriteImage(image, str(volume))
        database = openDatabase()
        series = self._series or sourceSeriesOf(database, self._volume)
        if not (database and series and database.filesForSeries(series, 1)):
            raise CBCTError(_("Choose the volume's series in the DICOM database."))
        _gather(filesForExport(database, series), source)
        # Into the job's folder first: a child that is killed could not tidy up the user's.
        return [
            "export",
            str(volume),
            str(folder / "dicom"),
            f"--source={source}",
            f"--series={series}",
            *self._options,
        ]

    def collect(self, result: dict[str, Any]) -> str:
        with filling(self._target) as draft:
            for file in Path(result["output"]).iterdir():
                shutil.copyfile(file, draft / file.name)
        return _("Wrote {contents} to {folder}").format(contents=result["contents"], folder=self._target)


def _gather(files: list[str], folder: Path) -> None:
    """The database's files can lie anywhere, and are too many for a command line."""
    try:
        folder.mkdir()
        for number, file in enumerate(files):
            original, link = Path(file).resolve(strict=True), folder / f"{number}.dcm"
            try:
                link.symlink_to(original)
            except OSError:  # Windows lets only some users make links.
                shutil.copyfile(original, link)
    except OSError as error:
        message = _("A file in the DICOM database cannot be read ({cause}). Import the patient's DICOM again.")
        raise CBCTError(message.format(cause=error.strerror)) from error
