"""A named region in patient coordinates, which any grid can sample."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import Box, VoxelGrid, affine, bounding_box, resample

TISSUES = ("fat", "muscle", "soft tissue", "bone", "lung", "air", "bladder", "water")
MAX_ROIS = 1000
"""The most that one file may hold."""


@dataclass(frozen=True, eq=False)
class Roi:
    """A region of interest: the true voxels of `mask` on `grid`. A box, at any angle, is a single voxel.

    With `expected_hu`, its mean must lie within `tolerance_hu` of that value, or within the default tolerance.

    Example:
        >>> measure(cbct, rois=dataclasses.replace(Roi.box("Liver", (-62, -10, 5), size_mm=10), expected_hu=55))
    """

    name: str
    grid: VoxelGrid
    mask: np.ndarray = field(repr=False)
    tissue: str = ""
    expected_hu: float | None = None
    tolerance_hu: float | None = None
    self_placed: bool = False
    """Whether it was placed by the values of an image under test, which makes that image look uniform."""

    @classmethod
    def box(
        cls,
        name: str,
        centre_mm: Sequence[float] | np.ndarray,
        size_mm: float | Sequence[float] | np.ndarray,
        axes: np.ndarray | None = None,
        tissue: str | None = None,
    ) -> Self:
        """A box-shaped ROI. One that holds no voxel is no error; its figures are "not measurable".

        Args:
            name: What results call it.
            centre_mm: Its middle, in LPS coordinates.
            size_mm: The edge of a cube, or the three edges of a box.
            axes: The directions of the edges, as the columns of a matrix. The default is L, P and S.
            tissue: ROIs of one tissue share an SNU. The default is the tissue that `name` mentions, such as "fat".
        """
        edges = (np.eye(3) if axes is None else axes) * np.broadcast_to(size_mm, 3)
        grid = VoxelGrid((1, 1, 1), affine(edges, np.array(centre_mm)))
        return cls(name, grid, np.ones((1, 1, 1), bool), tissue_named(name) if tissue is None else tissue)

    @classmethod
    def segment(cls, name: str, mask: np.ndarray, grid: VoxelGrid) -> Self:
        box = bounding_box(mask)
        return cls(name, grid.cropped(box), mask[box].copy(), tissue_named(name))

    @property
    def is_box(self) -> bool:
        return self.mask.size == 1

    @property
    def is_empty(self) -> bool:
        return not self.mask.any() or not self.grid.spacing_mm.all()

    def moved(self, matrix: np.ndarray) -> Self:
        return replace(self, grid=self.grid.moved(matrix))

    def sampled(self, grid: VoxelGrid) -> Self:
        """A segment redrawn on the voxels of `grid`. A box stays as it is."""
        box, inside = self.on(grid)
        return self if self.is_box else replace(self, grid=grid.cropped(box), mask=inside)

    def on(self, grid: VoxelGrid) -> tuple[Box, np.ndarray]:
        """The voxels of `grid` whose centres are inside, as a box of it and a mask of that box."""
        corners = grid.indices(self.grid.corners())
        low = np.clip(np.floor(corners.min(0)), 0, grid.shape).astype(int)
        high = np.clip(np.ceil(corners.max(0)) + 1, low, grid.shape).astype(int)
        if self.is_empty or (low == high).any():
            return (slice(0, 0),) * 3, np.zeros((0, 0, 0), bool)
        box = tuple(map(slice, low, high))
        # Nudged, so that rounding does not decide about voxels whose centres are exactly on a face.
        nudge = affine(np.eye(3), (1e-4, 1e-4, 1e-4))
        return box, resample(self.mask, self.grid, grid.cropped(box).moved(nudge))


def check_roi_count(count: int) -> None:
    if count > MAX_ROIS:
        raise CBCTError(f"It holds {count:,} ROIs or points, and the limit is {MAX_ROIS:,}.")


def covered_by(rois: Iterable[Roi], grid: VoxelGrid) -> np.ndarray:
    """The mask of the voxels that lie in any of the ROIs."""
    covered = np.zeros(grid.shape, bool)
    for box, inside in (roi.on(grid) for roi in rois):
        covered[box] |= inside
    return covered


def tissue_named(name: str) -> str:
    """The tissue that a name such as "Fat_2" mentions, or nothing."""
    words = f" {' '.join(re.findall('[a-z]+', name.lower()))} "
    return next((tissue for tissue in TISSUES if f" {tissue} " in words), "")
