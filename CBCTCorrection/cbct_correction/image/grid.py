"""Voxels and their places. Arrays are [k, j, i]; matrices are 4x4 and act on (i, j, k) or on LPS millimetres."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.slabs import slabs

Box = tuple[slice, ...]

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def affine(axes: np.ndarray, origin: np.ndarray | tuple[float, ...]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes, origin
    return matrix


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """An empty box for an empty mask."""
    plane = np.logical_or.reduce(mask)
    spans = (np.flatnonzero(line) for line in (mask.any((1, 2)), plane.any(1), plane.any(0)))
    return tuple(slice(max(at[0] - margin, 0), at[-1] + 1 + margin) if at.size else slice(0, 0) for at in spans)


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    shape: tuple[int, ...]
    to_world: np.ndarray

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return cls(image.GetSize()[::-1], affine(axes, image.GetOrigin()))

    @property
    def spacing_mm(self) -> np.ndarray:
        """In the order of the array's axes."""
        return np.linalg.norm(self.to_world[:3, :3], axis=0)[::-1]

    def positions(self, indices: np.ndarray) -> np.ndarray:
        return transformed(self.to_world, indices[..., ::-1])

    def indices(self, positions: np.ndarray) -> np.ndarray:
        return transformed(np.linalg.inv(self.to_world), positions)[..., ::-1]

    def corners(self) -> np.ndarray:
        return self.positions(np.array(list(itertools.product(*((-0.5, size - 0.5) for size in self.shape)))))

    def moved(self, matrix: np.ndarray) -> Self:
        return replace(self, to_world=matrix @ self.to_world)

    def cropped(self, box: Box) -> Self:
        spans = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        steps, starts = np.array([(span.step, span.start) for span in spans[::-1]]).T
        return type(self)(tuple(map(len, spans)), self.to_world @ affine(np.diag(steps), starts))

    def offset_in(self, other: "VoxelGrid") -> np.ndarray | None:
        """The index of the first voxel in `other`, if the two have the same voxels and differ only in extent."""
        ends = np.array([np.zeros(3), *np.diag(self.shape)])
        offsets = other.indices(self.positions(ends)) - ends
        return offsets[0].round().astype(int) if np.allclose(offsets, offsets[0].round(), rtol=0, atol=1e-3) else None

    def image(self, values: np.ndarray) -> sitk.Image:
        image = sitk.GetImageFromArray(values)
        image.SetSpacing(self.spacing_mm[::-1].tolist())
        image.SetDirection((self.to_world[:3, :3] / self.spacing_mm[::-1]).ravel().tolist())
        image.SetOrigin(self.to_world[:3, 3].tolist())
        return image


def resample(values: np.ndarray, source: VoxelGrid, target: VoxelGrid) -> np.ndarray:
    """By position: a mask by nearest neighbour, and numbers linearly with NaN beyond `source`. May return a view."""
    offset = target.offset_in(source)
    if offset is not None and (offset >= 0).all() and (offset + target.shape <= source.shape).all():
        return values[tuple(map(slice, offset, offset + target.shape))]
    is_mask = values.dtype == bool
    kind, beyond = (np.dtype(np.uint8), 0) if is_mask else (np.promote_types(values.dtype, np.float32), np.nan)
    result = np.full(target.shape, beyond, kind)
    resampler = sitk.ResampleImageFilter()
    resampler.SetInterpolator(sitk.sitkNearestNeighbor if is_mask else sitk.sitkLinear)
    resampler.SetDefaultPixelValue(beyond)
    for box in slabs(target.shape, voxels=1 << 21):  # SimpleITK copies what it is given and what it returns.
        slab = target.cropped(box)
        corners = source.indices(slab.corners())
        near = tuple(map(slice, *np.clip([corners.min(0) - 1, corners.max(0) + 3], 0, source.shape).astype(int)))
        if values[near].size and result[box].size:
            resampler.SetReferenceImage(slab.image(np.zeros((1, 1, 1))))
            resampler.SetSize(slab.shape[::-1])
            given = source.cropped(near).image(values[near].astype(kind, copy=False))
            result[box] = sitk.GetArrayFromImage(resampler.Execute(given))
    return result.view(bool) if is_mask else result
