"""A structure of a treatment plan: closed contours in parallel planes, each of which stands for one slice."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from cbct_correction.image.grid import VoxelGrid, affine, bounding_box, resample, transformed
from cbct_correction.image.polygons import filled, traced

StructureKind = Literal["target", "organ", "body", "support", "bolus", "other"]

_MAX_PIXELS, _FINEST_MM = 500, 0.2
_PARALLEL = 1e-3
"""The slope up to which a grid's slices count as parallel to the contours, whose coordinates are rounded."""


@dataclass(frozen=True, eq=False)
class Slab:
    """The contours of one plane, and the heights between which they hold."""

    low_mm: float
    high_mm: float
    polygons: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    slabs: tuple[Slab, ...] = field(default=(), repr=False)
    """From the lowest up."""
    to_world: np.ndarray = field(default_factory=lambda: np.eye(4), repr=False)
    """From a polygon's two coordinates and its height to LPS. It is rigid."""
    number: int = 0
    """The ROI Number that it was read with, by which a plan refers to it."""
    kind: StructureKind = "other"
    colour: tuple[int, ...] = (255, 160, 0)
    density: float | None = None
    """The relative electron density that the plan assigns to it."""
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    """Points of interest, such as an isocentre, in LPS."""
    frame: str = ""
    """The UID of its frame of reference."""
    interpreted_type: str = ""
    """DICOM's finer name for its kind, such as CTV."""
    description: str = ""

    @classmethod
    def from_mask(cls, name: str, mask: np.ndarray, grid: VoxelGrid, **properties: Any) -> Self:
        """`mask` may also hold the share of each voxel that is inside, which gives smoother contours."""
        box = bounding_box(mask > 0.5, margin=1)
        step_mm, pixel_mm, corner = grid.spacing_mm[0], grid.spacing_mm[:0:-1], (box[2].start, box[1].start)
        slabs = tuple(
            Slab((index - 0.5) * step_mm, (index + 0.5) * step_mm, polygons)
            for index, plane in enumerate(mask[box], box[0].start)
            if (polygons := [(polygon + corner) * pixel_mm for polygon in traced(plane)])
        )
        return cls(name, slabs, grid.to_world / (*grid.spacing_mm[::-1], 1), **properties)

    @property
    def is_empty(self) -> bool:
        """Whether it has no closed contour, and so no volume."""
        return not self.slabs

    @property
    def bounds(self) -> np.ndarray:
        """[2, 3]: the lowest and the highest LPS coordinates of a structure that is not empty."""
        corners = self.own_grid().corners()
        return np.array([corners.min(0), corners.max(0)])

    def moved(self, matrix: np.ndarray) -> Self:
        return replace(self, to_world=matrix @ self.to_world, points=transformed(matrix, self.points))

    def own_grid(self) -> VoxelGrid:
        """Fine voxels in the planes of the contours, which just hold a structure that is not empty."""
        corners = np.vstack([polygon for slab in self.slabs for polygon in slab.polygons])
        low, high = (*corners.min(0), self.slabs[0].low_mm), (*corners.max(0), self.slabs[-1].high_mm)
        extent, thicknesses = np.subtract(high, low), [slab.high_mm - slab.low_mm for slab in self.slabs]
        pixel_mm = max(_FINEST_MM, extent[:2].max() / _MAX_PIXELS)
        step_mm = max(min(thicknesses) / (1 if np.ptp(thicknesses) < _FINEST_MM else 4), extent[2] / _MAX_PIXELS / 4)
        counts = np.maximum(np.rint(extent / (pixel_mm, pixel_mm, step_mm)), 1)
        spacing = np.maximum(extent / counts, 1e-3)
        return VoxelGrid(tuple(map(int, counts[::-1])), self.to_world @ affine(np.diag(spacing), low + spacing / 2))

    def mask(self, grid: VoxelGrid) -> np.ndarray:
        """The voxels of any grid whose centres are inside."""
        if (slabs := self._slabs_at(grid)) is None:
            own = self.own_grid()
            return resample(self.mask(own), own, grid)
        mask = np.zeros(grid.shape, bool)
        for index, slab in enumerate(slabs):
            if slab and index and slab is slabs[index - 1]:
                mask[index] = mask[index - 1]
            elif slab:
                mask[index] = filled(self._in_pixels(slab, grid), grid.shape[1:])
        return mask

    def polygons_on(self, grid: VoxelGrid) -> list[list[np.ndarray]]:
        """For each slice of `grid`, the contours in its pixels. They are drawn anew only if they are tilted."""
        if (slabs := self._slabs_at(grid)) is None:
            return self.from_mask(self.name, self.mask(grid), grid).polygons_on(grid)
        return [self._in_pixels(slab, grid) if slab else [] for slab in slabs]

    def _slabs_at(self, grid: VoxelGrid) -> list[Slab | None] | None:
        """The slab, if any, at each slice of `grid`. None if the slices cut across the slabs."""
        if self.is_empty:
            return [None] * grid.shape[0]
        to_own = np.linalg.inv(self.to_world) @ grid.to_world
        if (abs(to_own[2, :2]) > _PARALLEL * grid.spacing_mm[:0:-1]).any():
            return None
        column, row = self._in_pixels(self.slabs[0], grid)[0].mean(0)
        # Nudged, so that rounding does not decide about a slice that lies exactly on a face.
        heights = to_own[2] @ (column, row, 0, 1) + to_own[2, 2] * np.arange(grid.shape[0]) + 1e-4
        below = np.searchsorted([slab.low_mm for slab in self.slabs], heights) - 1
        return [
            self.slabs[at] if at >= 0 and height <= self.slabs[at].high_mm else None
            for at, height in zip(below, heights, strict=True)
        ]

    def _in_pixels(self, slab: Slab, grid: VoxelGrid) -> list[np.ndarray]:
        matrix = (np.linalg.inv(grid.to_world) @ self.to_world)[:2]
        return [polygon @ matrix[:, :2].T + matrix[:, 2:] @ (slab.low_mm, 1) for polygon in slab.polygons]
