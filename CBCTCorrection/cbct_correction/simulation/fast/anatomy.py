"""Slabs of real CTs and generated phantoms, each resized, turned, bent and placed around a random isocentre."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from cbct_correction.errors import CBCTError
from cbct_correction.image.orientation import axial
from cbct_correction.image.units import to_density
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.physics import phantoms
from cbct_correction.simulation.physics.grid import Grid

_CYLINDERS, _TORSOS = 0.17, 0.01
"""The shares of slabs that are generated."""


class SourceCT:
    """One CT, averaged over the simulator's voxel but sampled more finely, so that it can be turned and scaled."""

    def __init__(self, image: sitk.Image, site: str, voxel_mm: Sequence[float], device: str = "cpu") -> None:
        image, self.site = axial(image), site
        spacing = np.array(image.GetSpacing()[::-1])
        density = to_density(sitk.GetArrayFromImage(image).astype(np.float32)).clip(0, 4)
        sigma_mm = np.sqrt(np.maximum(np.square(voxel_mm) - 2 * spacing**2, 0) / 12)
        density = ndimage.gaussian_filter(density, sigma_mm / spacing, mode="nearest")
        self._half_mm = spacing * density.shape / 2
        self._tissue_mm = (np.argwhere(density[:, ::4, ::4] > 0.8) * (1, 4, 4) + 0.5) * spacing - self._half_mm
        if not len(self._tissue_mm):
            raise CBCTError("The CT holds no tissue: its values must be Hounsfield units.")
        self._levels, self._starts = np.unique(self._tissue_mm[:, 0], return_index=True)
        self._density = torch.from_numpy(density).to(device)[None]
        if spacing[1] > 0.75 * voxel_mm[1]:  # linear interpolation would blur so coarse a CT further
            self._density = functional.interpolate(self._density, scale_factor=2, mode="bicubic").clamp_(min=0)

    def random_isocentre(self, rng: np.random.Generator) -> np.ndarray:
        """In mm from the CT's centre, between the middle of a random slice and its skin."""
        nearby = np.split(self._tissue_mm, self._starts[1:])[rng.integers(len(self._levels))]
        middle = nearby.mean(0)
        return middle + rng.uniform(0, 0.8) * (rng.choice(nearby) - middle)

    def sample(self, offsets_mm: Tensor, isocentre_mm: np.ndarray) -> Tensor:
        """Density at offsets [z, y, x, 3] from the isocentre. The end slices go on beyond the CT."""
        where = (offsets_mm + offsets_mm.new_tensor(isocentre_mm)) / offsets_mm.new_tensor(self._half_mm)
        last_slice = 1 - 1 / self._density.shape[1]
        where[..., 0].clamp_(-last_slice, last_slice)
        return functional.grid_sample(self._density[None], where.flip(-1)[None], align_corners=False)[0, 0]


class Bodies(NamedTuple):
    density: Tensor
    breath: Tensor
    """What breathing in adds to `density`."""
    is_human: Tensor
    """0 for a quality-assurance phantom."""


def random_bodies(cts: Sequence[SourceCT], draws: Draws, rng: np.random.Generator) -> Bodies:
    """Sites count equally, unless they have fewer than three CTs."""
    per_site = Counter(ct.site for ct in cts)
    shares = np.array([min(1, 3 / per_site[ct.site]) for ct in cts])
    offsets_mm, kinds = _bent_grid(draws), rng.random(draws.batch)
    inhaling_mm = torch.stack([draws.normal(0, 12), draws.normal(0, 3), draws.normal(0, 1)], -1)
    looseness = (0.6 + 0.5 * draws.smooth(120, 150)).clamp_(0, 1)
    slabs, breaths = [], []
    for offsets, inhaling, loose, kind in zip(offsets_mm, inhaling_mm, looseness, kinds, strict=True):
        if kind < _CYLINDERS + _TORSOS:
            density = inhaled = _generated(kind < _CYLINDERS, offsets, draws.grid, rng)
        else:
            ct = cts[rng.choice(len(cts), p=shares / shares.sum())]
            isocentre_mm = ct.random_isocentre(rng)
            density = inhaled = ct.sample(offsets, isocentre_mm)
            if rng.random() < 0.5:
                mobile = (1 - 8 * draws.blur((density > 1.22).float(), 8)).clamp_(0, 1) * loose  # bones stay
                inhaled = ct.sample(offsets + mobile[..., None] * inhaling, isocentre_mm)
        slabs.append(density)
        breaths.append(inhaled - density)
    is_human = offsets_mm.new_tensor(kinds >= _CYLINDERS).view(-1, 1, 1, 1)
    return Bodies(torch.stack(slabs), torch.stack(breaths), is_human)


def _generated(cylinder: bool, offsets_mm: Tensor, grid: Grid, rng: np.random.Generator) -> Tensor:
    if cylinder:
        return phantoms.random_cylinder(grid, rng)
    z, y, x = (offsets_mm + offsets_mm.new_tensor(rng.normal(0, (40, 20, 20)))).unbind(-1)
    return phantoms.torso(Grid(z, y, x, grid.pixel_mm, grid.slice_mm))


def _bent_grid(draws: Draws) -> Tensor:
    """Where in the CT each voxel lies, as (z, y, x) from the isocentre: [batch, z, y, x, 3]."""
    grid = draws.grid
    turn = draws.normal(0, 0.1) + draws.either(0.87, 0.0, draws.either(0.75, math.pi, math.pi / 2))
    scale = draws.either(0.88, draws.uniform(0.8, 1.2), draws.uniform(1.2, 1.7))  # the second for children
    y = (grid.y * turn.cos() + grid.x * turn.sin()) * scale * draws.normal(1, 0.07)
    x = (grid.x * turn.cos() - grid.y * turn.sin()) * scale * draws.sign()
    z = (
        grid.z * draws.uniform(0.8, 1.4) * draws.sign()
        + draws.normal(0, 0.12) * grid.y
        + draws.normal(0, 0.05) * grid.x
    )
    bend_mm = draws.uniform(0, 9)
    return torch.stack([axis + bend_mm * draws.smooth(80, 120) for axis in (z, y, x)], -1)
