"""A volume at single points. Positions are [..., 3] in LPS millimetres."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.grid import VoxelGrid


def on_grid(grid: VoxelGrid, positions: np.ndarray) -> np.ndarray:
    """Whether each position lies in a voxel of `grid`."""
    indices = grid.indices(positions)
    return np.asarray(((indices >= -0.5) & (indices <= np.array(grid.shape) - 0.5)).all(-1))


def values_at(values: np.ndarray, grid: VoxelGrid, positions: np.ndarray) -> np.ndarray:
    """By linear interpolation, as float32. Beyond the grid, its edge goes on."""
    indices = np.moveaxis(grid.indices(positions), -1, 0)
    return ndimage.map_coordinates(values, indices, np.float32, order=1, mode="nearest")


def middle_of(mask: np.ndarray) -> np.ndarray:
    """The index of the voxel at the mask's centre of mass, or at the array's centre if the mask is empty."""
    weights = ((mask if mask.any() else ~mask).sum(axes) for axes in ((1, 2), (0, 2), (0, 1)))
    return np.array([round(np.average(np.arange(len(along)), weights=along)) for along in weights])
