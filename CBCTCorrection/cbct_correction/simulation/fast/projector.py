"""A parallel-beam scanner on the simulator's grid: fast enough for the training loop."""

from functools import cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from cbct_correction.simulation.physics.detector import WATER_PER_MM
from cbct_correction.simulation.physics.grid import Grid

_VIEWS_PER_COLUMN = 45 / 64
"""Over half a turn."""
_SHEPP_LOGAN_POWER = 0.0152
"""The variance that the filter and the interpolation leave of white noise."""

_SparseMatrix = tuple[Tensor, Tensor, Tensor]


class Projector:
    """Projections are [batch, view, z, column], over a full turn."""

    def __init__(self, grid: Grid) -> None:
        self._size, self._pixel_mm, device = grid.x.numel(), grid.pixel_mm, grid.x.device
        self.views = round(self._size * _VIEWS_PER_COLUMN)
        """Over half a turn."""
        self.angles = ((torch.arange(2 * self.views, device=device) + 0.5) * torch.pi / self.views).view(-1, 1, 1)
        self.noise_gain = torch.pi * (_SHEPP_LOGAN_POWER / self.views) ** 0.5 / (WATER_PER_MM * grid.pixel_mm)
        """The noise in density that unit noise in the projections gives."""
        self._forward, self._back = _matrices(self._size, self.views, device)
        index = torch.arange(self._size, device=device)
        self._shepp_logan = 2 / torch.pi**2 / (1 - 4 * (index[:, None] - index) ** 2)

    def project(self, density: Tensor) -> Tensor:
        """Line integrals of attenuation."""
        half = self._multiply(self._forward, density).transpose(1, 2) * (WATER_PER_MM * self._pixel_mm)
        return torch.cat([half, half.flip(3)], 1)

    def reconstruct(self, weighted: Tensor) -> Tensor:
        """Filtered back-projection of projections that are weighted so that each pair of opposite rays sums to one."""
        filtered = (weighted[:, : self.views] + weighted[:, self.views :].flip(3)) @ self._shepp_logan
        image = self._multiply(self._back, filtered.transpose(1, 2))
        return image * (torch.pi / self.views / WATER_PER_MM / self._pixel_mm)

    def _multiply(self, matrix: _SparseMatrix, planes: Tensor) -> Tensor:
        # embedding_bag is a sparse product too, and several times faster than torch's or scipy's own.
        columns, row_starts, values = matrix
        dense = planes.flatten(0, 1).flatten(1).T.contiguous()
        product = functional.embedding_bag(columns, dense, row_starts, mode="sum", per_sample_weights=values)
        return product.T.contiguous().view(*planes.shape[:2], -1, self._size)


@cache
def _matrices(size: int, views: int, device: torch.device) -> list[_SparseMatrix]:
    y, x = np.mgrid[:size, :size].reshape(2, -1) - (size - 1) / 2
    pixels = np.flatnonzero(np.hypot(y, x) < (size - 1) / 2)
    angles = (np.arange(views)[:, None] + 0.5) * np.pi / views
    left, share = np.divmod(x[pixels] * np.cos(angles) + y[pixels] * np.sin(angles) + (size - 1) / 2, 1)
    rays = (left.astype(int) + size * np.arange(views)[:, None]).ravel()
    entries = np.r_[1 - share.ravel(), share.ravel()], (np.r_[rays, rays + 1], np.tile(pixels, 2 * views))
    forward = sparse.csr_matrix(entries, shape=(views * size, size * size), dtype=np.float32)

    def placed(part: np.ndarray) -> Tensor:
        return torch.from_numpy(part).to(device)

    return [(placed(m.indices), placed(m.indptr[:-1]), placed(m.data)) for m in (forward, forward.T.tocsr())]
