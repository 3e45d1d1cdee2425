"""Dose-volume histograms, from the dose at evenly spread points in a structure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cbct_correction.dose.anatomy import Anatomy
from cbct_correction.dose.grids import covering, values_within
from cbct_correction.dose.results import DoseStatistics
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.structure import Structure

VOLUME_PERCENT = np.linspace(100, 0, 201)
_POINTS = 80_000
"""In the box of a structure, however small it is."""
_WIDEST_PIXEL_MM = 4.0


@dataclass(frozen=True, eq=False)
class SampledStructure:
    points_mm: np.ndarray
    """Those in the body. The part of a structure that lies in the air is no tissue, and has no dose."""
    volume_ml: float

    @classmethod
    def of(cls, structure: Structure, anatomy: Anatomy) -> Self:
        if structure.is_empty:
            return cls(np.zeros((0, 3)), 0.0)
        grid = _sampling_grid(anatomy.scan.grid, structure.bounds)
        voxels = np.argwhere(structure.mask(grid))
        # Anywhere in their voxels: points on a lattice would turn a gradient along one of its axes into steps.
        points_mm = grid.positions(voxels + np.random.default_rng(0).uniform(-0.5, 0.5, voxels.shape))
        volume_ml = round(len(points_mm) * float(grid.spacing_mm.prod()) / 1000, 3)
        return cls(points_mm[anatomy.holds(points_mm)], volume_ml)

    def in_dose(self, gy: np.ndarray, grid: VoxelGrid) -> tuple[DoseStatistics | None, list[float] | None]:
        """Its figures, and the dose that each of `VOLUME_PERCENT` gets at least."""
        if not len(self.points_mm):
            return None, None
        doses = np.sort(values_within(gy, grid, self.points_mm)).astype(float)
        curve = np.interp(100 - VOLUME_PERCENT, np.linspace(0, 100, len(doses)), doses).round(3)
        d95, d2 = np.interp((95, 2), VOLUME_PERCENT[::-1], curve[::-1]).tolist()
        return DoseStatistics(mean=round(float(doses.mean()), 3), d95=d95, d2=d2), curve.tolist()


def _sampling_grid(slices: VoxelGrid, bounds_mm: np.ndarray) -> VoxelGrid:
    """Its voxels divide the slices that the structure is drawn on."""
    corners_mm = np.stack(np.meshgrid(*bounds_mm.T), -1).reshape(-1, 3)
    cell_mm3 = (np.maximum(np.ptp(slices.indices(corners_mm), axis=0), 1) * slices.spacing_mm).prod() / _POINTS
    slice_mm = slices.spacing_mm[0] / np.ceil(slices.spacing_mm[0] / np.cbrt(cell_mm3))
    pixel_mm = min(np.sqrt(cell_mm3 / slice_mm), _WIDEST_PIXEL_MM)
    return covering(slices, corners_mm, np.array([slice_mm, pixel_mm, pixel_mm]))
