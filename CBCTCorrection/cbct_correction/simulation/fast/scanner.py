"""A random scanner for each slab, from a perfect one to a very poor one."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.fast import tissues
from cbct_correction.simulation.fast.acquisition import acquire, random_beam
from cbct_correction.simulation.fast.calibration import Shading, level_of, mildly_shaded, miscalibrated
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.field import Field
from cbct_correction.simulation.fast.patients import Patients

SPAN_MM = 512
"""The width of the simulator's grid."""
_PHANTOM_DOUBT = 0.06
"""A phantom's plastic is unknown, so a level at its surface that is wrong by less counts as right."""


class Mix(NamedTuple):
    """The shares of the kinds of scanner. The rest have strong shading, and streaks."""

    perfect: float
    mild: float
    """Smooth, slight shading and no streaks."""
    unshaded: float
    """Streaks and noise alone."""
    moderate: float


class Scans(NamedTuple):
    """All are 0 outside the field of view."""

    scan: Tensor
    truth: Tensor
    gain: Tensor
    """How a small change of the patient would show in the scan."""
    in_view: Tensor


def scan(patients: Patients, mix: Mix, draws: Draws) -> Scans:
    grid, field, kind = draws.grid, Field.random(draws), draws.uniform()
    is_perfect, is_simple, is_unshaded, is_moderate = (kind < sum(mix[:count]) for count in (1, 2, 3, 4))
    severity = torch.where(is_moderate, draws.uniform(0.1, 0.5), draws.uniform(0.55, 1.2)) * ~is_unshaded
    truth, error = acquire(patients, random_beam(draws), field, severity, draws)
    strong = miscalibrated(truth, error, field, severity, draws)
    mild = mildly_shaded(truth, patients.is_human, draws)
    shading = Shading(
        torch.where(is_simple, torch.where(is_perfect, 1.0, mild.gain), strong.gain),
        torch.where(is_simple, ~is_perfect * mild.offset, strong.offset),
    )
    grain = draws.noise(*grid.shape) * (draws.chance(0.6) * draws.uniform(0, 0.02) * ~is_perfect / grid.pixel_mm)
    image = torch.maximum(shading.apply(truth) + grain, (2 * truth - 5.5).clamp_(0, 3))  # metal never turns dark

    in_view = field.mask(grid)
    level = level_of(image, truth, in_view * tissues.outwardness(truth, grid) ** 3)
    truth = truth * torch.where(
        (patients.is_human == 0) & ~is_simple & ((level - 1).abs() < _PHANTOM_DOUBT), level, 1.0
    )
    in_view = torch.where(is_simple & (draws.uniform() < 0.5), 1.0, in_view)  # as wide as a CT's
    outlined = (3 * draws.blur(tissues.body(truth), 5)).round_().clamp_(max=1)
    in_view = in_view * draws.either(0.1, outlined, 1.0)  # some exports blank all that lies outside the body
    return Scans(image * in_view, truth * in_view, shading.gain * in_view, in_view)
