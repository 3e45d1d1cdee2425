"""Random slabs of the planning CTs that training simulates from."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from cbct_correction.errors import CBCTError
from cbct_correction.image.orientation import axial
from cbct_correction.image.units import to_density
from cbct_correction.io.reading import read_volume
from cbct_correction.simulation.physics.grid import Grid


class SlabSource:
    """One CT, averaged over the network's voxel size but sampled more finely, so that it can be turned and scaled."""

    def __init__(self, path: Path, voxel_mm: tuple[float, ...]) -> None:
        image = axial(read_volume(path).image)
        spacing = np.array(image.GetSpacing()[::-1])
        density = to_density(sitk.GetArrayFromImage(image).astype(np.float32)).clip(0, 4)
        sigma_mm = np.sqrt(np.maximum(np.square(voxel_mm) - 2 * spacing**2, 0) / 12)
        density = ndimage.gaussian_filter(density, sigma_mm / spacing, mode="nearest")
        self.extent_mm = spacing * density.shape
        self.density = torch.from_numpy(density)[None, None]
        if spacing[1] > 0.75 * voxel_mm[1]:  # linear interpolation would blur so coarse a CT further
            self.density = functional.interpolate(self.density[0], scale_factor=2, mode="bicubic").clamp_(min=0)[None]
        self._tissue_mm = (np.argwhere(density[:, ::4, ::4] > 0.8) * (1, 4, 4) + 0.5) * spacing - self.extent_mm / 2
        if not len(self._tissue_mm):
            raise CBCTError(f"{path} holds no tissue: its values must be Hounsfield units.")

    def random_slab(self, grid: Grid, rng: np.random.Generator) -> Tensor:
        """Density on `grid`, with the patient resized, turned and placed around a random isocentre."""
        z_mm = rng.uniform(self._tissue_mm[0, 0], self._tissue_mm[-1, 0])
        nearby = self._tissue_mm[np.argsort(np.abs(self._tissue_mm[:, 0] - z_mm))[:600]]
        middle = nearby.mean(0)
        centre = middle + rng.uniform(0, 0.8) * (nearby[rng.integers(len(nearby))] - middle)

        turn = rng.normal(0, 0.1) + rng.choice([0, np.pi, np.pi / 2], p=[0.87, 0.1, 0.03])
        scale_y, scale_x = rng.uniform(0.85, 1.2) * rng.uniform(0.92, 1.08, 2) * (1, rng.choice([-1, 1]))
        z = (grid.z - grid.z.mean()) * rng.uniform(0.8, 1.5) + z_mm
        y = (grid.y * np.cos(turn) + grid.x * np.sin(turn)) * scale_y + centre[1]
        x = (grid.x * np.cos(turn) - grid.y * np.sin(turn)) * scale_x + centre[2]
        half = self.extent_mm / 2
        last_slice = 1 - 1 / self.density.shape[2]
        where = torch.broadcast_tensors(x / half[2], y / half[1], (z / half[0]).clamp(-last_slice, last_slice))
        return functional.grid_sample(self.density, torch.stack(where, -1)[None], align_corners=False)[0, 0]
