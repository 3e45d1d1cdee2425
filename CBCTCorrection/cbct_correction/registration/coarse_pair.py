"""A scan and a reference as density at one resolution, around what the scan shows."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.filters import dilated, eroded
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.masks import body_mask, convex_slices, tissue_density
from cbct_correction.image.resampling import applied, averaging, regridded
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_density, to_hu
from cbct_correction.registration.deformation import Deformation

_DENSEST_HU = 2000
_AIR_MM, _REACH_MM, _LEVEL_MM = 15.0, 30.0, 16.0


class CoarsePair:
    def __init__(self, scan: Scan, reference: Scan, known: np.ndarray, step_mm: float) -> None:
        """`known` is the scan's field of view."""
        box = bounding_box(known & (scan.hu > -700), margin=round(_AIR_MM / scan.grid.spacing_mm[1]))
        scan, known = (scan.cropped(box), known[box]) if known[box].size else (scan, known)
        self.grid = regridded(scan.grid, step_mm)
        # Both get the blur of the one with thicker slices.
        sigma_mm = np.maximum(step_mm / 2, 0.4 * np.maximum(scan.grid.spacing_mm, reference.grid.spacing_mm))
        shrink = averaging(scan.grid, self.grid, sigma_mm)
        self.density = to_density(applied(shrink, scan.hu.clip(AIR_HU, _DENSEST_HU)))
        self.known = applied(shrink, known.astype(np.float32)) > 0.9
        near = reference.around(self.grid.corners(), _REACH_MM)
        self._reference_grid = regridded(near.grid, step_mm / 1.5)
        shrink = averaging(near.grid, self._reference_grid, 0.85 * sigma_mm)  # interpolation adds the rest
        self._reference = to_density(applied(shrink, near.hu.clip(AIR_HU, _DENSEST_HU)))

    def reference(self, deformation: Deformation) -> tuple[np.ndarray, np.ndarray]:
        """Its density on the grid, and where both are known."""
        places = deformation.indices(self.grid, self._reference_grid)
        covered = (places[0] > -0.5) & (places[0] < len(self._reference) - 0.5)
        return ndimage.map_coordinates(self._reference, places, order=1, mode="nearest"), self.known & covered

    def relative(self, density: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Density over that of the tissue nearby, which shading hardly changes."""
        typical = tissue_density(to_hu(density[known]))
        tissue = known * (4 * density / typical - 2).clip(0, 1)
        sums = np.stack([np.minimum(density, 1.2 * typical) * tissue, tissue])
        total, weight = applied(averaging(self.grid, self.grid, _LEVEL_MM), sums)
        return density * (weight + 0.02) / (total + 0.02 * typical)

    def under_skin(self, relative: np.ndarray) -> np.ndarray:
        """The inside of the scan's body, with any lung that the field of view cuts open."""
        solid, plane = body_mask(relative > 0.5, self.grid.spacing_mm), (0, 1, 1)
        body = solid | (convex_slices(solid) & (relative > 0.08) & ~dilated(solid, plane))
        return eroded(dilated(body, plane), (0, 2, 2)) & self.known
