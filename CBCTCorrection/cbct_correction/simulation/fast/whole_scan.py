"""A whole simulated scan at full resolution, with shading and noise but no streaks."""

import SimpleITK as sitk
import torch
from torch import Tensor

from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.units import to_hu
from cbct_correction.simulation.fast.acquisition import acquire, random_beam
from cbct_correction.simulation.fast.calibration import Shading, miscalibrated
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.field import Field
from cbct_correction.simulation.fast.hardware import with_couch
from cbct_correction.simulation.fast.patients import Patients
from cbct_correction.simulation.fast.scanner import SPAN_MM
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

_SHADING_PIXEL_MM = 4.0
_DENSEST = 4.0
"""Metal counts as this dense in projections: its streaks are not shading, and would swamp so few views."""
_SAMPLE_SEED = 3


def simulate_scan(density: Tensor, grid: Grid, diameter_mm: float, seed: int, noise_hu: float = 15) -> Tensor:
    """A random scanner's view of `density` [z, y, x], in a cylindrical field. The grid is at most 512 mm wide."""
    size = round(SPAN_MM / _SHADING_PIXEL_MM)
    voxel_mm = (grid.slice_mm, _SHADING_PIXEL_MM, _SHADING_PIXEL_MM)
    coarse = CoarseGrid(grid.shape, (grid.slice_mm, grid.pixel_mm, grid.pixel_mm), voxel_mm, (1, size, size))
    slab = coarse.shrink_in_plane(density.clamp(max=_DENSEST))[None]
    draws = Draws(1, Grid.centred(len(density), grid.slice_mm, size, _SHADING_PIXEL_MM), seed)
    field, one = Field.random(draws, diameter_mm).as_cylinder(), torch.ones(1, 1, 1, 1)
    _, error = acquire(Patients(slab, 0 * slab, one), random_beam(draws), field, one, draws, streaks=False)
    shading = miscalibrated(slab, error, field, one, draws)
    scan = Shading(*coarse.enlarge(torch.cat(shading), slice(None))).apply(density)
    scan += draws.noise(*grid.shape)[0] * noise_hu / 1000 * density.clamp(0.3, 1)
    return scan.clamp_(min=0) * in_field(grid, diameter_mm)


def in_field(grid: Grid, diameter_mm: float) -> Tensor:
    return (grid.radius <= diameter_mm / 2).expand(grid.shape).clone()


def sample_pair() -> tuple[sitk.Image, sitk.Image]:
    """A simulated CBCT of the generated torso, and the CT that it should look like."""
    grid, diameter_mm = Grid.centred(64, 2.5, 272, 1.5), 400
    density = with_couch(torso(grid)[None], Draws(1, grid, _SAMPLE_SEED), share=1)[0]
    scan = simulate_scan(density, grid, diameter_mm, _SAMPLE_SEED)
    return as_image(scan, grid), as_image(density * in_field(grid, diameter_mm), grid)


def as_image(density: Tensor, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(to_hu(density).round().short().numpy())
    image.SetSpacing((grid.pixel_mm, grid.pixel_mm, grid.slice_mm))
    image.SetOrigin(grid.position((0, 0, 0))[::-1])
    return image
