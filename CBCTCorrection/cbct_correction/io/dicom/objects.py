"""DICOM objects that are not images: structure sets and registrations."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from pydicom import Dataset

from cbct_correction.io.dicom.files import DicomFile, DicomStore


def read_objects(path: Path, modality: str, files: Sequence[DicomFile] = ()) -> list[Dataset]:
    """Those in a file, folder or zip archive, or among `files`, each once."""
    with DicomStore(path, files) as store:
        headers = (store.read(file, pixels=False) for file in store.loose_files() or store.zipped_files())
        return list({h.get("SOPInstanceUID"): h for h in headers if h.get("Modality") == modality}.values())


def registered_frames(registration: Dataset) -> dict[str, np.ndarray]:
    """For each frame of reference, the matrix from it to the registration's own (PS3.3 C.20.2)."""
    frames = {str(registration.FrameOfReferenceUID): np.eye(4)}
    for item in registration.get("RegistrationSequence") or []:
        steps = [
            np.asarray_chkfinite(step.FrameOfReferenceTransformationMatrix, dtype=float).reshape(4, 4)
            for step in item.MatrixRegistrationSequence[0].MatrixSequence
        ]
        if uid := item.get("FrameOfReferenceUID"):
            frames[str(uid)] = reduce(np.matmul, reversed(steps))  # the first is applied first
    return frames


def referenced_series(structures: Dataset) -> set[str]:
    """The UIDs of the series that a structure set was drawn on."""
    frames = structures.get("ReferencedFrameOfReferenceSequence") or []
    studies = (study for frame in frames for study in frame.get("RTReferencedStudySequence") or [])
    series = (item for study in studies for item in study.get("RTReferencedSeriesSequence") or [])
    return {str(uid) for item in series if (uid := item.get("SeriesInstanceUID"))}
