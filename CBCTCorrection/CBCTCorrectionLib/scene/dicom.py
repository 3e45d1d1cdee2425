"""The DICOM series behind a volume, as Slicer's DICOM database knows it."""

from collections.abc import Iterable
from typing import Any

import slicer

from cbct_correction.datasets.patients import patients_differ
from CBCTCorrectionLib.scene.results import inputOf


def openDatabase() -> Any:
    """None until the user has imported DICOM for the first time."""
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


def instanceOf(volume: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """The UID of the first image that the volume was loaded from, if any."""
    return ((volume and volume.GetAttribute("DICOM.instanceUIDs")) or "").partition(" ")[0]


def seriesOf(database: Any, volume: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """The UID of the series that the volume was loaded from. Empty if there is none, or it is gone."""
    file = database.fileForInstance(instanceOf(volume)) if database and instanceOf(volume) else ""
    return database.seriesForFile(file) if file else ""


def sourceSeriesOf(database: Any, corrected: slicer.vtkMRMLScalarVolumeNode) -> str:
    return seriesOf(database, inputOf(corrected))


def frameOf(database: Any, volume: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """The frame of reference, where it is known."""
    return database.instanceValue(instanceOf(volume), "0020,0052") if seriesOf(database, volume) else ""


def patientIdOf(database: Any, volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Empty if it is unknown. A scene that is opened without its database still has it in the subject hierarchy."""
    scan = inputOf(volume) or volume
    if seriesOf(database, scan):
        return database.instanceValue(instanceOf(scan), "0010,0020").strip()
    hierarchy = scan.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(scan)
    return hierarchy.GetAttributeFromItemAncestor(item, "DICOM.PatientID") if item else ""


def patientsDiffer(database: Any, volumes: Iterable[slicer.vtkMRMLScalarVolumeNode]) -> bool:
    return patients_differ(patientIdOf(database, volume) for volume in volumes)


def patientPositionOf(database: Any, volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Such as HFS. Empty if it is unknown."""
    scan = inputOf(volume) or volume
    return database.instanceValue(instanceOf(scan), "0018,5100").strip() if seriesOf(database, scan) else ""


def patientOf(database: Any, series: str) -> str:
    return database.patientForStudy(database.studyForSeries(series))


def seriesOfPatient(database: Any, patient: str, *modalities: str) -> list[str]:
    found = (series for study in database.studiesForPatient(patient) for series in database.seriesForStudy(study))
    return [series for series in found if database.fieldForSeries("Modality", series) in modalities]


def filesForExport(database: Any, series: str) -> list[str]:
    """Those of the series, and the patient's structure sets and registrations, from which the engine picks."""
    companions = seriesOfPatient(database, patientOf(database, series), "RTSTRUCT", "REG")
    return [file for uid in (series, *companions) for file in database.filesForSeries(uid)]


def describePatient(database: Any, patient: str) -> str:
    name, identifier = (database.fieldForPatient(field, patient) for field in ("PatientsName", "PatientID"))
    return f"{name.replace('^', ' ').strip()} ({identifier})"


def describeSeries(database: Any, series: str) -> str:
    fields = ("SeriesDate", "SeriesTime", "SeriesNumber", "SeriesDescription")
    date, time, number, description = (database.fieldForSeries(field, series) for field in fields)
    return " ".join(f"{date} {time[:2]}{':' * bool(time)}{time[2:4]} #{number or 0} {description}".split())
