"""Shading that real scanners show and textbook physics does not: the marks of imperfect calibration."""

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics.field import Field
from cbct_correction.simulation.physics.grid import Grid, blur, log_uniform, wave


def random_gain(body: Tensor, grid: Grid, field: Field, rng: np.random.Generator) -> Tensor:
    """A smooth field near one. `body` is 1 in tissue and 0 in air."""
    edge_mm = field.diameter_mm / 2
    across = grid.radius / min(edge_mm, 180)
    log_gain = grid.smooth_noise(rng, rng.uniform(55, 140), rng.uniform(70, 250)) * rng.uniform(0, 0.05)
    log_gain += rng.normal(0, 0.09) * across.clamp(max=1.3) * torch.cos(grid.angle + rng.uniform(0, 2 * np.pi))
    log_gain += rng.normal(0, 0.09) * across.clamp(max=1.2) ** rng.uniform(1.5, 4)
    log_gain += rng.normal(0, 0.04) * (2 * grid.z / field.length_mm) ** 2
    if rng.random() < 0.55:
        log_gain += _rim(grid, edge_mm, rng)
    if rng.random() < 0.5:
        log_gain += _skin(body, grid, rng)
    if rng.random() < 0.35:
        log_gain += _crescent(grid, edge_mm, rng)
    if rng.random() < 0.3:
        to_end_mm = (field.length_mm / 2 - grid.z.abs()).clamp(min=0)
        log_gain -= rng.uniform(0, 0.35) * torch.exp(-to_end_mm / rng.uniform(3, 15))
    return log_gain.clamp_(-1.6, 0.9).exp_()


def edge_ring(grid: Grid, field: Field, rng: np.random.Generator) -> Tensor:
    """The thin bright ring on the field's edge, which shows in air too."""
    strength = rng.uniform(0, 0.15) * (rng.random() < 0.4) * (1 + 0.6 * wave(rng, grid.angle, 2)).clamp(min=0)
    return strength * _bell((field.diameter_mm / 2 - grid.radius) / rng.uniform(2.5, 8))


def _rim(grid: Grid, edge_mm: float, rng: np.random.Generator) -> Tensor:
    """Bright along one part of the field's edge and dark along another."""
    strength = rng.normal(-0.1, 0.3) + rng.uniform(0.15, 0.75) * wave(rng, grid.angle, int(rng.integers(1, 4)))
    profile = torch.exp(-(edge_mm - grid.radius).clamp(min=0) / log_uniform(rng, 8, 40))
    return strength * profile * (1 + rng.normal(0, 0.3) * grid.z / 100)


def _skin(body: Tensor, grid: Grid, rng: np.random.Generator) -> Tensor:
    """Mostly darker towards the skin, more on one side than the other."""
    behind = [body.cummax(axis).values * body.flip(axis).cummax(axis).values.flip(axis) for axis in (1, 2)]
    outside = 1 - behind[0] * behind[1]  # not the lungs or the bowel
    nearness = 2 * blur(outside, round(log_uniform(rng, 8, 40) / grid.pixel_mm)).clamp_(max=0.5)
    return rng.normal(-0.25, 0.25) * (1 + 0.5 * wave(rng, grid.angle, 2)) * nearness


def _crescent(grid: Grid, edge_mm: float, rng: np.random.Generator) -> Tensor:
    strength = rng.normal(0, 0.03) + rng.uniform(0, 0.06) * wave(rng, grid.angle, 1)
    return strength * _bell((grid.radius - rng.uniform(0, 0.8) * edge_mm) / log_uniform(rng, 5, 25))


def _bell(x: Tensor) -> Tensor:
    return torch.exp(-(x.clamp(-6, 6) ** 2))
