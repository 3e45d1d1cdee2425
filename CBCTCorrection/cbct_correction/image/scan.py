"""A volume in memory: the one type that the engine computes on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.checks import check_body_size, check_image
from cbct_correction.image.field_of_view.fitting import FieldOfView, find_field
from cbct_correction.image.grid import Box, VoxelGrid, resample
from cbct_correction.image.hounsfield import as_hounsfield
from cbct_correction.image.orientation import axial


@dataclass(frozen=True, eq=False)
class Scan:
    """Axial slices in LPS order, in HU, with their place in the patient. They are float32 unless made `compact`."""

    hu: np.ndarray
    grid: VoxelGrid
    offset_hu: int = 0
    """1000 or 1024 if it was stored as HU plus that."""

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        """For measuring. Padding is air. Raises `CBCTError` unless the values and the body's size are a CT's."""
        check_image(image)
        return cls._converted(image, np.float32, clipped=False)

    @classmethod
    def cleaned(cls, image: sitk.Image, compact: bool = False) -> Self:
        """The same as the networks see it, with nothing darker than air.

        With `compact`, an image of whole numbers stays int16, which halves its memory.
        """
        check_image(image)
        whole = compact and sitk.GetArrayViewFromImage(image).dtype.kind != "f"
        return cls._converted(image, np.int16 if whole else np.float32, clipped=True)

    @classmethod
    def _converted(cls, image: sitk.Image, dtype: type, clipped: bool) -> Self:
        image = axial(image)
        hu, offset_hu = as_hounsfield(sitk.GetArrayViewFromImage(image), dtype, clipped)
        check_body_size(hu, image.GetSpacing()[::-1])
        return cls(hu, VoxelGrid.of(image), offset_hu)

    @cached_property
    def field_of_view(self) -> FieldOfView:
        """Fitted on first use."""
        return find_field(self.hu, self.grid.spacing_mm)

    def moved(self, matrix: np.ndarray) -> Self:
        return replace(self, grid=self.grid.moved(matrix))

    def cropped(self, box: Box) -> Self:
        return replace(self, hu=self.hu[box], grid=self.grid.cropped(box))

    def thinned(self, step_mm: float) -> Self:
        """A copy that skips voxels until they are about `step_mm` apart."""
        part = self.cropped(
            tuple(slice(None, None, max(1, round(step_mm / own_mm))) for own_mm in self.grid.spacing_mm)
        )
        return replace(part, hu=part.hu.copy())

    def around(self, positions: np.ndarray, margin_mm: float) -> Self:
        """Cropped to the box that holds `positions`, or to the nearest voxels if they lie beyond the scan."""
        indices, margin = self.grid.indices(positions), margin_mm / self.grid.spacing_mm
        first = np.clip(indices.min(0) - margin, 0, np.maximum(np.array(self.hu.shape) - 2, 0)).astype(int)
        return self.cropped(tuple(map(slice, first, np.maximum(indices.max(0) + margin + 1, first + 2).astype(int))))

    def on(self, grid: VoxelGrid) -> np.ndarray:
        return resample(self.hu, self.grid, grid)
