"""A volume in memory: the one type that the engine computes on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.checks import check_image
from cbct_correction.image.field_of_view.fitting import FieldOfView, find_field
from cbct_correction.image.grid import Box, VoxelGrid, resample
from cbct_correction.image.hounsfield import as_hounsfield, as_measured
from cbct_correction.image.orientation import axial


@dataclass(frozen=True, eq=False)
class Scan:
    """Axial slices in LPS order, in HU, with their place in the patient. They are float32 unless made `compact`."""

    hu: np.ndarray
    grid: VoxelGrid
    shifted: bool = False
    """Whether it was stored as HU + 1000."""

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        check_image(image)
        image = axial(image)
        hu, shifted = as_measured(sitk.GetArrayViewFromImage(image))
        return cls(hu, VoxelGrid.of(image), shifted)

    @classmethod
    def cleaned(cls, image: sitk.Image, compact: bool = False) -> Self:
        """As the networks see it: every kind of padding is air, and values that are not HU are refused.

        With `compact`, an image of whole numbers stays int16, which halves its memory.
        """
        check_image(image)
        image = axial(image)
        stored = sitk.GetArrayViewFromImage(image)
        hu, shifted = as_hounsfield(stored, np.int16 if compact and stored.dtype.kind != "f" else np.float32)
        return cls(hu, VoxelGrid.of(image), shifted)

    @cached_property
    def field_of_view(self) -> FieldOfView:
        """Fitted on first use."""
        return find_field(self.hu, self.grid.spacing_mm)

    def moved(self, matrix: np.ndarray) -> Self:
        return replace(self, grid=self.grid.moved(matrix))

    def cropped(self, box: Box) -> Self:
        return replace(self, hu=self.hu[box], grid=self.grid.cropped(box))

    def around(self, positions: np.ndarray, margin_mm: float) -> Self:
        """Cropped to the box that holds `positions`, or to the nearest voxels if they lie beyond the scan."""
        indices, margin = self.grid.indices(positions), margin_mm / self.grid.spacing_mm
        first = np.clip(indices.min(0) - margin, 0, np.maximum(np.array(self.hu.shape) - 2, 0)).astype(int)
        return self.cropped(tuple(map(slice, first, np.maximum(indices.max(0) + margin + 1, first + 2).astype(int))))

    def on(self, grid: VoxelGrid) -> np.ndarray:
        return resample(self.hu, self.grid, grid)
