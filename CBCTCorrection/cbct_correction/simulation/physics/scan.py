"""A whole simulated scan at full resolution."""

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.units import to_hu
from cbct_correction.simulation.physics import additions, phantoms, projector
from cbct_correction.simulation.physics.field import Field
from cbct_correction.simulation.physics.grid import Grid, centred_axis, noise
from cbct_correction.simulation.physics.shading import Shading, random_shading

_SAMPLE_SEED = 3


def simulate_scan(density: Tensor, grid: Grid, field: Field, rng: np.random.Generator, noise_hu: float = 15) -> Tensor:
    """A random scanner's view of `density`. The grid is centred, evenly spaced and at most 512 mm wide."""
    slice_mm = float(grid.z[1] - grid.z[0])
    coarse = CoarseGrid(
        grid.shape,
        (slice_mm, grid.pixel_mm, grid.pixel_mm),
        (slice_mm, projector.PIXEL_MM, projector.PIXEL_MM),
        (1, projector.SIZE, projector.SIZE),
    )
    scanner_grid = Grid.centred(grid.z, projector.SIZE, projector.PIXEL_MM)
    shading = random_shading(coarse.shrink_in_plane(density), scanner_grid, field, rng)
    scan = Shading(*coarse.enlarge(torch.stack([shading.gain, shading.offset]), slice(None))).apply(density)
    scan += noise(rng, *grid.shape) * noise_hu / 1000 * density.clamp(0.3, 1)
    return scan.clamp_(min=0) * field.mask(grid).round()


def sample_pair() -> tuple[sitk.Image, sitk.Image]:
    """A simulated CBCT of the generated torso, and the CT that it should look like."""
    rng = np.random.default_rng(_SAMPLE_SEED)
    grid = Grid.centred(centred_axis(64, 2.5), 272, 1.5)
    field = Field(diameter_mm=400, half_fan=True)
    density = additions.add_couch(phantoms.torso(grid), grid, rng)
    return as_image(simulate_scan(density, grid, field, rng), grid), as_image(density * field.mask(grid).round(), grid)


def as_image(density: Tensor, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(to_hu(density).round().short().numpy())
    image.SetSpacing((grid.pixel_mm, grid.pixel_mm, float(grid.z[1] - grid.z[0])))
    image.SetOrigin(grid.position((0, 0, 0))[::-1])
    return image
