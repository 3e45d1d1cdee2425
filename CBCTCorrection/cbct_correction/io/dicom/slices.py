"""Slices of single-frame and multi-frame CT, and the grid that they form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.image.checks import check_right_angles
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.dicom.scanners import CONE_BEAM_MODEL

_SAME_POSITION_MM = 0.005
_THICKEST_SLICE_MM = 10.5
# Of the slice spacing. Rounded positions stay below it; one missing slice shifts a neighbour by a third or more.
_MAX_POSITION_ERROR = 0.2

_FUNCTIONAL_GROUP = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}


class UnevenSlices(CBCTError):
    """The slices of a series do not lie at one spacing."""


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
    planes: np.ndarray | None = None
    """If the spacing is mixed, where each plane of the even grid lies, as a fractional index of `places`."""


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
    heights = positions @ axes[2]
    even = np.linspace(heights[0], heights[-1], len(heights))
    planes = None
    if np.abs(heights - even).max() > _MAX_POSITION_ERROR * (even[1] - even[0]):
        _check_mixed_spacing(np.diff(heights), slices[0])
        even = _finest_grid(heights)
        planes = np.interp(even, heights, np.arange(len(heights))).round(3)
    travel = _line_through(positions, heights, axes)
    return Stack(
        places=[[slices[index] for index in group] for group in groups],
        size=(int(columns), int(rows), len(even)),
        spacing_mm=(float(column_mm), float(row_mm), float(np.linalg.norm(travel) * np.ptp(even) / (len(even) - 1))),
        origin_mm=tuple((positions[0] + (even[0] - heights[0]) * travel).tolist()),
        direction=tuple(axes.T.ravel().tolist()),
        planes=planes,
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


def _line_through(positions: np.ndarray, heights: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """How the slices' corner moves for each millimetre along the normal."""
    travel: np.ndarray = (positions[-1] - positions[0]) / np.ptp(heights)
    sideways = positions - positions[0] - np.outer(heights - heights[0], travel)
    if np.linalg.norm(sideways, axis=1).max() > max(_MAX_POSITION_ERROR * np.diff(heights).mean(), 0.5):
        raise CBCTError("The slices are shifted sideways against each other, so they are not one volume.")
    check_right_angles(np.column_stack([axes[0], axes[1], travel]))
    return travel


def _sections(gaps: np.ndarray) -> list[np.ndarray]:
    """The indices of the gaps, in runs of one width."""
    changes = np.abs(np.diff(gaps)) > _MAX_POSITION_ERROR / 2 * np.minimum(gaps[1:], gaps[:-1]) + 0.1
    return np.split(np.arange(len(gaps)), np.flatnonzero(changes) + 1)


def _check_mixed_spacing(gaps: np.ndarray, first: DicomSlice) -> None:
    """Raises `UnevenSlices` unless this is a planning CT that was scanned in sections of different spacing.

    A CBCT has one spacing. In a CT, lost slices leave one or two gaps that are wider than those on either side.
    """
    sections = _sections(gaps)
    widths = [0, *(gaps[section].mean() for section in sections), 0]
    lost = any(len(run) < 3 and widths[n] > max(widths[n - 1], widths[n + 1]) for n, run in enumerate(sections, 1))
    cone_beam = CONE_BEAM_MODEL.search(str(first.get("ManufacturerModelName")))
    if lost or cone_beam or gaps.max() > _THICKEST_SLICE_MM:
        raise UnevenSlices(
            f"Slices are missing or unevenly spaced: they are {gaps.min():.4g} to {gaps.max():.4g} mm apart, "
            f"with the widest gap after slice {gaps.argmax() + 1} of {len(gaps) + 1}."
        )


def _finest_grid(heights: np.ndarray) -> np.ndarray:
    """Even heights that include the slices of the finest section, which is where the target lies."""
    gaps = np.diff(heights)
    # A single narrow gap is where two sections meet.
    finest = min(_sections(gaps), key=lambda section: (len(section) == 1, gaps[section].mean()))
    step_mm, anchor = gaps[finest].mean(), heights[finest[0]]
    first, last = np.rint((heights[[0, -1]] - anchor) / step_mm)
    return np.asarray(anchor + step_mm * np.arange(first, last + 1))
