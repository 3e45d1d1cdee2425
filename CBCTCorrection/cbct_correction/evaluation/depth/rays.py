"""Water-equivalent depth: the density summed from the skin to a point, for each gantry angle."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.cross_section import Section
from cbct_correction.evaluation.depth.density_table import DEFAULT_TABLE, DensityTable
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.masks import SKIN_HU
from cbct_correction.image.points import on_grid
from cbct_correction.image.scan import Scan
from cbct_correction.options.measuring import PATIENT_POSITIONS

GANTRY_DEGREES = np.arange(360)

_UP = {"S": (0, -1, 0), "P": (0, 1, 0), "DL": (-1, 0, 0), "DR": (1, 0, 0)}
_STEP_MM = 0.5
_DARKEST_TISSUE_HU = -900
_FADE_MM = 25.0
"""Shading can darken this much tissue at the edge of the field so that it looks like skin."""
_END_MM = 30.0
"""This near the end of a scan, its cone narrows the field from slice to slice."""


def water_equivalent_depths(
    image: sitk.Image,
    point_mm: Sequence[float] | np.ndarray,
    table: DensityTable | str | Path | None = None,
    patient_position: str = "HFS",
) -> np.ndarray:
    """The water-equivalent depth of a point for each gantry angle: the density summed along the ray from the skin.

    Args:
        image: A CT or CBCT in HU.
        point_mm: The point, in LPS coordinates.
        table: A `DensityTable` or its CSV file. The default is a generic one, and no scanner's calibration.
        patient_position: How the patient lay, as DICOM spells it. It turns gantry angles into directions.

    Returns:
        360 depths in mm of water, for 0 to 359 degrees. NaN where the ray crosses missing tissue.

    Raises:
        CBCTError: If the image, the point, the table or the position is not valid.

    Example:
        >>> np.nanmean(abs(water_equivalent_depths(corrected, point) - water_equivalent_depths(ct, point)))
    """
    return Rays(Scan.of(image), as_point(point_mm), as_table(table), patient_position).depths_mm


def as_table(table: DensityTable | str | Path | None) -> DensityTable:
    return DensityTable.read(table) if isinstance(table, str | Path) else table or DEFAULT_TABLE


def as_point(point_mm: Sequence[float] | np.ndarray) -> np.ndarray:
    try:
        return np.asarray_chkfinite(point_mm, float).reshape(3)
    except (TypeError, ValueError) as error:
        raise CBCTError("The depth point must be three numbers: L, P and S in mm.") from error


def room_axes(patient_position: str) -> np.ndarray:
    """The LPS directions down the room and towards gantry 90, as IEC 61217 counts angles."""
    if patient_position not in PATIENT_POSITIONS:
        raise CBCTError(f"The patient position must be one of {', '.join(PATIENT_POSITIONS)}.")
    up, to_gantry = np.array(_UP[patient_position[2:]]), (0, 0, 1 if patient_position[0] == "H" else -1)
    return np.array([-up, np.cross(to_gantry, up)], float)


class Rays:
    """The rays from a point to the source at each of `GANTRY_DEGREES`, with distances measured from the point."""

    def __init__(self, scan: Scan, point_mm: np.ndarray, table: DensityTable, patient_position: str) -> None:
        self.depths_mm = np.full(len(GANTRY_DEGREES), np.nan)
        self._skin_mm, self._limb_mm, self._signal_mm, self._seen_mm = np.zeros((4, len(GANTRY_DEGREES)))
        self.in_body = False
        if not on_grid(scan.grid, point_mm):
            return
        section = Section(scan, point_mm, room_axes(patient_position))
        reach_mm = np.hypot(*np.maximum(section.centre, section.hu.shape - section.centre))
        self._along_mm = np.arange(_STEP_MM / 2, reach_mm, _STEP_MM)
        angles = np.radians(GANTRY_DEGREES)[:, None]
        self._pixels = section.centre[:, None, None] + np.array([-np.cos(angles), np.sin(angles)]) * self._along_mm

        body = self._sample(section.trunk | section.limbs)
        self._skin_mm, self._limb_mm = self._last(body), self._last(self._sample(section.limbs))
        self._seen_mm = self._last(self._sample(section.seen))
        self._signal_mm = self._last(self._sample(scanned_voxels(section.hu[None])[0]))
        self.in_body = bool(self._sample(section.trunk).any(1).mean() > 0.75)
        if self.in_body:
            past_skin = np.searchsorted(self._along_mm[:-1], self._skin_mm + 2 + scan.grid.spacing_mm[1])
            hu, at_rim = self._sample(section.hu), self._along_mm > self._seen_mm[:, None]
            fades_out = (hu[GANTRY_DEGREES, past_skin] > _DARKEST_TISSUE_HU) | (at_rim & (hu > SKIN_HU)).any(1)
            cut = self._seen_mm - self._skin_mm < np.where(fades_out, _FADE_MM, 2)
            missing = cut | self._cut_by_cone(scan, section, scan.grid.indices(point_mm)[0])
            with_blurred_skin = ndimage.binary_dilation(section.trunk | section.limbs)
            depths_mm = self._sample(table(section.hu) * with_blurred_skin).sum(1) * _STEP_MM
            self.depths_mm[~missing] = depths_mm[~missing]
        del self._pixels

    def drop_cuts_shown_by(self, reference: "Rays") -> None:
        """Drops the rays along which the reference shows tissue beyond this scan's field: an arm or a flank."""
        flank = (reference._skin_mm > self._seen_mm + _FADE_MM / 2) & (self._skin_mm > self._seen_mm - _FADE_MM)
        arm = (reference._limb_mm > self._signal_mm) & (self._limb_mm == 0)
        self.depths_mm[flank | arm] = np.nan

    def drop_cuts_of(self, original: "Rays", guided: bool) -> None:
        """Drops the rays that the uncorrected scan lacks, unless a planning CT has extended this one."""
        longer = self._signal_mm >= original._signal_mm + 3
        if not (guided and longer.any()):
            self.depths_mm[np.isnan(original.depths_mm) & ~longer] = np.nan

    def _cut_by_cone(self, scan: Scan, section: Section, k: float) -> np.ndarray:
        """The rays that the cone cuts short: a few millimetres further in, the tissue reaches much further out."""
        slice_mm = scan.grid.spacing_mm[0]
        filled = np.flatnonzero(scan.hu[:, ::4, ::4].max((1, 2)) > SKIN_HU)
        if not filled.size or min(k - filled[0], filled[-1] - k) * slice_mm > _END_MM:
            return np.zeros(len(GANTRY_DEGREES), bool)
        inward_mm = np.copysign(max(4.0, slice_mm), filled.mean() - k)
        beyond_mm = self._along_mm - self._skin_mm[:, None]
        outside = (beyond_mm > 2) & (beyond_mm < 2 * abs(inward_mm))
        goes_on = self._sample(section.shifted(inward_mm)[0] > SKIN_HU)
        return (goes_on | ~outside).all(1)

    def _sample(self, plane: np.ndarray) -> np.ndarray:
        values = ndimage.map_coordinates(plane.astype(np.float32), self._pixels, order=1, mode="nearest")
        return values > 0.5 if plane.dtype == bool else values

    def _last(self, samples: np.ndarray) -> np.ndarray:
        return (samples * self._along_mm).max(1)
