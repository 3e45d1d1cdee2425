"""A scan in larger voxels, where a correction is estimated, and the way back to its own."""

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.grid import bounding_box
from cbct_correction.image.orientation import stored_like
from cbct_correction.image.resampling import applied, linear_weights
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_density, to_hu

_METAL_HU = 2500


class Binned:
    """A scan, and its `density` averaged over voxels of about `step_mm`."""

    def __init__(self, image: sitk.Image, step_mm: float) -> None:
        scan = Scan.cleaned(image)
        self._image, self._hu = image, scan.hu
        self._box = bounding_box(self._hu > AIR_HU)
        self.hu, self.grid = self._hu[self._box], scan.grid.cropped(self._box)
        """The scan's own voxels, without their blank margin."""
        self._factors = np.clip((step_mm / self.grid.spacing_mm).round().astype(int), 1, self.hu.shape)
        self.spacing_mm = self.grid.spacing_mm * self._factors
        self.density = to_density(self.bin(self.hu))

    def bin(self, values: np.ndarray) -> np.ndarray:
        """Averages what lies on `grid` over the larger voxels."""
        image = sitk.GetImageFromArray(values.astype(np.float32, copy=False))
        return sitk.GetArrayFromImage(sitk.BinShrink(image, self._factors[::-1].tolist()))

    def corrected(self, gain: np.ndarray, offset: np.ndarray | None = None) -> sitk.Image:
        """The scan's density times `gain` plus `offset`, as int16 HU. Padding and metal stay as they are."""
        density = to_density(self.hu) * self._enlarged(gain)
        if offset is not None:
            density += self._enlarged(offset)
        hu = self._hu.astype(np.int16)
        changes = (self.hu > AIR_HU) & (self.hu < _METAL_HU)
        hu[self._box] = np.where(changes, to_hu(density).clip(AIR_HU, _METAL_HU), self.hu).round()
        return stored_like(sitk.GetImageFromArray(hu), self._image)

    def _enlarged(self, field: np.ndarray) -> np.ndarray:
        places = (
            (np.arange(size) + 0.5) / factor - 0.5 for size, factor in zip(self.hu.shape, self._factors, strict=True)
        )
        return applied(list(map(linear_weights, places, field.shape)), field)
