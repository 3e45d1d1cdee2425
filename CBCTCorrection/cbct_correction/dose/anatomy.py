"""A patient as the beams meet them: density on the calculation's grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from cbct_correction.dose.grids import averaged, values_within
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.image.filters import dilated
from cbct_correction.image.grid import VoxelGrid, bounding_box, resample
from cbct_correction.image.scan import Scan

SKIN_MM = 10.0
"""A pencil beam is not to be trusted in this outer layer of the body."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    scan: Scan
    body: np.ndarray
    """On the grid of `scan`."""
    grid: VoxelGrid
    density: np.ndarray
    """Of the body alone, on `grid`. A scanner's couch is not the treatment couch, and is left out."""
    filled: np.ndarray
    """The share of each voxel of `grid` that is body."""

    @classmethod
    def of(cls, scan: Scan, body: np.ndarray, table: DensityTable, grid: VoxelGrid) -> Self:
        box = bounding_box(body, margin=1)
        source, with_blurred_skin = scan.grid.cropped(box), dilated(body[box], (0, 1, 1))
        density = np.array([table(hu).astype(np.float32) for hu in scan.hu[box]]) * with_blurred_skin
        return cls(scan, body, grid, averaged(density, source, grid), averaged(body[box], source, grid))

    @cached_property
    def skin_distance_mm(self) -> np.ndarray:
        """On `grid`, negative outside the body. The ends of the scan are no skin."""
        inside, box = self.filled > 0.5, bounding_box(self.filled > 0)
        spacing_mm = self.grid.spacing_mm
        if box[0].stop - box[0].start > 2:  # The end slices may be partly filled.
            inside[: box[0].start + 1], inside[box[0].stop - 1 :] = inside[box[0].start + 1], inside[box[0].stop - 2]
        return np.asarray(ndimage.distance_transform_edt(inside, spacing_mm) - spacing_mm[0] / 2, np.float32)

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        return values_within(self.body.view(np.uint8), self.scan.grid, points_mm) > 0.5

    def inside(self, grid: VoxelGrid) -> np.ndarray:
        """The body on another grid."""
        return resample(self.body, self.scan.grid, grid)
