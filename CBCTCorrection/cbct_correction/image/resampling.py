"""Separable resampling and smoothing: one matrix for each axis, whose cost does not grow with the kernel."""

from collections.abc import Sequence

import numpy as np

from cbct_correction.image.grid import VoxelGrid, affine


def applied(matrices: Sequence[np.ndarray], volume: np.ndarray) -> np.ndarray:
    """Multiplies the last three axes of `volume` by their matrices, in the order that takes least work."""
    z, y, x = matrices

    def along_z(values: np.ndarray) -> np.ndarray:
        *leading, depth, rows, columns = values.shape
        return (z @ values.reshape(*leading, depth, rows * columns)).reshape(*leading, len(z), rows, columns)

    return along_z(y @ (volume @ x.T)) if len(x) < x.shape[1] else y @ along_z(volume) @ x.T


def regridded(grid: VoxelGrid, step_mm: float | np.ndarray, margin_mm: float = 0.0) -> VoxelGrid:
    """Voxels of `step_mm` with the same axes and centre, which cover `grid` and a margin."""
    ratio = step_mm / grid.spacing_mm
    counts = np.ceil((grid.shape + 2 * margin_mm / grid.spacing_mm) / ratio - 1e-3).astype(int)
    start = (np.array(grid.shape) - 1 - (counts - 1) * ratio) / 2
    return VoxelGrid(tuple(map(int, counts)), grid.to_world @ affine(np.diag(ratio[::-1]), start[::-1]))


def averaging(source: VoxelGrid, target: VoxelGrid, sigma_mm: float | np.ndarray) -> list[np.ndarray]:
    """Gaussian means between grids with the same axes. The blur of the source's own voxels counts towards sigma."""
    matrices = []
    sigmas = np.sqrt(np.maximum((sigma_mm / source.spacing_mm) ** 2 - 1 / 12, 0.16))
    for places, size, sigma in zip(_places(source, target), source.shape, sigmas, strict=True):
        distances = (places.clip(0, size - 1)[:, None] - np.arange(size)) / sigma
        weights = np.exp(-(distances**2) / 2) * (abs(distances) < 4)
        matrices.append((weights / weights.sum(1, keepdims=True)).astype(np.float32))
    return matrices


def interpolating(source: VoxelGrid, target: VoxelGrid) -> list[np.ndarray]:
    """Linear interpolation between grids with the same axes. Beyond the source its edge goes on."""
    return [linear_weights(places, size) for places, size in zip(_places(source, target), source.shape, strict=True)]


def linear_weights(places: np.ndarray, size: int) -> np.ndarray:
    """[place, voxel]: interpolates an axis of `size` voxels at the indices `places`. Its ends go on outwards."""
    return (1 - abs(places.clip(0, size - 1)[:, None] - np.arange(size))).clip(min=0).astype(np.float32)


def area_weights(places: np.ndarray, width: float, size: int) -> np.ndarray:
    """[place, voxel]: how much of each of `size` voxels is covered by a cell of `width` voxels at each of `places`."""
    edges, voxels = places[:, None] + np.array([-width, width]) / 2, np.arange(size)
    return (np.minimum(edges[:, 1:], voxels + 0.5) - np.maximum(edges[:, :1], voxels - 0.5)).clip(0).astype(np.float32)


def _places(source: VoxelGrid, target: VoxelGrid) -> list[np.ndarray]:
    """Along each axis, the indices in `source` of the voxels of `target`."""
    first, second = source.indices(target.positions(np.array([np.zeros(3), np.ones(3)])))
    return [
        start + step * np.arange(size) for start, step, size in zip(first, second - first, target.shape, strict=True)
    ]
