"""A phantom has no fat or muscle to judge shading by, but each of its plastics is uniform."""

import numpy as np
import torch
from torch import Tensor

_SOLID, _FAT, _BONE = 0.75, (0.84, 0.93), 1.25
_MOST_FAT, _MOST_BONE, _LEAST_EVEN = 0.15, 0.02, 0.6
_EVEN_STEP = 0.012
"""Neighbouring pixels that differ by less are of one material."""
_CORE = 0.6
"""Cupping is measured where its parabola is higher, away from the housing and the roll-off at the surface."""
_DOUBT = (0.035, 0.07)
"""A smaller median gain than the first may be another plastic. From the second on, the network is believed."""


def is_phantom(corrected: Tensor) -> bool:
    """Whether density [z, y, x] is mostly even, with next to no fat or bone."""
    solid = corrected > _SOLID
    values, steps = corrected[solid], corrected.diff()[solid[..., 1:] & solid[..., :-1]]
    fat, bone, even = (values > _FAT[0]) & (values < _FAT[1]), values > _BONE, steps.abs() < _EVEN_STEP
    return bool(
        fat.float().mean() < _MOST_FAT and bone.float().mean() < _MOST_BONE and even.float().mean() > _LEAST_EVEN
    )


def phantom_fields(density: Tensor, fields: Tensor) -> Tensor:
    """Removes the cupping that can be measured, and takes the network's `fields` only if they ask for much more."""
    solid = density * fields[0].exp() > _SOLID
    measured = torch.stack([_uncupping(density, solid).expand_as(density), torch.zeros_like(density)])
    further = float((fields[0] - measured[0])[solid].abs().median())
    return torch.lerp(measured, fields, float(np.interp(further, _DOUBT, (0, 1))))


def _uncupping(density: Tensor, solid: Tensor) -> Tensor:
    """The log of a gain that is parabolic in radius and 1 at the surface, fitted to the slopes within materials.

    A slightly bright centre is left, because well calibrated scanners show one.
    """
    area = solid.float().mean(0)
    y, x = torch.meshgrid(*(torch.arange(size, dtype=area.dtype) for size in area.shape), indexing="ij")
    squared = sum(((axis - (axis * area).sum() / area.sum()) ** 2 for axis in (y, x)), torch.zeros_like(area))
    parabola = 1 - squared / (2 * (squared * area).sum() / area.sum())

    log = torch.where(solid & (parabola > _CORE), density, torch.nan).log()
    steps, slopes = (
        torch.cat([values.diff(dim=axis).flatten(1) for axis in (1, 2)], 1) for values in (log, parabola[None])
    )
    depths = torch.zeros(len(log), 1)
    for _ in range(10):
        within = (steps + depths * slopes).abs() < _EVEN_STEP
        depths = -(steps * slopes * within).nansum(1, keepdim=True) / ((slopes**2 * within).sum(1, keepdim=True) + 1e-6)
    # Inserts and holes mislead the fit in some slices, so only what three quarters of the slices show is removed.
    return depths[solid.any(2).any(1)].quantile(0.25).clamp(min=0) * parabola.clamp(min=-0.5)
