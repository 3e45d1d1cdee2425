"""The field of view: what it hides from the scanner, and how the scanner makes up for that."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.physics.grid import Grid

SOURCE_TO_AXIS_MM = 1000.0
_HALF_FAN_OVERLAP_MM = 44.0
_WIDEST_FULL_FAN_MM = 300.0
_HALF_FAN_ANGLE = 0.27
"""In radians, to the edge of the projector's detector."""


@dataclass(frozen=True)
class Field:
    """Each entry is [batch, 1, 1, 1]. A field over 300 mm across is scanned with a half fan."""

    radius_mm: Tensor
    half_length_mm: Tensor
    slab_mm: Tensor
    """Where along the field the slab's middle lies."""
    narrows: Tensor
    """Whether the field narrows towards its ends, as the cone does."""
    short_scan: Tensor
    extension_mm: Tensor
    """How far the scanner extrapolates a cut projection. Too short gives a bright rim, too long a dark one."""

    @classmethod
    def random(cls, draws: Draws, diameter_mm: float | None = None) -> "Field":
        radius_mm = draws.either(0.45, draws.uniform(95, 145), draws.uniform(155, 250))
        if diameter_mm:
            radius_mm.fill_(diameter_mm / 2)
        slab_half_mm = draws.grid.z.numel() * draws.grid.slice_mm / 2
        half_length_mm = draws.uniform(70, 135).clamp_(min=slab_half_mm)
        return cls(
            radius_mm,
            half_length_mm,
            slab_mm=draws.uniform(-1.1, 1.1).clamp_(-1, 1) * (half_length_mm - slab_half_mm),
            narrows=draws.uniform() < 0.5,
            short_scan=(2 * radius_mm <= _WIDEST_FULL_FAN_MM) & (draws.uniform() < 0.7),
            extension_mm=draws.log_uniform(12, 260),
        )

    def as_cylinder(self) -> "Field":
        return replace(self, narrows=torch.zeros_like(self.narrows))

    @property
    def half_fan(self) -> Tensor:
        return 2 * self.radius_mm > _WIDEST_FULL_FAN_MM

    def along(self, grid: Grid) -> Tensor:
        """Each slice's place, from -1 at one end of the field to 1 at the other."""
        return (grid.z + self.slab_mm) / self.half_length_mm

    def depth_mm(self, grid: Grid) -> Tensor:
        """How far inside the field's edge each voxel lies."""
        cone_mm = torch.minimum(self.radius_mm, (1 - self.along(grid).abs()) * SOURCE_TO_AXIS_MM)
        return torch.where(self.narrows, cone_mm, self.radius_mm) - grid.radius

    def mask(self, grid: Grid) -> Tensor:
        return grid.inside(self.depth_mm(grid))

    def lit(self, columns_mm: Tensor) -> Tensor:
        near_edge_mm = torch.where(self.half_fan, _HALF_FAN_OVERLAP_MM, self.radius_mm)
        return (columns_mm >= -near_edge_mm) & (columns_mm <= self.radius_mm)

    def extend(self, integrals: Tensor, grid: Grid) -> Tensor:
        """Replaces what the detector missed by its edge value, fading to zero."""
        size, reach = grid.x.numel(), (self.radius_mm / grid.pixel_mm).round().long()
        column = torch.arange(size, device=reach.device)
        nearest = column.clamp(size // 2 - reach, size // 2 + reach - 1)
        beyond = ((column - nearest).abs() * grid.pixel_mm / self.extension_mm).clamp(max=1)
        return integrals.gather(3, nearest.expand_as(integrals)) * torch.cos(beyond * torch.pi / 2)

    def ray_weights(self, gantry: Tensor, columns_mm: Tensor, arc_error: Tensor | float = 0.0) -> Tensor:
        """Shares each line between its two opposite rays. `arc_error` weights for an arc that was not scanned."""
        fan = torch.asin(columns_mm / SOURCE_TO_AXIS_MM)
        turned, assumed = (gantry - fan) % (2 * torch.pi), fan * (1 + arc_error)
        rise = turned / (2 * (_HALF_FAN_ANGLE - assumed).clamp(min=0.01))
        fall = (torch.pi + 2 * _HALF_FAN_ANGLE - turned) / (2 * (_HALF_FAN_ANGLE + assumed).clamp(min=0.01))
        full_turn = torch.where(self.half_fan, _smooth_step(0.5 + columns_mm / (2 * _HALF_FAN_OVERLAP_MM)), 0.5)
        return torch.where(self.short_scan, _smooth_step(rise) * _smooth_step(fall), full_turn)  # Parker's weights


def _smooth_step(x: Tensor) -> Tensor:
    return torch.sin(x.clamp(0, 1) * torch.pi / 2) ** 2
