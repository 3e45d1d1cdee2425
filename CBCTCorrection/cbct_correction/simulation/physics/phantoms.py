"""Generated objects, as density on any grid."""

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import Grid, Point

_FAT, _MUSCLE, _LIVER, _KIDNEY, _BLOOD, _LUNG, _MARROW, _CORTEX = 0.9, 1.045, 1.06, 1.03, 1.04, 0.2, 1.2, 1.7
_ROD = np.inf

# Centre and radii in mm as (z, y, x), and density. Later parts cover earlier ones.
_ORGANS: list[tuple[Point, Point, float]] = [
    ((95, 0, -72), (75, 66, 50), _LUNG),
    ((95, 0, 72), (75, 66, 50), _LUNG),
    ((80, -28, 18), (42, 38, 48), _BLOOD),
    ((5, -10, -62), (58, 60, 62), _LIVER),
    ((12, 26, 92), (36, 30, 24), 1.05),
    ((8, -36, 58), (34, 26, 36), 1.015),
    ((8, -49, 58), (22, 10, 22), 0.0),
    ((-52, 36, -62), (42, 24, 22), _KIDNEY),
    ((-42, 36, 62), (42, 24, 22), _KIDNEY),
    ((-55, -42, -8), (22, 15, 34), 1.025),
    ((-50, -22, 84), (40, 15, 15), 1.025),
    ((-50, -26, 84), (18, 7, 8), 0.0),
    ((0, 10, 12), (_ROD, 11, 11), _BLOOD),
    ((0, 76, -30), (_ROD, 19, 27), _MUSCLE),
    ((0, 76, 30), (_ROD, 19, 27), _MUSCLE),
]


def torso(grid: Grid) -> Tensor:
    """An upper abdomen 330 mm wide: lung bases, heart, liver, spleen, stomach, kidneys, bowel, spine and ribs."""
    density = grid.x.new_zeros(grid.shape)
    for half_depth, half_width, tissue in ((112, 165, _FAT), (97, 148, _MUSCLE), (80, 130, _FAT)):
        density = _paint(density, grid.ellipsoid((0, 0, 0), (_ROD, half_depth, half_width)), tissue)
    for centre, radii, tissue in _ORGANS:
        density = _paint(density, grid.ellipsoid(centre, radii), tissue)

    vertebrae = (3 * torch.cos(grid.z * 2 * np.pi / 32) + 2.7).clamp(0, 1)
    density = _paint(density, grid.ellipsoid((0, 42, 0), (_ROD, 18, 21)), 1.08)
    density = _paint(density, grid.ellipsoid((0, 42, 0), (_ROD, 18, 21)) * vertebrae, _CORTEX)
    density = _paint(density, grid.ellipsoid((0, 42, 0), (_ROD, 15.5, 18.5)) * vertebrae, _MARROW)
    density = _paint(density, grid.ellipsoid((0, 70, 0), (_ROD, 13, 13)) * vertebrae, 1.5)
    density = _paint(density, grid.ellipsoid((0, 68, 0), (_ROD, 8, 8)), 1.02)

    cage = grid.ellipsoid((0, 0, 0), (_ROD, 91, 142)) - grid.ellipsoid((0, 0, 0), (_ROD, 84, 135))
    height = grid.z - 0.5 * grid.y  # ribs slope down towards the front
    ribs = (4 * torch.cos(height * 2 * np.pi / 32) - 1.5).clamp(0, 1) * (grid.x.abs() > 45) * (grid.z > -45)
    return _paint(density, cage * ribs, 1.5)


def random_cylinder(grid: Grid, rng: np.random.Generator) -> Tensor:
    """A quality-assurance phantom: a round or oval plastic body made of modules, with rods of other materials."""
    radius = rng.uniform(75, 115) if rng.random() < 0.7 else rng.uniform(115, 170)
    depth = radius * (rng.uniform(0.6, 1) if rng.random() < 0.25 else 1)
    y, x = rng.normal(0, rng.choice([2, 15]), 2)
    plastic = rng.uniform(0.94, 1.13)
    density = plastic * grid.ellipsoid((0, y, x), (_ROD, depth, radius)).expand(grid.shape)

    core = rng.uniform(0.65, 0.95)
    modules = grid.ellipsoid((0, y, x), (_ROD, core * depth, core * radius))
    if rng.random() < 0.85:
        density = _paint(density, modules, plastic + rng.normal(0.025, 0.045))
        density = _paint(density, modules * _stretch(grid, rng), rng.uniform(0.99, 1.13))
    if rng.random() < 0.7:
        present, count = _stretch(grid, rng), int(rng.integers(3, 13))
        size, ring = 4 ** rng.uniform(1, 2), rng.uniform(0.4, 0.8) * core
        for angle in np.linspace(0, 2 * np.pi, count, endpoint=False) + rng.random():
            centre = (0, y + ring * depth * np.sin(angle), x + ring * radius * np.cos(angle))
            material = rng.choice([0, rng.uniform(0.2, 0.8), *rng.uniform(0.8, 1.2, 2), rng.uniform(1.2, 2.3)])
            density = _paint(density, grid.ellipsoid(centre, (_ROD, size, size)) * present, float(material))
    if rng.random() < 0.2:
        hollow = rng.uniform(10, 0.5 * depth)
        density = _paint(density, grid.ellipsoid((0, y, x), (_ROD, hollow, hollow)) * _stretch(grid, rng), 0)
    return density


def _stretch(grid: Grid, rng: np.random.Generator) -> Tensor:
    """1 over a random range of slices."""
    middle = rng.uniform(-35, 35)
    return ((rng.uniform(10, 45) - (grid.z - middle).abs()) / 5).clamp(0, 1)


def _paint(density: Tensor, shape: Tensor, value: float) -> Tensor:
    return density + shape * (value - density)
