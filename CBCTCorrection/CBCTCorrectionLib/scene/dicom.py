"""The patient and the series behind a volume, as its DICOM files and Slicer's database know them."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import slicer

from cbct_correction import CBCTError
from cbct_correction.datasets.patients import patients_differ
from CBCTCorrectionLib.scene.results import inputOf
from CBCTCorrectionLib.scene.sources import headerOf, openDatabase


def tagOf(volume: slicer.vtkMRMLScalarVolumeNode | None, keyword: str) -> str:
    """A DICOM attribute of the volume, or of the scan that it was corrected from. Empty if it is unknown."""
    return str(headerOf(inputOf(volume) or volume).get(keyword) or "").strip() if volume else ""


def seriesOf(volume: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """The UID of the volume's series, or of its scan's, if the database holds that series."""
    database, series = openDatabase(), tagOf(volume, "SeriesInstanceUID")
    return series if database and series and database.filesForSeries(series, 1) else ""


def patientIdOf(volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Empty if it is unknown. A scene that is opened without its database still has it in the subject hierarchy."""
    scan = inputOf(volume) or volume
    hierarchy = scan.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(scan)
    return tagOf(scan, "PatientID") or (hierarchy.GetAttributeFromItemAncestor(item, "DICOM.PatientID") if item else "")


def patientsDiffer(volumes: Iterable[slicer.vtkMRMLScalarVolumeNode]) -> bool:
    return patients_differ(map(patientIdOf, volumes))


def patientOf(database: Any, series: str) -> str:
    return database.patientForStudy(database.studyForSeries(series))


def seriesOfPatient(database: Any, patient: str, *modalities: str) -> list[str]:
    found = (series for study in database.studiesForPatient(patient) for series in database.seriesForStudy(study))
    return [series for series in found if database.fieldForSeries("Modality", series) in modalities]


def filesOfPatient(database: Any, patient: str, *modalities: str) -> list[Path]:
    series = seriesOfPatient(database, patient, *modalities)
    return [Path(file) for uid in series for file in database.filesForSeries(uid)]


def gather(files: Iterable[str | Path], folder: Path) -> Path:
    """Links `files` into a new folder for a command. The database's files can lie anywhere."""
    try:
        folder.mkdir()
        for number, file in enumerate(files):
            original, link = Path(file).resolve(strict=True), folder / f"{number}.dcm"
            try:
                link.symlink_to(original)
            except OSError:  # Windows lets only some users make links.
                shutil.copyfile(original, link)
    except OSError as error:
        raise CBCTError(
            f"A file in the DICOM database cannot be read ({error.strerror}). Import the patient's DICOM again."
        ) from error
    return folder


def describePatients(database: Any) -> dict[str, str]:
    """The name and ID of each patient, by the database's key."""

    def describe(patient: str) -> str:
        name, identifier = (database.fieldForPatient(field, patient) for field in ("PatientsName", "PatientID"))
        return f"{name.replace('^', ' ').strip()} ({identifier})"

    return {patient: describe(patient) for patient in database.patients()} if database else {}


def describeSeries(database: Any, series: str) -> str:
    fields = ("SeriesDate", "SeriesTime", "SeriesNumber", "SeriesDescription")
    date, time, number, description = (database.fieldForSeries(field, series) for field in fields)
    return " ".join(f"{date} {time[:2]}{':' * bool(time)}{time[2:4]} #{number or 0} {description}".split())
