"""What patients bring to the treatment room and diagnostic CTs lack. Each takes and returns density."""

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import Grid, Point, blur, log_uniform


def add_couch(density: Tensor, grid: Grid, rng: np.random.Generator) -> Tensor:
    """A carbon-fibre sandwich under the patient, sometimes with rails."""
    rows = grid.y.flatten()[(density > 0.5).any(2).any(0)]
    if not len(rows):
        return density
    top, thickness, half_width = float(rows[-1]) + rng.uniform(3, 35), rng.uniform(15, 70), rng.uniform(130, 265)
    depth = torch.minimum(thickness / 2 - (grid.y - top - thickness / 2).abs(), half_width - grid.x.abs())
    core = grid.inside(depth - rng.uniform(1.5, 4))
    couch = (grid.inside(depth) - core) * rng.uniform(0.7, 1.6) + core * rng.uniform(0, 0.12)
    if rng.random() < 0.3:
        rail_x = rng.uniform(40, half_width)
        for x in (-rail_x, rail_x):
            couch += rng.uniform(0.6, 1.5) * grid.ellipsoid((0, top + thickness + 25, x), (np.inf, 25, 10))
    return torch.maximum(density, couch)


def add_mask(density: Tensor, rng: np.random.Generator) -> Tensor:
    """A thermoplastic shell or a cushion close to the skin."""
    nearness = blur((density > 0.5).float(), 2)
    shell = (1 - (nearness - rng.uniform(0.1, 0.3)).abs() / 0.15).clamp_(min=0) * (density < 0.05)
    return density + shell * rng.uniform(0.1, 0.6)


def add_metal(density: Tensor, grid: Grid, rng: np.random.Generator) -> Tensor:
    """A prosthesis, or a few seeds, clips or fillings."""
    prosthesis = rng.random() < 0.35
    for centre in _places((density > 0.9), grid, rng, int(rng.integers(1, 3 if prosthesis else 5))):
        radius = rng.uniform(7, 24) if prosthesis else rng.uniform(1.5, 4)
        shape = grid.ellipsoid(centre, (radius * rng.uniform(1, 4), radius, radius))
        density = torch.lerp(density, torch.tensor(rng.uniform(3.5, 9)), shape)
    return density


def add_gas(density: Tensor, grid: Grid, rng: np.random.Generator) -> Tensor:
    soft = _soft_tissue(density)
    for centre in _places(blur(soft, 4) > 0.9, grid, rng, int(rng.integers(1, 4))):
        radii = (rng.uniform(8, 40), log_uniform(rng, 4, 20), log_uniform(rng, 5, 40))
        density = density * (1 - grid.ellipsoid(centre, radii) * soft)
    return density


def add_lesions(density: Tensor, grid: Grid, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
    """Round changes of density that a model must not take for shading. Also returns where they are."""
    soft, where = _soft_tissue(density), torch.zeros_like(density)
    for centre in _places(blur(soft, 2) > 0.8, grid, rng, count):
        radii = log_uniform(rng, 7, 22) * rng.uniform(0.8, 1.25, 3)
        shape = grid.ellipsoid(centre, (radii[0], radii[1], radii[2]))
        contrast = rng.choice([-rng.uniform(0.03, 0.16), rng.uniform(0.03, 0.16), rng.uniform(0.1, 0.4)])
        density = density * (1 + float(contrast) * shape)
        where = torch.maximum(where, shape)
    return density, where


def add_fat(density: Tensor) -> Tensor:
    """Lets fat grow by a voxel into the muscle and organs beside it."""
    soft = density.clamp(0.89, 1.08)
    tissue = torch.where(density > 0.85, soft, 1.08)
    for axis in (1, 2):
        tissue = torch.minimum(tissue, torch.minimum(tissue.roll(1, axis), tissue.roll(-1, axis)))
    return density + (tissue - soft).clamp_(max=0) * (density < 1.15)


def vary_contrast(density: Tensor, rng: np.random.Generator) -> Tensor:
    """Another tube voltage: at a lower one bone reads higher and fat lower."""
    softer = rng.uniform(-0.15, 0.35)
    fat = (1 - (density - 0.9).abs() / 0.12).clamp_(min=0)
    return density + softer * ((density - 1.08).clamp_(min=0) - 0.08 * fat)


def _soft_tissue(density: Tensor) -> Tensor:
    return ((density - 1).abs() < 0.2).float()


def _places(allowed: Tensor, grid: Grid, rng: np.random.Generator, count: int) -> list[Point]:
    candidates = np.flatnonzero(allowed.numpy())
    chosen = rng.choice(candidates, count) if len(candidates) else candidates
    return [grid.position(tuple(map(int, np.unravel_index(index, allowed.shape)))) for index in chosen]
