"""Values on the coarse grids of a dose calculation."""

import numpy as np

from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.points import on_grid, values_at
from cbct_correction.image.resampling import applied, area_weights


def averaged(values: np.ndarray, source: VoxelGrid, target: VoxelGrid) -> np.ndarray:
    """The mean over each voxel of `target`, whose axes are those of `source`. Beyond `source` the values are 0."""
    first, steps = source.indices(target.positions(np.zeros(3))), target.spacing_mm / source.spacing_mm
    matrices = [
        area_weights(start + step * np.arange(count), step, size) / np.float32(step)
        for start, step, count, size in zip(first, steps, target.shape, source.shape, strict=True)
    ]
    return applied(matrices, values.astype(np.float32, copy=False))


def covering(grid: VoxelGrid, points_mm: np.ndarray, spacing_mm: float | np.ndarray | None = None) -> VoxelGrid:
    """The smallest grid that holds the points, with the axes of `grid` and, unless given a spacing, its voxels."""
    if spacing_mm is not None:
        steps = (spacing_mm / grid.spacing_mm)[::-1]
        grid = VoxelGrid(grid.shape, grid.to_world @ affine(np.diag(steps), (steps - 1) / 2))
    indices = grid.indices(points_mm)
    low, high = np.floor(indices.min(0) + 0.501).astype(int), np.ceil(indices.max(0) + 0.499).astype(int)
    return VoxelGrid(tuple(np.maximum(high - low, 1).tolist()), grid.to_world @ affine(np.eye(3), low[::-1]))


def values_within(values: np.ndarray, grid: VoxelGrid, points_mm: np.ndarray) -> np.ndarray:
    """By linear interpolation. Beyond the grid they are 0."""
    return values_at(values, grid, points_mm) * on_grid(grid, points_mm)


def grown(grid: VoxelGrid, margin_mm: float) -> VoxelGrid:
    """With a margin around each slice."""
    margins = np.ceil(margin_mm / grid.spacing_mm).astype(int) * (0, 1, 1)
    return VoxelGrid(tuple((grid.shape + 2 * margins).tolist()), grid.to_world @ affine(np.eye(3), -margins[::-1]))
