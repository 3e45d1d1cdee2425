"""Which voxels a scan saw."""

import numpy as np

from cbct_correction.image.field_of_view.fitting import FieldOfView
from cbct_correction.image.filters import eroded, in_plane
from cbct_correction.image.masks import convex_slices
from cbct_correction.image.units import BLANK_HU

_END_MM, _PARTIAL = 6.0, 0.85
"""An end slice is partial if it shows less than this share of the slice that far inside."""


def scanned_voxels(hu: np.ndarray) -> np.ndarray:
    """What was certainly scanned: in each slice, the convex hull of everything that is not blank."""
    return convex_slices(hu > BLANK_HU)


def scanned_interior(hu: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The same without its blurred edge."""
    return eroded(scanned_voxels(hu), (1, *in_plane(2.0, spacing_mm)[1:]))


def measured_voxels(hu: np.ndarray, field: FieldOfView) -> np.ndarray:
    """The scanned voxels, and the air up to the field's edge, which shows the skin even if the scanner clipped it.

    That air is left out in the end slices, where the cone narrows the field.
    """
    measured, inward = scanned_voxels(hu), max(1, round(_END_MM / field.spacing_mm[0]))
    areas = np.array([np.count_nonzero(plane) for plane in measured])
    first, last = (np.argmax(a > _PARTIAL * np.pad(a, (0, inward), "edge")[inward:]) for a in (areas, areas[::-1]))
    rows, columns = np.arange(hu.shape[1])[:, None], np.arange(hu.shape[2])
    for index in range(first, len(hu) - last):
        if index == first or field.edge.tilt:
            inside = field.depth_mm((np.array(index), rows, columns)) > field.spacing_mm[1]
        measured[index] |= inside
    return measured
