"""The two passes over a scan's own voxels. They go a block at a time, which keeps them in the cache and memory flat."""

import torch
from torch import Tensor

from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.units import to_density, to_hu
from cbct_correction.models.inference.metal import keep_metal
from cbct_correction.models.network import Network

_BLOCK_VOXELS = 1 << 18
_ROWS = 32


def shrink(hu: Tensor, grid: CoarseGrid, window_hu: tuple[float, ...]) -> Tensor:
    """The density that a network sees."""
    coarse = torch.zeros(grid.shape)
    bands, stacks = _blocks(hu)
    for rows in bands:
        planes = torch.zeros(grid.shape[0], *hu[0, rows].shape)
        for slices in stacks:
            density = to_density(hu[slices, rows].float().clamp(*window_hu))
            cells, weights = grid.averaging(0, slices)
            planes[cells].flatten(1).addmm_(weights, density.flatten(1))
        coarse += grid.shrink_in_plane(planes, rows)
    return coarse


def apply_fields(hu: Tensor, fields: Tensor, grid: CoarseGrid, network: Network) -> None:
    """Corrects `hu` in place, to whole numbers."""
    factors = network.factors(fields[None])[0]
    bands, stacks = _blocks(hu)
    for rows in bands:
        planes = grid.enlarge_in_plane(factors, rows)
        for slices in stacks:
            original = hu[slices, rows].float()
            density = network.render_factors(
                to_density(original)[None, None], grid.enlarge_along_z(planes, slices)[None]
            )
            hu[slices, rows] = keep_metal(to_hu(density[0, 0]), original).round_()


def _blocks(volume: Tensor) -> list[list[slice]]:
    """Bands of rows, and stacks of slices."""
    depth, height, width = volume.shape
    steps = ((height, _ROWS), (depth, max(1, _BLOCK_VOXELS // (_ROWS * width))))
    return [[slice(start, start + step) for start in range(0, size, step)] for size, step in steps]
