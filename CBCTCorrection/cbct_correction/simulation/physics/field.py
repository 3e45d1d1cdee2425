"""The field of view: what it hides from the scanner, and how the scanner makes up for that."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import Grid, log_uniform

_SOURCE_TO_AXIS_MM = 1000.0
_HALF_FAN_OVERLAP_MM = 44.0


@dataclass(frozen=True)
class Field:
    diameter_mm: float
    length_mm: float = 160.0
    cone: bool = False
    """Whether the field narrows towards its ends."""
    half_fan: bool = False
    short_scan: bool = False
    extension_mm: float = 60.0
    """How far the scanner extrapolates a cut projection. Too short gives a bright rim, too long a dark one."""

    @classmethod
    def random(cls, rng: np.random.Generator, diameter_mm: float) -> "Field":
        half_fan = diameter_mm > 300
        return cls(
            diameter_mm,
            length_mm=rng.uniform(140, 270),
            cone=rng.random() < 0.5,
            half_fan=half_fan,
            short_scan=not half_fan and rng.random() < 0.7,
            extension_mm=log_uniform(rng, 12, 260),
        )

    def mask(self, grid: Grid) -> Tensor:
        radius = torch.full_like(grid.z, self.diameter_mm / 2)
        if self.cone:
            radius = torch.minimum(radius, (1 - grid.z.abs() / (self.length_mm / 2)) * _SOURCE_TO_AXIS_MM)
        return grid.inside(radius - grid.radius) * (grid.z.abs() <= self.length_mm / 2)

    def lit(self, columns_mm: Tensor) -> Tensor:
        near_edge = _HALF_FAN_OVERLAP_MM if self.half_fan else self.diameter_mm / 2
        return (columns_mm >= -near_edge) & (columns_mm <= self.diameter_mm / 2)

    def extend(self, integrals: Tensor, columns_mm: Tensor) -> Tensor:
        """Replaces what the detector missed by its edge value, fading to zero."""
        seen = torch.nonzero(columns_mm.abs() <= self.diameter_mm / 2 + 2).flatten()
        nearest = torch.arange(len(columns_mm)).clamp(int(seen[0]), int(seen[-1]))
        beyond = ((columns_mm - columns_mm[nearest]).abs() / self.extension_mm).clamp(max=1)
        return integrals[..., nearest] * torch.cos(beyond * torch.pi / 2)

    def ray_weights(self, angles: Tensor, columns_mm: Tensor, arc_error: float = 0.0) -> Tensor:
        """Shares each line between its two opposite rays. `arc_error` weights for an arc that was not scanned."""
        if self.half_fan:
            return _smooth_step(0.5 + columns_mm / (2 * _HALF_FAN_OVERLAP_MM))
        if not self.short_scan:
            return torch.tensor(0.5)
        fan = torch.asin(columns_mm / _SOURCE_TO_AXIS_MM)
        half_fan_angle = float(fan.max()) + 0.01
        gantry = (angles - fan) % (2 * torch.pi)
        assumed = fan * (1 + arc_error)
        rise = gantry / (2 * (half_fan_angle - assumed).clamp(min=0.01))
        fall = (torch.pi + 2 * half_fan_angle - gantry) / (2 * (half_fan_angle + assumed).clamp(min=0.01))
        return _smooth_step(rise) * _smooth_step(fall)  # Parker's weights


def _smooth_step(x: Tensor) -> Tensor:
    return torch.sin(x.clamp(0, 1) * torch.pi / 2) ** 2
