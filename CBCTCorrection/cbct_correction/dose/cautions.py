"""Where a pencil beam is known to be wrong: it scales depths by density, and carries no electrons sideways."""

import numpy as np
from scipy import ndimage

from cbct_correction.dose.anatomy import SKIN_MM, Anatomy
from cbct_correction.dose.grids import values_within
from cbct_correction.image.filters import dilated, in_plane

_LIGHT = 0.5
"""The density below which tissue is lung or gas."""
_LEAST_LUNG_ML, _LEAST_LUNG_DENSITY = 300.0, 0.08
_NEAR_MM = 8.0
_NOTABLE_SHARE = 0.05
"""Enough of a structure to decide its D95."""


class Cautions:
    def __init__(self, today: Anatomy, borrowed: np.ndarray) -> None:
        """`borrowed` is the share of each voxel of the anatomy's grid that comes from the planning CT."""
        spacing_mm = today.grid.spacing_mm
        labels, count = ndimage.label(
            (today.density < _LIGHT * today.filled) & (today.skin_distance_mm > spacing_mm[0])
        )
        lung = np.zeros(count + 1, bool)
        for label in np.flatnonzero(np.bincount(labels.ravel())[1:] * spacing_mm.prod() > 1000 * _LEAST_LUNG_ML) + 1:
            lung[label] = np.median(today.density[labels == label]) > _LEAST_LUNG_DENSITY
        near = (in_plane(_NEAR_MM, spacing_mm)[1],) * 3
        self._grid = today.grid
        self._everywhere = {
            f"in the outer {SKIN_MM:g} mm": today.skin_distance_mm < SKIN_MM,
            "borrowed from the CT": borrowed,
        }
        self._for_targets = {
            "in or beside lung": dilated(lung[labels], near),
            "in or beside a cavity": dilated((labels > 0) & ~lung[labels], near),
        }

    def of(self, points_mm: np.ndarray, kind: str) -> list[str]:
        """For the structure that these points fill, such as "12% in the outer 10 mm"."""
        if kind == "body" or not len(points_mm):
            return []
        regions = self._everywhere | (self._for_targets if kind == "target" else {})
        shares = {
            words: values_within(region.astype(np.float32), self._grid, points_mm[::7]).mean()
            for words, region in regions.items()
        }
        return [f"{share:.0%} {words}" for words, share in shares.items() if share >= _NOTABLE_SHARE]
