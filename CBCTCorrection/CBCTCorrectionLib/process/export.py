"""The `export` command as a job on the scene."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.io.atomic import check_new_folder, filling
from cbct_correction.io.formats import mask_beside
from cbct_correction.options.correction import EquipmentOptions
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.borrowed import borrowedOf, writeBorrowed
from CBCTCorrectionLib.scene.dicom import filesForExport, openDatabase, sourceSeriesOf
from CBCTCorrectionLib.scene.results import CorrectionRecord, fileOf, provenanceOf
from CBCTCorrectionLib.scene.volumes import writeVolume

if TYPE_CHECKING:
    from cbct_correction.io.record import Record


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
        if not self._target.is_absolute():
            raise CBCTError(_("Give the folder's full path."))
        check_new_folder(self._target)
        volume, source = folder / "corrected.nrrd", folder / "source"
        writeVolume(self._volume, volume)
        if record := provenanceOf(self._volume):
            offload(lambda: _addRecord(record, volume))
        borrowed = [f"--borrowed={self._maskFile(folder)}"] if record and record.extension else []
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
            *borrowed,
        ]

    def collect(self, result: dict[str, Any]) -> str:
        offload(lambda: _copy(Path(result["output"]), self._target))
        return _("Wrote {contents} to {folder}").format(contents=result["contents"], folder=self._target)

    def _maskFile(self, folder: Path) -> Path:
        """Of an extended volume's borrowed voxels."""
        if segmentation := borrowedOf(self._volume):
            writeBorrowed(segmentation, path := folder / "borrowed.nrrd")
            return path
        if (file := fileOf(self._volume)) and not CorrectionRecord.of(self._volume):
            return mask_beside(file)
        raise CBCTError(_("The segment of the borrowed voxels was deleted, and the export needs it. Correct again."))


def _addRecord(record: "Record", path: Path) -> None:
    import SimpleITK as sitk  # Not while Slicer starts.

    image = sitk.ReadImage(str(path))
    record.store_on(image)
    sitk.WriteImage(image, str(path))


def _copy(source: Path, target: Path) -> None:
    with filling(target) as draft:
        for file in source.iterdir():
            shutil.copyfile(file, draft / file.name)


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
