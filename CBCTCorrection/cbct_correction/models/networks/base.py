"""What the correction workflow asks of a network, and how one that redraws the image provides it."""

from typing import Self

import torch
from torch import Tensor, nn

from cbct_correction.image.units import AIR_HU, to_density

WINDOW_HU = (AIR_HU, 2000)
"""The range that our networks see, and that a redrawing one draws."""
CEILING = to_density(WINDOW_HU[1])

_AIR, _BRIGHTEST_AIR = 0.2, 0.4
"""Air up to the first density never comes out above the second."""
_SHARE_FLOOR = 0.1


class Network(nn.Module):
    """Maps density [batch, 1, z, y, x] on its own grid to fields, which `render` applies at any resolution."""

    multiple: tuple[int, ...]
    """Of which a patch's size must be one, as (z, y, x)."""
    overlap: tuple[float, ...] = (0.75, 0.75, 0.75)
    """The share by which patches overlap unless the user chooses."""

    @classmethod
    def render(cls, density: Tensor, fields: Tensor) -> Tensor:
        return cls.render_factors(density, cls.factors(fields))

    @staticmethod
    def factors(fields: Tensor) -> Tensor:
        """The part of rendering that needs no scan, and so can be done before the fields are enlarged."""
        return fields

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def weakened(fields: Tensor, strength: float) -> Tensor:
        """The fields of a share of the correction, for [channel, z, y, x]."""
        return fields * strength

    def channels_last(self) -> Self:
        """Switches to the memory layout in which convolutions run fastest."""
        return self.to(memory_format=torch.channels_last)


class Redrawing(Network):
    """Draws a new image. Its fields are the change that it made, and the image that it saw."""

    def draw(self, density: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, density: Tensor) -> Tensor:
        return torch.cat([self.draw(density) - density, density], 1)

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        """On the network's own grid this is the drawing, except that air stays air and padding stays zero.

        Finer voxels share the change by their density, which keeps the scan's detail and puts no halo round the skin.
        """
        change, seen = factors.split(1, 1)
        drawn = torch.addcmul(density, change, (density.clamp(max=CEILING) + _SHARE_FLOOR) / (seen + _SHARE_FLOOR))
        highest = (4 * density).clamp_(max=_BRIGHTEST_AIR) + 8 * (density - _AIR).clamp_(min=0)
        return torch.minimum(drawn, highest).clamp_(min=0)

    @staticmethod
    def weakened(fields: Tensor, strength: float) -> Tensor:
        return torch.stack([fields[0] * strength, fields[1]])
