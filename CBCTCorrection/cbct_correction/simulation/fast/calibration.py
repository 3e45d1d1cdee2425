"""Shading that real scanners show and textbook physics does not: the marks of imperfect calibration."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.fast import tissues
from cbct_correction.simulation.fast.draws import Draws, bell
from cbct_correction.simulation.fast.field import Field


class Shading(NamedTuple):
    gain: Tensor
    offset: Tensor

    def apply(self, density: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.gain, density)


def miscalibrated(density: Tensor, error: Tensor, field: Field, severity: Tensor, draws: Draws) -> Shading:
    """All that a scanner does to `density`, given the `error` of its reconstruction."""
    grid = draws.grid
    gain = (severity * _log_gain(density, field, draws)).clamp_(-1.6, 0.9).exp_()
    ring = draws.chance(0.4) * draws.uniform(0, 0.15) * (1 + 0.6 * draws.wave(grid.angle, 2)).clamp(min=0)
    offset = gain * error + severity * ring * bell(field.depth_mm(grid) / draws.uniform(2.5, 8))
    # Some of the same shading is added to the image instead of scaling it.
    added = draws.chance(0.3) * (gain - gain.sqrt())
    shading = Shading(gain - added, offset + added * draws.uniform(0.3, 1))

    glare = draws.chance(0.5) * severity * draws.uniform(0, 0.22)
    veil = draws.blur(shading.apply(density).clamp_(max=3), draws.log_uniform(4, 32))
    shading = Shading(shading.gain * (1 - glare), torch.lerp(shading.offset, veil, glare))

    # Scanners are calibrated on a phantom: that sets the level of tissue and air, more or less well.
    drift = draws.either(0.45, draws.normal(0, 0.04), draws.normal(-0.14, 0.19).clamp_(-0.52, 0.4))
    wanted = 1 + severity.clamp(max=1) * drift
    haze = draws.either(0.7, draws.uniform(0, 0.3), draws.uniform(-0.3, 0))  # too little contrast, or too much
    air = severity * draws.either(0.4, haze * wanted, draws.normal(-0.01, 0.03))
    scale = (wanted - air) / level_of(shading.apply(density), density, field.mask(grid)).clamp(min=0.2)
    return Shading(shading.gain * scale, shading.offset * scale + air)


def mildly_shaded(density: Tensor, is_shaded: Tensor, is_human: Tensor, draws: Draws) -> Shading:
    """What a good modern scanner leaves: noise, slight cupping, a dark or bright patch, a wrong level or an offset.

    A phantom's plastic is unknown, so nothing could tell its level: it keeps the right one at its surface.
    """
    outward = tissues.outwardness(density, draws.grid)
    is_cupped = torch.maximum(draws.chance(0.55), 1 - is_human)
    cupping = is_cupped * draws.log_uniform(0.02, 0.15) * draws.either(0.88, 1.0, 1 - 1.6 * is_human)
    gain = 1 - cupping * (1 - outward * (1 + is_human * draws.chance(0.4) * draws.uniform(-0.4, 0.3)))

    fault = draws.uniform() * (1 + 2 * is_cupped)  # A slab that is not cupped has another fault for certain.
    has_patch, has_offset, has_level = fault < 0.4, (fault > 0.37) & (fault < 0.8), (fault > 0.77) & (fault < 1.2)
    gain = gain * (1 + is_human * has_level * draws.log_uniform(0.025, 0.12) * draws.either(0.7, -1.0, 1.0))
    gain = gain * (1 + has_patch * draws.uniform(0.05, 0.25) * draws.either(0.7, -1.0, 0.7) * _patch(density, draws))
    offset = is_human * has_offset * draws.uniform(0.025, 0.065) * draws.either(0.7, -1.0, 1.0)
    grain = draws.noise(*draws.grid.shape) * (draws.chance(0.5) * draws.uniform(0, 0.024) / draws.grid.pixel_mm)
    return Shading(1 + is_shaded * (gain - 1), is_shaded * offset + grain)


def level_of(scan: Tensor, density: Tensor, in_view: Tensor) -> Tensor:
    """The scan's soft tissue over its true density."""
    tissue = ((density - 1).abs() < 0.15) * in_view
    return (tissues.mean_over(scan, tissue) + 1e-3) / (tissues.mean_over(density, tissue) + 1e-3)


def _log_gain(density: Tensor, field: Field, draws: Draws) -> Tensor:
    grid, along = draws.grid, field.along(draws.grid)
    across = grid.radius / field.radius_mm.clamp(max=180)
    log_gain = draws.smooth(65, 100) * draws.uniform(0, 0.035) + draws.smooth(130, 220) * draws.uniform(0, 0.045)
    log_gain += draws.normal(0, 0.09) * across.clamp(max=1.3) * torch.cos(grid.angle + draws.uniform(0, 2 * torch.pi))
    log_gain += draws.normal(0, 0.09) * across.clamp(max=1.2) ** draws.uniform(1.5, 4)
    log_gain += draws.normal(0, 0.04) * along**2
    log_gain += draws.chance(0.55) * _rim(field, draws)
    log_gain += draws.chance(0.5) * _skin(density, draws)
    log_gain += draws.chance(0.35) * draws.uniform(0, 0.06) * draws.smooth(36, 80)
    log_gain += draws.chance(0.35) * _beside_lung(density, draws)
    log_gain += draws.chance(0.35) * _crescent(field, draws)
    log_gain += draws.chance(0.15) * _arc(field, draws)
    log_gain += draws.chance(0.12) * draws.normal(-0.05, 0.14) * _patch(density, draws)
    to_end_mm = (1 - along.abs()) * field.half_length_mm
    return log_gain - draws.chance(0.3) * draws.uniform(0, 0.35) * torch.exp(-to_end_mm / draws.uniform(3, 15))


def _rim(field: Field, draws: Draws) -> Tensor:
    """Bright along one part of the field's edge and dark along another."""
    grid = draws.grid
    waves = [draws.wave(grid.angle, harmonics) for harmonics in (1, 2, 3)]
    wave = draws.either(0.5, waves[2], draws.either(0.5, waves[1], waves[0]))
    profile = torch.exp(-(field.radius_mm - grid.radius).clamp(min=0) / draws.log_uniform(8, 40))
    strength = draws.normal(-0.1, 0.3) + draws.uniform(0.15, 0.75) * wave
    return strength * profile * (1 + draws.normal(0, 0.3) * field.along(grid))


def _skin(density: Tensor, draws: Draws) -> Tensor:
    """Mostly darker towards the skin, more on one side than the other."""
    nearness = 2 * draws.blur(1 - tissues.body(density), draws.log_uniform(8, 40)).clamp_(max=0.5)
    return draws.normal(-0.25, 0.25) * (1 + 0.5 * draws.wave(draws.grid.angle, 2)) * nearness


def _beside_lung(density: Tensor, draws: Draws) -> Tensor:
    """Tissue that lung or gas surrounds gets less scatter than a scanner's correction assumes, or more."""
    hollow = tissues.body(density) * (1 - density).clamp(min=0)
    return draws.normal(0.2, 0.35) * draws.blur(hollow, draws.uniform(20, 60))


def _crescent(field: Field, draws: Draws) -> Tensor:
    grid = draws.grid
    strength = draws.normal(0, 0.03) + draws.uniform(0, 0.06) * draws.wave(grid.angle, 1)
    return strength * bell((grid.radius - draws.uniform(0, 0.8) * field.radius_mm) / draws.log_uniform(5, 25))


def _arc(field: Field, draws: Draws) -> Tensor:
    """A thin part of a circle, as the detector's lag draws."""
    grid = draws.grid
    from_arc_mm = grid.radius - field.radius_mm * draws.uniform(0.5, 1) - draws.normal(0, 3) * grid.z
    strength = draws.normal(0.04, 0.08) * draws.wave(grid.angle, 2).clamp(0, 2)
    return strength * bell(from_arc_mm / draws.uniform(1.5, 5))


def _patch(density: Tensor, draws: Draws) -> Tensor:
    """A smooth hill of height 1, somewhere in the body."""
    grid, (place,) = draws.grid, draws.places(density > 0.8, 1)
    squared_mm = (
        (grid.y - place.y) ** 2 + (grid.x - place.x) ** 2 + draws.uniform() * (grid.z - draws.normal(0, 20)) ** 2
    )
    return bell(squared_mm.sqrt_() / draws.log_uniform(35, 110))
