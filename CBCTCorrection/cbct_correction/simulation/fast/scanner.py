"""A random scanner for each slab, from a good one to a very poor one."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.fast import tissues
from cbct_correction.simulation.fast.acquisition import acquire, random_beam
from cbct_correction.simulation.fast.calibration import level_of, miscalibrated
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.field import Field
from cbct_correction.simulation.fast.patients import Patients

SPAN_MM = 512
"""The width of the simulator's grid."""
_MODERATE = 0.28
_PHANTOM_DOUBT = 0.1
"""A phantom's plastic is unknown, so a level at its surface that is wrong by less counts as right."""


class Scans(NamedTuple):
    """All are 0 outside the field of view."""

    scan: Tensor
    truth: Tensor
    gain: Tensor
    """How a small change of the patient would show in the scan."""
    in_view: Tensor


def scan(patients: Patients, unshaded: float, draws: Draws) -> Scans:
    """The `unshaded` share of the scanners leave only streaks and noise."""
    field = Field.random(draws)
    severity = draws.either(_MODERATE, draws.uniform(0.1, 0.5), draws.uniform(0.55, 1.2)) * draws.chance(1 - unshaded)
    truth, error = acquire(patients, random_beam(draws), field, severity, draws)
    shading = miscalibrated(truth, error, field, severity, draws)
    image = torch.maximum(shading.apply(truth), (2 * truth - 5.5).clamp_(0, 3))  # metal never turns dark

    in_view = field.mask(draws.grid)
    level = level_of(image, truth, in_view * tissues.outwardness(truth, draws.grid) ** 3)
    truth = truth * torch.where((patients.is_human == 0) & ((level - 1).abs() < _PHANTOM_DOUBT), level, 1.0)
    outlined = (3 * draws.blur(tissues.body(truth), 5)).round_().clamp_(max=1)
    in_view = in_view * draws.either(0.1, outlined, 1.0)  # some exports blank all that lies outside the body
    return Scans(image * in_view, truth * in_view, shading.gain * in_view, in_view)
