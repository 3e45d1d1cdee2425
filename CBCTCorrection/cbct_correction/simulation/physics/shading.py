"""The shading of one random cone-beam scan.

Only the *error* of the projections is reconstructed. It is smooth, so few views suffice and the anatomy keeps
all its detail.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics import calibration, projector
from cbct_correction.simulation.physics.detector import Beam, measure
from cbct_correction.simulation.physics.field import Field
from cbct_correction.simulation.physics.grid import Grid, log_uniform, wave

_DENSEST = 4.0
"""Metal counts as this dense in projections: its streaks are not shading, and would swamp so few views."""


@dataclass(frozen=True)
class Shading:
    gain: Tensor
    offset: Tensor

    def apply(self, density: Tensor) -> Tensor:
        return self.gain * density + self.offset

    def scaled(self, severity: float) -> "Shading":
        return Shading((1 + (self.gain - 1) * severity).clamp_(min=0.1), self.offset * severity)


def random_shading(density: Tensor, grid: Grid, field: Field, rng: np.random.Generator) -> Shading:
    """Shading for `density`, which lies on the projector's grid."""
    error = reconstruction_error(density, field, Beam.random(rng), rng, arc_error=rng.normal(0, 0.12), motion=True)
    gain = calibration.random_gain((density > 0.5).float(), grid, field, rng)
    offset = gain * error + calibration.edge_ring(grid, field, rng)
    if rng.random() < 0.3:  # the same shading, added to the image instead of scaling it
        gain, offset = gain.sqrt(), offset + (gain - gain.sqrt()) * rng.uniform(0.3, 1)

    # Scanners are calibrated on a phantom: that sets the level of tissue and air, more or less well.
    tissue = ((density - 1).abs() < 0.15) * field.mask(grid)
    level = float(((gain * density + offset) * tissue).sum() + 1) / float((density * tissue).sum() + 1)
    wanted = rng.normal(1, 0.04) if rng.random() < 0.4 else float(np.clip(rng.normal(0.88, 0.17), 0.5, 1.4))
    air = rng.uniform(0, 0.25) * wanted if rng.random() < 0.2 else rng.normal(-0.01, 0.03)
    scale = (wanted - air) / max(level, 0.2)
    return Shading(gain * scale, offset * scale + air)


def reconstruction_error(
    density: Tensor, field: Field, beam: Beam, rng: np.random.Generator, arc_error: float = 0.0, motion: bool = False
) -> Tensor:
    """What a scanner with this beam and field adds to `density`."""
    columns, angles = projector.COLUMNS_MM, projector.ANGLES
    true = projector.project(density.clamp(max=_DENSEST))
    measured = field.extend(measure(true, columns, angles, field.lit(columns), beam, rng), columns)
    if motion and rng.random() < 0.5:
        shift_px = log_uniform(rng, 0.04, 0.6) * wave(rng, angles, 12)
        measured[..., 1:-1] += shift_px * (true[..., 2:] - true[..., :-2]) / 2
    gantry = angles + rng.uniform(0, 2 * torch.pi)
    used, ideal = field.ray_weights(gantry, columns, arc_error), field.ray_weights(gantry, columns)
    return projector.reconstruct(used * measured - ideal * true)
