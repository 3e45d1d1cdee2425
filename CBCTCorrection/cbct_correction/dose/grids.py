"""Values on the coarse grids of a dose calculation."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from cbct_correction.image.grid import VoxelGrid, affine


def overlaps(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[i, j]: the share of cell i, between `edges`, that cell j, between `others`, covers."""
    shared = np.minimum(edges[1:, None], others[1:]) - np.maximum(edges[:-1, None], others[:-1])
    return (shared.clip(min=0) / np.diff(edges)[:, None]).astype(np.float32)


def averaged(planes: Iterable[np.ndarray], source: VoxelGrid, target: VoxelGrid) -> np.ndarray:
    """The mean over each voxel of `target`, whose axes are those of `source`. Beyond `source` the values are 0."""
    first, steps = source.indices(target.positions(np.full(3, -0.5))), target.spacing_mm / source.spacing_mm
    z, y, x = (
        overlaps(start + step * np.arange(count + 1), np.arange(size + 1) - 0.5)
        for start, step, count, size in zip(first, steps, target.shape, source.shape, strict=True)
    )
    return np.tensordot(z, [y @ plane @ x.T for plane in planes], 1)


def covering(grid: VoxelGrid, points_mm: np.ndarray, spacing_mm: float | np.ndarray | None = None) -> VoxelGrid:
    """The smallest grid that holds the points, with the axes of `grid` and, unless given a spacing, its voxels."""
    if spacing_mm is not None:
        steps = (spacing_mm / grid.spacing_mm)[::-1]
        grid = VoxelGrid(grid.shape, grid.to_world @ affine(np.diag(steps), (steps - 1) / 2))
    indices = grid.indices(points_mm)
    low, high = np.floor(indices.min(0) + 0.501).astype(int), np.ceil(indices.max(0) + 0.499).astype(int)
    return VoxelGrid(tuple(np.maximum(high - low, 1).tolist()), grid.to_world @ affine(np.eye(3), low[::-1]))


def values_at(values: np.ndarray, grid: VoxelGrid, points_mm: np.ndarray, order: int = 1) -> np.ndarray:
    """Trilinear, or nearest. The outermost voxels count in full, and beyond them the values are 0."""
    indices = grid.indices(points_mm)
    inside = ((indices >= -0.5) & (indices <= np.array(grid.shape) - 0.5)).all(-1)
    return ndimage.map_coordinates(values, np.moveaxis(indices, -1, 0), np.float32, order, mode="nearest") * inside
