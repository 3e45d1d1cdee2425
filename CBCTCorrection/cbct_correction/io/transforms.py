"""Stored registrations, as the matrix that moves the reference onto the scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.series_uids import SeriesUids
from cbct_correction.io.itk_paths import for_itk
from cbct_correction.io.quiet import quietly

if TYPE_CHECKING:
    from pydicom import Dataset

    from cbct_correction.io.dicom.files import DicomFile

__all__ = ["SeriesUids", "StoredRegistration", "find_registration", "list_registrations", "read_transform"]

_ITK_SUFFIXES = (".tfm", ".txt", ".h5", ".mat")
_ROUNDING = np.array([1e-3, 1e-3, 1e-3, 0.1])
"""Two matrices are one registration if their columns differ by no more than this. The last column is in mm."""


@dataclass(frozen=True, eq=False)
class StoredRegistration:
    matrix: np.ndarray
    uid: str
    label: str
    """For a menu: when it was made, and what it is called. It can identify the patient, so it is not for logs."""


def read_transform(path: Path, scan: SeriesUids, reference: SeriesUids) -> np.ndarray:
    """The matrix in a DICOM REG, or in the file that Slicer saves for a transform applied to the reference."""
    try:
        if not path.exists():
            raise CBCTError("The file does not exist.")
        if path.suffix.lower() in _ITK_SUFFIXES:
            return _read_itk(path)
        if not (scan or reference):
            raise CBCTError("A DICOM REG names frames of reference, so the scan or the reference must be DICOM too.")
        if (matrix := find_registration([path], scan, reference)) is None:
            raise CBCTError("It is not a rigid DICOM REG between these two scans, nor an ITK transform file.")
        return matrix
    except CBCTError as error:
        raise CBCTError(f"Cannot use '{path}'. {error}") from error


def find_registration(
    places: Sequence[Path], scan: SeriesUids, reference: SeriesUids, *, files: "Sequence[DicomFile]" = ()
) -> np.ndarray | None:
    """The matrix of the only one that `list_registrations` finds. Raises `CBCTError` if it finds several."""
    if len(found := list_registrations(places, scan, reference, files=files)) > 1:
        raise CBCTError(f"{len(found)} different DICOM registrations join these scans; name the one to use.")
    return found[0].matrix if found else None


def list_registrations(
    places: Sequence[Path], scan: SeriesUids, reference: SeriesUids, *, files: "Sequence[DicomFile]" = ()
) -> list[StoredRegistration]:
    """The rigid DICOM REGs in `places`, or among `files`, that join the two scans, newest first.

    Those that agree within rounding count as one. If any names the scan's own images, those that only name its frame of
    reference are left out.
    """
    from pydicom.uid import SpatialRegistrationStorage

    from cbct_correction.io.dicom.files import damage_as_error
    from cbct_correction.io.dicom.objects import read_objects, referenced_images
    from cbct_correction.io.dicom.registrations import matching_items, matrix_of

    by_images: list[StoredRegistration] = []
    by_frame: list[StoredRegistration] = []
    with quietly(), damage_as_error("registration"):
        searched = places[:1] if files else dict.fromkeys(places)  # Given files are read just once.
        everything = (one for place in searched for one in read_objects(place, SpatialRegistrationStorage, files))
        for instance in sorted(everything, key=_made_at, reverse=True):
            if matched := matching_items(instance, scan, reference):
                matrix = _inverse(matrix_of(matched[0])) @ _checked(matrix_of(matched[1]))
                found = by_images if referenced_images(matched[0]) & scan.images else by_frame
                if not any((abs(matrix - other.matrix) <= _ROUNDING).all() for other in found):
                    name = instance.get("ContentDescription") or instance.get("ContentLabel") or "Registration"
                    label = f"{_made_at(instance)} {name}".strip()
                    found.append(StoredRegistration(matrix, str(instance.SOPInstanceUID), label))
    return by_images or by_frame


def _made_at(instance: "Dataset") -> str:
    for kind in ("Content", "InstanceCreation", "Series"):
        if day := str(instance.get(f"{kind}Date") or ""):
            time = str(instance.get(f"{kind}Time") or "").ljust(6, "0")
            return f"{day[:4]}-{day[4:6]}-{day[6:8]} {time[:2]}:{time[2:4]}:{time[4:6]}"
    return ""


def _read_itk(path: Path) -> np.ndarray:
    try:
        with for_itk(path) as name:
            transform = sitk.ReadTransform(name)
    except RuntimeError as error:
        raise CBCTError("It is damaged, or not an ITK transform file.") from error
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise CBCTError("It is not a linear 3D transform. Resample the reference with it first.")
    origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4)[:, 1:].tolist())
    # ITK stores the way back, from the fixed image to the moving one.
    return _inverse(np.vstack([np.column_stack([*(ends - origin), origin]), (0, 0, 0, 1)]))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.inv(_checked(matrix))


def _checked(matrix: np.ndarray) -> np.ndarray:
    if not np.isfinite(matrix).all() or not 0.5 < np.linalg.det(matrix) < 2:
        raise CBCTError("The registration's matrix mirrors or collapses the scan.")
    return matrix
