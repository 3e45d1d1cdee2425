"""What is what in slabs of true density."""

import torch
from torch import Tensor

from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.physics.grid import Grid


def soft_tissue(density: Tensor) -> Tensor:
    return ((density - 1).abs() < 0.22).float()


def organs(density: Tensor) -> Tensor:
    """Soft tissue other than fat."""
    return ((density - 0.97) * 16).clamp_(0, 1) * soft_tissue(density)


def lungs(density: Tensor, draws: Draws) -> Tensor:
    spongy = draws.blur(((density - 0.28).abs() < 0.24).float(), 6) > 0.45
    far_from_air = draws.blur((density > 0.04).float(), 8) > 0.85
    return ((0.75 - density) * 4).clamp_(0, 1) * (density * 12).clamp_(max=1) * spongy * far_from_air


def body(density: Tensor) -> Tensor:
    """1 where there is tissue on all four sides: the body with its lungs and bowel."""
    solid = (density > 0.5).float()
    enclosed = torch.ones_like(solid)
    for axis in (2, 3):
        before = solid.cumsum(axis)
        enclosed *= (before > 0) & (before - solid < before.narrow(axis, -1, 1))
    return enclosed


def outwardness(density: Tensor, grid: Grid) -> Tensor:
    """The squared distance from the body's axis, over that of its skin."""
    inside = body(density)
    y, x = (axis - mean_over(axis, inside) for axis in (grid.y, grid.x))
    squared_mm = y**2 + x**2
    return (squared_mm / (2 * mean_over(squared_mm, inside) + 1)).clamp_(max=2.5)


def mean_over(values: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean in each slab, which is 0 where there is no weight."""
    return (values * weights).sum((1, 2, 3), keepdim=True) / (weights.sum((1, 2, 3), keepdim=True) + 1e-3)
