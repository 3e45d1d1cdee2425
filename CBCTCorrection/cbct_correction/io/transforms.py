"""Stored registrations, as the matrix that moves the reference onto the scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.io.quiet import quietly

if TYPE_CHECKING:
    from cbct_correction.io.dicom.files import DicomFile

_ITK_SUFFIXES = (".tfm", ".txt", ".h5", ".mat")


def read_transform(path: Path, scan_uid: str, reference_uid: str) -> np.ndarray:
    """From a DICOM REG, or from the file that Slicer saves for a transform applied to the reference."""
    try:
        if not path.exists():
            raise CBCTError("The file does not exist.")
        if path.suffix.lower() in _ITK_SUFFIXES:
            return _read_itk(path)
        if not (scan_uid or reference_uid):
            raise CBCTError("A DICOM REG names frames of reference, so the scan or the reference must be DICOM too.")
        if (matrix := find_registration([path], scan_uid, reference_uid)) is None:
            raise CBCTError("It is not a rigid DICOM REG between these two scans, nor an ITK transform file.")
        return matrix
    except CBCTError as error:
        raise CBCTError(f"Cannot use '{path}'. {error}") from error


def find_registration(
    places: Sequence[Path], scan_uid: str, reference_uid: str, *, files: "Sequence[DicomFile]" = ()
) -> np.ndarray | None:
    """From the DICOM REG in `places`, or among `files`, that joins the two frames of reference. One may be unknown."""
    from cbct_correction.io.dicom.files import damage_as_error
    from cbct_correction.io.dicom.objects import read_objects, registered_frames

    found = []
    with quietly(), damage_as_error("registration"):
        for registration in (
            one for place in places[: 1 if files else None] for one in read_objects(place, "REG", files)
        ):
            frames = registered_frames(registration)
            others = sorted(set(frames) - {scan_uid, reference_uid})
            scan, reference = (uid or "".join(others) for uid in (scan_uid, reference_uid))
            if scan in frames and reference in frames:
                found.append(_inverse(frames[scan]) @ _checked(frames[reference]))
    if any(not np.allclose(matrix, found[0], atol=1e-3) for matrix in found):
        raise CBCTError("Several different DICOM registrations join these scans; name the one to use.")
    return found[0] if found else None


def _read_itk(path: Path) -> np.ndarray:
    try:
        with quietly():
            transform = sitk.ReadTransform(str(path))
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
