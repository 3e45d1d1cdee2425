"""Corrects a day's scan, and lays it in the plan's frame as the patient was treated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.pipeline import Correction
from cbct_correction.dose.calculation import MARGIN_MM
from cbct_correction.errors import CBCTError
from cbct_correction.image.filters import dilated, eroded, in_plane
from cbct_correction.image.grid import VoxelGrid, resample, transformed
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU

_OWN_MATCH_NOTE = (
    "No registration or shared frame of reference tells how the patient was treated, so the scan was matched to the "
    "planning CT here. That hides any set-up error, and may lie over 10 mm from a match on soft tissue or markers."
)
_NOTABLE_MM, _SPECK_MM = 5.0, 3.0


@dataclass(frozen=True, eq=False)
class PlacedScan:
    scan: Scan
    measured: np.ndarray
    """What the scanner itself saw."""
    borrowed: np.ndarray
    notes: list[str]

    @classmethod
    def of(cls, correction: Correction, treated: np.ndarray | None, grid: VoxelGrid, isocentre_mm: np.ndarray) -> Self:
        """`treated` moves the planning CT onto the scan as the treatment machine did. Without it, our match does."""
        matched = correction.onto_scan
        assert matched is not None and correction.borrowed is not None
        into_plan = np.linalg.inv(matched if treated is None else treated)
        apart_mm = np.linalg.norm(transformed(into_plan @ matched, isocentre_mm) - isocentre_mm)
        if apart_mm > MARGIN_MM:
            raise CBCTError(
                f"Its registration or frame of reference puts the patient {apart_mm:.0f} mm from where the anatomy "
                "matches the planning CT, which cannot be as treated. Export the online registration."
            )
        source = VoxelGrid.of(correction.image).moved(into_plan)
        hu = resample(sitk.GetArrayViewFromImage(correction.image).astype(np.float32), source, grid)
        hu = np.rint(np.nan_to_num(hu, copy=False, nan=AIR_HU)).astype(np.int16)
        measured, borrowed = (
            resample(sitk.GetArrayViewFromImage(mask) > 0, source, grid)
            for mask in (correction.measured, correction.borrowed)
        )
        radii = in_plane(_SPECK_MM, grid.spacing_mm)
        borrowed = eroded(dilated(borrowed, radii), radii)  # Each speck would be a contour.
        notes = [*correction.record.notes, *[_OWN_MATCH_NOTE] * (treated is None)]
        if apart_mm > _NOTABLE_MM:
            notes.append(f"As treated, the patient lies {apart_mm:.0f} mm from the best match of the whole scan.")
        return cls(Scan(hu, grid), measured, borrowed, notes)
