"""Scans as density on coarse cubic voxels, which is what every registration here works on."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.filters import dilated, eroded
from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.image.masks import body_mask, convex_slices, tissue_density
from cbct_correction.image.resampling import applied, averaging, regridded
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_density, to_hu
from cbct_correction.registration.deformation import Deformation

_DENSEST_HU = 2000
_AIR_MM, _REACH_MM, _LEVEL_MM = 15.0, 30.0, 16.0


def shrunk(scan: Scan, step_mm: float, sigma_mm: float | np.ndarray) -> Scan:
    """Gaussian means on cubic voxels along the scan's own axes. Works slice by slice, so the scan is never copied."""
    grid = regridded(scan.grid, step_mm)
    strides = np.maximum(0.6 * sigma_mm / scan.grid.spacing_mm, 1).astype(int)
    scan = scan.cropped(tuple(slice(None, None, stride) for stride in strides))
    z, y, x = averaging(scan.grid, grid, sigma_mm)
    planes = np.array([y @ plane.astype(np.float32).clip(AIR_HU, _DENSEST_HU) @ x.T for plane in scan.hu])
    return Scan(np.tensordot(z, planes, 1), grid)


def under_skin(density: np.ndarray, grid: VoxelGrid) -> np.ndarray:
    """The body less its outermost voxels, with any lung that the field of view cuts open. Tissue has a density of 1."""
    solid, plane = body_mask(density > 0.5, grid.spacing_mm), (0, 1, 1)
    body = solid | (convex_slices(solid) & (density > 0.08) & ~dilated(solid, plane))
    return eroded(dilated(body, plane), (0, 2, 2))


class CoarsePair:
    """A scan and a reference at one resolution, around the tissue that the scan shows in its field of view `known`."""

    def __init__(self, scan: Scan, reference: Scan, known: np.ndarray, step_mm: float) -> None:
        box = bounding_box(known & (scan.hu > -700), margin=round(_AIR_MM / scan.grid.spacing_mm[1]))
        scan, known = (scan.cropped(box), known[box]) if known[box].size else (scan, known)
        # Both get the blur of the one with thicker slices.
        sigma_mm = np.maximum(step_mm / 2, 0.4 * np.maximum(scan.grid.spacing_mm, reference.grid.spacing_mm))
        own, field = (shrunk(Scan(values, scan.grid), step_mm, sigma_mm) for values in (scan.hu, known))
        self.grid, self.density, self.known = own.grid, to_density(own.hu), field.hu > 0.9
        # Finer and sharper, because interpolation adds the rest of the blur.
        self._reference = shrunk(reference.around(self.grid.corners(), _REACH_MM), step_mm / 1.5, 0.85 * sigma_mm)

    def reference(self, deformation: Deformation) -> tuple[np.ndarray, np.ndarray]:
        """The deformed reference's density on `grid`, and where both scans are known."""
        places = deformation.indices(self.grid, self._reference.grid)
        covered = (places[0] > -0.5) & (places[0] < len(self._reference.hu) - 0.5)
        hu = ndimage.map_coordinates(self._reference.hu, places, order=1, mode="nearest")
        return to_density(hu), self.known & covered

    def relative(self, density: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Density over that of the tissue nearby, which shading hardly changes."""
        typical = tissue_density(to_hu(density[known]))
        tissue = known * (4 * density / typical - 2).clip(0, 1)
        sums = np.stack([np.minimum(density, 1.2 * typical) * tissue, tissue])
        total, weight = applied(averaging(self.grid, self.grid, _LEVEL_MM), sums)
        return density * (weight + 0.02) / (total + 0.02 * typical)
