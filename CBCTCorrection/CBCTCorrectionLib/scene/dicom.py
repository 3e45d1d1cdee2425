"""The DICOM series behind a volume, as Slicer's DICOM database knows it."""

from typing import Any

import slicer

from CBCTCorrectionLib.scene.results import inputOf


def openDatabase() -> Any:
    """None until the user has imported DICOM for the first time."""
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


def sourceSeriesOf(database: Any, corrected: slicer.vtkMRMLScalarVolumeNode) -> str:
    """The UID of the series that the volume's scan was loaded from. Empty if there is none, or it is gone."""
    scan = inputOf(corrected)
    instances = (scan.GetAttribute("DICOM.instanceUIDs") or "").split() if scan else []
    file = database.fileForInstance(instances[0]) if database and instances else ""
    return database.seriesForFile(file) if file else ""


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
