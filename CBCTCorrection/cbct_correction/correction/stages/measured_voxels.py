"""Which voxels a scan measured. Clipped air looks like padding, yet it tells where the skin is today."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.field_of_view.truncation import field_circles
from cbct_correction.image.masks import SIGNAL_HU, SKIN_HU, convex_slices
from cbct_correction.image.scan import Scan

_DRIFT_MM = 10.0
"""By which the field's circle may be off, as in a scan that was rotated onto its CT."""
_LOST_MM = 15.0
"""A CT that goes on for longer beyond the scan's tissue shows a cut, and not a loss of weight."""
_END_MM, _PARTIAL = 6.0, 0.85
"""An end slice is partial if it shows less than this share of the one so far inside."""


def measured_voxels(scan: Scan, ct: Scan) -> np.ndarray:
    """Whatever has signal around it, and the rest of the field's circle in all slices but the tapering end ones."""
    measured, spacing_mm = convex_slices(scan.hu > SIGNAL_HU), scan.grid.spacing_mm
    field = np.ones(scan.hu.shape[1:], bool)
    for centre_mm, radius_mm, sure in field_circles(scan.hu, tuple(spacing_mm)):
        if sure or _ct_goes_on(scan, ct, centre_mm, radius_mm):
            rows, columns = np.indices(field.shape)
            distance_mm = np.hypot(rows * spacing_mm[1] - centre_mm[0], columns * spacing_mm[2] - centre_mm[1])
            field = distance_mm < radius_mm - _DRIFT_MM
            break
    areas, inward = np.count_nonzero(measured, (1, 2)), max(1, round(_END_MM / spacing_mm[0]))
    first, last = (_first_whole(run, inward) for run in (areas, areas[::-1]))
    measured[first : len(areas) - last] |= field
    return measured


def _ct_goes_on(scan: Scan, ct: Scan, centre_mm: np.ndarray, radius_mm: float) -> bool:
    pixel_mm = scan.grid.spacing_mm[1:]
    slices, angles = np.meshgrid(np.linspace(0, len(scan.hu) - 1, 16), np.radians(np.arange(0, 360, 2)))

    def tissue(volume: Scan, offset_mm: float) -> np.ndarray:
        pixels = (centre_mm + (radius_mm + offset_mm) * np.stack([np.sin(angles), np.cos(angles)], -1)) / pixel_mm
        indices = volume.grid.indices(scan.grid.positions(np.dstack([slices, pixels])))
        return ndimage.map_coordinates(volume.hu, indices.T, order=0, cval=-1000) > SKIN_HU

    touching = tissue(scan, -1.5 * pixel_mm.max())
    return bool(touching.mean() > 0.02 and tissue(ct, _LOST_MM)[touching].mean() > 0.2)


def _first_whole(areas: np.ndarray, inward: int) -> int:
    return int(np.argmax(areas > _PARTIAL * np.pad(areas, (0, inward), "edge")[inward:]))
