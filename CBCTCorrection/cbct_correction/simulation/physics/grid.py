"""Voxel positions around the isocentre, and the shapes that are drawn on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Grid:
    """Positions in mm that broadcast to [z, y, x]: z to the head, y to the back, x to the left."""

    z: Tensor
    y: Tensor
    x: Tensor
    pixel_mm: float
    slice_mm: float

    @classmethod
    def centred(cls, depth: int, slice_mm: float, size: int, pixel_mm: float, device: str = "cpu") -> "Grid":
        """`depth` slices of `size` x `size` pixels."""
        point = torch.zeros(1, 1, 1, device=device)
        return cls(point, point, point, pixel_mm, slice_mm).resized((depth, size, size))

    def resized(self, shape: Sequence[int]) -> "Grid":
        """A centred grid of the same voxels."""
        z, y, x = (torch.arange(count, device=self.x.device) - (count - 1) / 2 for count in shape)
        across = (y.view(1, -1, 1) * self.pixel_mm, x.view(1, 1, -1) * self.pixel_mm)
        return Grid(z.view(-1, 1, 1) * self.slice_mm, *across, self.pixel_mm, self.slice_mm)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.z.shape[0], self.y.shape[1], self.x.shape[2]

    @cached_property
    def radius(self) -> Tensor:
        return torch.hypot(self.y, self.x)

    @cached_property
    def angle(self) -> Tensor:
        return torch.atan2(self.y, self.x)

    def position(self, index: tuple[int, ...]) -> Point:
        return float(self.z[index[0], 0, 0]), float(self.y[0, index[1], 0]), float(self.x[0, 0, index[2]])

    def inside(self, depth_mm: Tensor) -> Tensor:
        """The share of each voxel that a shape fills, from its signed depth below the shape's surface."""
        return (depth_mm / self.pixel_mm + 0.5).clamp_(0, 1)

    def ellipsoid(self, centre: Point, radii: Point) -> Tensor:
        """An infinite z radius gives a cylinder."""
        z, y, x = (((axis - c) / r) ** 2 for axis, c, r in zip((self.z, self.y, self.x), centre, radii, strict=True))
        squared = y + x if np.isinf(radii[0]) else z + y + x
        return self.inside((1 - squared.sqrt_()) * min(radii))


def gaussian_matrix(size: int, sigma_px: Tensor | float, device: torch.device) -> Tensor:
    """Blurs an axis by one matrix product, which is faster than a convolution at these sizes."""
    index = torch.arange(size, device=device)
    weights = torch.exp(-0.5 * ((index[:, None] - index) / sigma_px).clamp(-8, 8) ** 2)
    return weights / weights[..., size // 2, None, :].sum(-1, keepdim=True)


def blur(slices: Tensor, sigma_px: Tensor | float) -> Tensor:
    """Square slices, by one width or by one for each slab of a batch."""
    matrix = gaussian_matrix(slices.shape[-1], sigma_px, slices.device)
    return matrix @ slices @ matrix
