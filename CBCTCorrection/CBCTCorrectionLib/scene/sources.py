"""The files that a volume was loaded from, and what their headers say."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import slicer
from pydicom import Dataset

from cbct_correction import Record
from cbct_correction.io.dicom.attributes import record_in
from cbct_correction.io.dicom.files import DicomFile, DicomStore, is_dicom
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_record

ORIGINAL_ROLE = "CBCTCorrectionOriginal"
"""Refers from a planning CT that was resampled here to the volume that Slicer loaded."""


def openDatabase() -> Any:
    """Slicer's DICOM database. None until the user has imported DICOM for the first time."""
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


def instancesOf(volume: slicer.vtkMRMLScalarVolumeNode) -> list[str]:
    """The UIDs of the images from which the DICOM module loaded the volume."""
    return ((volume.GetNodeReference(ORIGINAL_ROLE) or volume).GetAttribute("DICOM.instanceUIDs") or "").split()


def fileOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Path | None:
    """The NRRD, NIfTI or MetaImage file that the volume was loaded from."""
    return next(filter(image_extension, _storedFiles(volume)[:1]), None)


def dicomFilesOf(volume: slicer.vtkMRMLScalarVolumeNode, most: int | None = None) -> list[Path]:
    """Its DICOM files, whether it came from the database or through Add Data. Empty if any of them is gone."""
    database = openDatabase()
    files = [Path(database.fileForInstance(uid)) for uid in instancesOf(volume)[:most]] if database else []
    if not files or not files[0].is_file():
        files = _storedFiles(volume.GetNodeReference(ORIGINAL_ROLE) or volume)[:most]
    with suppress(OSError):
        if files and not image_extension(files[0]) and all(map(Path.is_file, files)) and is_dicom(files[0]):
            return files
    return []


def headerOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Dataset:
    """That of its first DICOM file. It is empty for any other volume."""
    files = dicomFilesOf(volume, most=1)
    return _header(files[0], files[0].stat().st_mtime_ns) if files else Dataset()


def recordInSource(volume: slicer.vtkMRMLScalarVolumeNode) -> Record | None:
    """The record of a correction in the image file or the DICOM series that the volume was loaded from."""
    if (file := fileOf(volume)) and file.is_file():
        return _record(file, file.stat().st_mtime_ns)
    return record_in(headerOf(volume))


def _storedFiles(volume: slicer.vtkMRMLScalarVolumeNode) -> list[Path]:
    if (storage := volume.GetStorageNode()) is None:
        return []
    names = [storage.GetFileName(), *map(storage.GetNthFileName, range(storage.GetNumberOfFileNames()))]
    return [Path(name) for name in dict.fromkeys(names) if name]


# The panels ask at every change of the scene. The time in the key lets a rewritten file be read again.
@lru_cache(maxsize=256)
def _header(file: Path, modified: int) -> Dataset:
    with DicomStore(file) as store:
        return store.read(DicomFile(file), pixels=False)


@lru_cache(maxsize=256)
def _record(file: Path, modified: int) -> Record | None:
    return read_record(file)
