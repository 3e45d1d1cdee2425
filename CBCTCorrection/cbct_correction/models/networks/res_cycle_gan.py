"""The generator and discriminator of Harms et al. 2019. Patches are 5 slices deep, so both shrink in plane only."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Self

import torch
from torch import Tensor, nn

from cbct_correction.models.networks.base import CEILING, Redrawing
from cbct_correction.models.networks.convolutions import Conv, TransposedConv

HARMS_PATCH = (5, 96, 96)
HARMS_OVERLAP = (2 / 5, 78 / 96, 78 / 96)

_RESIDUAL_BLOCKS = 9
_IN_PLANE = (1, 2, 2)
_REACH = 0.8
"""The window spans this much of the tanh, which could not reach air or learn there at its very end."""


class Generator(Redrawing):
    """It learns the difference from its input, and starts by changing nothing.

    By default it has no normalisation layers, which would hide a patch's absolute level. `quick` is for learning in
    minutes: it adds batch norm, makes the difference grow with the density, and starts with filters of one slice.
    """

    multiple = (1, 4, 4)
    overlap = (0.4, 0.25, 0.25)

    def __init__(self, filters: int = 16, quick: bool = False) -> None:
        super().__init__()
        self._quick, activated = quick, _normalised if quick else _activated
        steps = list(pairwise((filters, 2 * filters, 4 * filters)))
        self.stem = activated(Conv(1, filters, 3, padding=1))
        self.down = activated(*(Conv(fine, coarse, 3, _IN_PLANE, 1) for fine, coarse in steps))
        self.blocks = nn.Sequential(*(_Residual(4 * filters, activated) for _ in range(_RESIDUAL_BLOCKS)))
        # A kernel that the stride divides draws no chequerboard.
        self.up = activated(*(TransposedConv(wide, fine, (3, 4, 4), _IN_PLANE, 1) for fine, wide in steps[::-1]))
        self.head = _zeroed(Conv(filters, 1, 3, padding=1))

    def channels_last(self) -> Self:
        return self.to(memory_format=torch.channels_last_3d)

    def draw(self, density: Tensor) -> Tensor:
        if len(density) == 1 and density.is_cpu:  # torch convolves one small volume more slowly than two
            return self.draw(torch.cat([density, density]))[:1]
        x = self.up(self.blocks(self.down(self.stem(density - 1))))
        with torch.autocast(x.device.type, enabled=False):  # 16 bits would round the result by an HU or more
            scaled = (_REACH * (2 * density / CEILING - 1)).clamp(-0.99, 0.99)
            inverse = ((1 + scaled) / (1 - scaled)).log_() / 2  # torch's atanh is ten times slower
            change = self.head(x.float()) * ((density + 0.25) / 16 if self._quick else 1)
            return (torch.tanh(inverse + change) / _REACH + 1) * (CEILING / 2)


class Discriminator(nn.Module):
    """Maps density to how real each region of 8x8 pixels looks, from 0 to 1."""

    def __init__(self, filters: int = 16) -> None:
        super().__init__()
        widths = (1, filters, 2 * filters, 4 * filters)
        self.down = _activated(*(Conv(fine, coarse, (3, 4, 4), _IN_PLANE, 1) for fine, coarse in pairwise(widths)))
        self.head = Conv(widths[-1], 1, 3, padding=1)

    def forward(self, density: Tensor) -> Tensor:
        return self.head(self.down(density - 1)).float().sigmoid()


class _Residual(nn.Module):
    def __init__(self, width: int, activated: Callable[..., nn.Sequential]) -> None:
        super().__init__()
        self.first = activated(Conv(width, width, 3, padding=1))
        self.second = _zeroed(Conv(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


def _activated(*layers: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    for layer in layers:
        with torch.no_grad():  # With torch's own scale, the signal would fade through unnormalised layers.
            layer.weight.mul_(6**0.5)
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.2, inplace=True))))


def _normalised(*layers: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    for layer in layers:
        with torch.no_grad():
            layer.weight.mul_(3**0.5)[:, :, ::2] = 0
    parts = ((layer, nn.BatchNorm3d(layer.out_channels), nn.ReLU(inplace=True)) for layer in layers)
    return nn.Sequential(*chain.from_iterable(parts))


def _zeroed(layer: nn.Conv3d) -> nn.Conv3d:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
