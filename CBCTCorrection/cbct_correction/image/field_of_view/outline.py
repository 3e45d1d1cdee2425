"""The outline of the tissue in every slice. A place in a slice is the complex number y + ix, in millimetres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cbct_correction.image.filters import in_plane, opened
from cbct_correction.image.units import BLANK_HU, to_density

TISSUE_HU = -700
"""Shading can darken tissue at the edge of the field to -600 HU."""
_THINNEST_MM = 10.0
"""The shell of a couch, a mask and the bright ring at the edge of the field are thinner."""


@dataclass(frozen=True)
class Outline:
    """One entry for each end of each row and column that holds tissue."""

    place_mm: np.ndarray
    height_mm: np.ndarray
    """Of its slice, from the first."""
    density: np.ndarray
    """Just under the surface."""
    abrupt: np.ndarray
    """Whether the surface has no partial volume, as where a scanner blanked what lay outside its field."""
    on_border: np.ndarray
    pixel_mm: float
    point_mm2: float
    """The area of surface that one entry stands for."""
    slices: int
    """How many slices of the volume hold tissue."""
    change_hu: float
    """How much the tissue inside differs between slices a centimetre apart. A phantom's hardly does."""

    @classmethod
    def of(cls, hu: np.ndarray, spacing_mm: np.ndarray) -> Self:
        """Partial volume places the surface to a fraction of a pixel."""
        ends, outward = line_ends(opened(hu > TISSUE_HU, in_plane(_THINNEST_MM / 2, spacing_mm)))
        across = ends[:, None] + np.arange(-1, 2)[:, None] * outward[:, None]
        on_grid = across.clip(0, np.array(hu.shape)[:, None, None] - 1)
        inside = (across == on_grid).all(0)
        profile = to_density(hu[tuple(on_grid)].astype(np.float32)) * inside
        density = profile[:2].max(0).clip(min=0.3)
        filled = (profile[1:] / density.clip(max=1)).clip(0, 1)
        place_mm = places_mm(ends + (filled.sum(0) - 0.5) * outward, spacing_mm)
        abrupt = (filled[0] > 0.75) & (profile[2] <= to_density(BLANK_HU))
        sizes = float(spacing_mm[1:].max()), float(spacing_mm[0] * spacing_mm[1]), len(np.unique(ends[0]))
        height_mm = (ends[0] * spacing_mm[0]).astype(np.float32)
        return cls(place_mm, height_mm, density, abrupt, ~inside[2], *sizes, _change_hu(hu, spacing_mm))

    def __len__(self) -> int:
        return len(self.place_mm)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(part[chosen] if isinstance(part, np.ndarray) else part for part in vars(self).values()))


def line_ends(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices [3, n] of the first and last voxel of each row and column, and the step outwards from each."""
    ends, outward = [], []
    for axis in (1, 2):
        lines = np.nonzero(mask.any(axis))
        for step, at in ((-1, mask.argmax(axis)), (1, mask.shape[axis] - 1 - np.flip(mask, axis).argmax(axis))):
            ends.append(np.insert(lines, axis, at[lines], axis=0))
            outward.append(np.broadcast_to(step * np.eye(3, 1, -axis, int), ends[-1].shape))
    return np.hstack(ends), np.hstack(outward)


def places_mm(indices: Sequence[np.ndarray] | np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """From the indices z, y and x."""
    return (indices[1] * spacing_mm[1] + 1j * spacing_mm[2] * indices[2]).astype(np.complex64)


def _change_hu(hu: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The 95th percentile of the differences, in blocks that average out noise, for a typical pair of slices."""
    gap, size = max(1, round(10 / spacing_mm[0])), max(1, round(5 / spacing_mm[1]))
    rows, columns = np.array(hu.shape[1:]) // size
    changes = []
    for first in range(0, len(hu) - gap, 1 + len(hu) // 12):
        blocks = hu[[first, first + gap], : rows * size, : columns * size].reshape(2, rows, size, columns, size)
        if (solid := blocks.min((0, 2, 4)) > TISSUE_HU).any():
            change = np.subtract(*blocks.mean((2, 4)))[solid]
            changes.append(np.percentile(abs(change - np.median(change)), 95))
    return float(np.median(changes)) if changes else 0.0
