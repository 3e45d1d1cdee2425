"""Slices of single-frame and multi-frame CT, and the grid that they form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.files import DicomFile

_SAME_POSITION_MM = 0.005
_MAX_SHEAR_DEGREES = 0.5
# Of the slice spacing. Rounded positions stay below it; one missing slice shifts a neighbour by a third or more.
_MAX_POSITION_ERROR = 0.2

_FUNCTIONAL_GROUP = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}


@dataclass(frozen=True, eq=False)
class DicomSlice:
    file: DicomFile
    header: Dataset = field(repr=False)
    """Everything before the pixel data. The frames of a multi-frame file share it."""
    frame: int = 0

    def get(self, keyword: str, default: Any = None) -> Any:
        """An attribute of this slice, which enhanced CT keeps in its functional groups."""
        holders: list[Dataset] = []
        if group := _FUNCTIONAL_GROUP.get(keyword):
            own = (self.header.get("PerFrameFunctionalGroupsSequence") or [])[self.frame : self.frame + 1]
            for groups in (*own, *(self.header.get("SharedFunctionalGroupsSequence") or [])):
                holders += groups.get(group) or []
        values = (holder.get(keyword) for holder in (*holders, self.header))
        return next((value for value in values if value not in (None, "")), default)


@dataclass(frozen=True)
class Stack:
    """Slices in order along their normal. Each place lists every slice that lies there."""

    places: list[list[DicomSlice]]
    size: tuple[int, int, int]
    spacing_mm: tuple[float, float, float]
    origin_mm: tuple[float, ...]
    direction: tuple[float, ...]


def stack_slices(slices: list[DicomSlice]) -> Stack:
    (columns,), (rows,) = _common(slices, "Columns", 1), _common(slices, "Rows", 1)
    row_mm, column_mm = _common(slices, "PixelSpacing", 2)
    axes = _axes(_common(slices, "ImageOrientationPatient", 6))
    positions = _numbers(slices, "ImagePositionPatient", 3)
    heights = positions @ axes[2]
    order = np.argsort(heights, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_POSITION_MM) + 1)
    if len(groups) < 2:
        raise CBCTError("The series is a single 2D slice; give the folder that holds all the slices.")
    positions = positions[[group[0] for group in groups]]
    return Stack(
        places=[[slices[index] for index in group] for group in groups],
        size=(int(columns), int(rows), len(groups)),
        spacing_mm=(float(column_mm), float(row_mm), _slice_spacing_mm(positions, axes[2])),
        origin_mm=tuple(positions[0].tolist()),
        direction=tuple(axes.T.ravel().tolist()),
    )


def _numbers(slices: list[DicomSlice], keyword: str, count: int) -> np.ndarray:
    try:
        values = np.array([piece.get(keyword) for piece in slices], dtype=float).reshape(len(slices), count)
        return np.asarray_chkfinite(values)
    except (TypeError, ValueError) as error:
        raise CBCTError(f"A DICOM slice has no valid {keyword}.") from error


def _common(slices: list[DicomSlice], keyword: str, count: int) -> np.ndarray:
    values = _numbers(slices, keyword, count)
    if np.ptp(values, axis=0).max() > 1e-3:
        raise CBCTError(f"The slices differ in {keyword}, so they are not one volume.")
    return values[0]


def _axes(orientation: np.ndarray) -> np.ndarray:
    """Unit vectors along a row, a column and the normal, made square again after the header's rounding."""
    row, column = orientation.reshape(2, 3)
    if not np.allclose([row @ row, column @ column, row @ column], [1, 1, 0], atol=0.02):
        raise CBCTError("A DICOM slice has no valid ImageOrientationPatient.")
    normal = np.cross(row, column)
    axes = np.array([np.cross(column, normal), column, normal])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _slice_spacing_mm(positions: np.ndarray, normal: np.ndarray) -> float:
    heights = positions @ normal
    gaps = np.diff(heights)
    even, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    spacing_mm = float(np.linalg.norm(step))
    if np.abs(heights - even @ normal).max() > _MAX_POSITION_ERROR * spacing_mm:
        raise CBCTError(
            f"Slices are missing or unevenly spaced: they are {gaps.min():.4g} to {gaps.max():.4g} mm apart, "
            f"with the widest gap after slice {gaps.argmax() + 1} of {len(positions)}."
        )
    if np.linalg.norm(positions - even, axis=1).max() > max(_MAX_POSITION_ERROR * spacing_mm, 0.5):
        raise CBCTError("The slices are shifted sideways against each other, so they are not one volume.")
    shear = np.degrees(np.arccos(min(step @ normal / spacing_mm, 1.0)))
    if shear > _MAX_SHEAR_DEGREES:
        raise CBCTError(f"The slices are sheared by {shear:.1f} degrees (gantry tilt); resample the series first.")
    return spacing_mm
