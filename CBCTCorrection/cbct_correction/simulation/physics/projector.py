"""A coarse parallel-beam scanner: fast enough to run inside the training loop, fine enough for shading."""

from functools import cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from cbct_correction.simulation.physics.grid import centred_axis

SIZE = 128
PIXEL_MM = 4.0
VIEWS = 72
"""Over half a turn."""
WATER_PER_MM = 0.02

COLUMNS_MM = centred_axis(SIZE, PIXEL_MM)
ANGLES = ((torch.arange(2 * VIEWS) + 0.5) * torch.pi / VIEWS).view(-1, 1, 1)


def project(density: Tensor) -> Tensor:
    """Line integrals [view, z, column] over a full turn, from density [z, SIZE, SIZE]."""
    half = _multiply(_matrices()[0], density.flatten(1).T).view(VIEWS, SIZE, -1).transpose(1, 2)
    return torch.cat([half, half.flip(2)]) * (WATER_PER_MM * PIXEL_MM)


def reconstruct(weighted: Tensor) -> Tensor:
    """Filtered back-projection of a full turn, weighted so that each pair of opposite rays sums to one."""
    filtered = _ramp_filter() @ (weighted[:VIEWS] + weighted[VIEWS:].flip(2)).transpose(1, 2)
    image = _multiply(_matrices()[1], filtered.flatten(0, 1)).T.reshape(-1, SIZE, SIZE)
    return image * (torch.pi / VIEWS / WATER_PER_MM / PIXEL_MM)


def _multiply(matrix: tuple[Tensor, Tensor, Tensor], dense: Tensor) -> Tensor:
    # embedding_bag is a sparse product too, and several times faster than torch's or scipy's own.
    columns, row_starts, values = matrix
    return functional.embedding_bag(columns, dense.contiguous(), row_starts, mode="sum", per_sample_weights=values)


@cache
def _matrices() -> list[tuple[Tensor, Tensor, Tensor]]:
    y, x = np.mgrid[:SIZE, :SIZE].reshape(2, -1) - (SIZE - 1) / 2
    pixels = np.flatnonzero(np.hypot(y, x) < (SIZE - 1) / 2)
    angles = ANGLES[:VIEWS, 0].numpy()
    position = x[pixels] * np.cos(angles) + y[pixels] * np.sin(angles) + (SIZE - 1) / 2
    left, share = np.divmod(position, 1)
    rays = (left.astype(int) + SIZE * np.arange(VIEWS)[:, None]).ravel()
    forward = sparse.csr_matrix(
        (np.r_[1 - share.ravel(), share.ravel()], (np.r_[rays, rays + 1], np.tile(pixels, 2 * VIEWS))),
        shape=(VIEWS * SIZE, SIZE * SIZE),
        dtype=np.float32,
    )
    return [
        (torch.from_numpy(m.indices), torch.from_numpy(m.indptr[:-1]), torch.from_numpy(m.data))
        for m in (forward, forward.T.tocsr())
    ]


@cache
def _ramp_filter() -> Tensor:
    """The Shepp-Logan filter as a matrix."""
    index = torch.arange(SIZE)
    return 2 / torch.pi**2 / (1 - 4 * (index[:, None] - index) ** 2)
