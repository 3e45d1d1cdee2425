"""Voxel positions around the isocentre, and the shapes and smooth fields that are drawn on them."""

from dataclasses import dataclass
from functools import lru_cache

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

    @classmethod
    def centred(cls, z_mm: Tensor, size: int, pixel_mm: float) -> "Grid":
        axis = centred_axis(size, pixel_mm)
        return cls(z_mm.float().view(-1, 1, 1), axis.view(1, -1, 1), axis.view(1, 1, -1), pixel_mm)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.z.numel(), self.y.numel(), self.x.numel()

    @property
    def radius(self) -> Tensor:
        return torch.hypot(self.y, self.x)

    @property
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

    def smooth_noise(self, rng: np.random.Generator, width_mm: float, length_mm: float) -> Tensor:
        """A random field of unit variance, correlated over `width_mm` in plane and `length_mm` along z."""
        z, y, x = (
            _bumps(axis.flatten(), scale, rng.random())
            for axis, scale in ((self.z, length_mm), (self.y, width_mm), (self.x, width_mm))
        )
        return torch.tensordot(z, y @ noise(rng, z.shape[1], y.shape[1], x.shape[1]) @ x.T, 1)


def centred_axis(size: int, pixel_mm: float) -> Tensor:
    return (torch.arange(size) - (size - 1) / 2) * pixel_mm


def noise(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wave(rng: np.random.Generator, angle: Tensor, harmonics: int) -> Tensor:
    """A random smooth periodic function of `angle`, with zero mean and unit variance."""
    orders = torch.arange(1, harmonics + 1)
    phases = angle[..., None] * orders + torch.from_numpy(rng.uniform(0, 2 * np.pi, harmonics)).float()
    return phases.cos() @ noise(rng, harmonics) * (2 / harmonics) ** 0.5


@lru_cache(maxsize=64)
def gaussian_matrix(size: int, sigma_px: float) -> Tensor:
    """Blurs an axis by one matrix product, which is faster than a convolution at these sizes."""
    index = torch.arange(size)
    weights = torch.exp(-0.5 * ((index[:, None] - index) / sigma_px).clamp(-8, 8) ** 2)
    return weights / weights[size // 2].sum()


def blur(slices: Tensor, sigma_px: float) -> Tensor:
    return gaussian_matrix(slices.shape[-2], sigma_px) @ slices @ gaussian_matrix(slices.shape[-1], sigma_px)


def _bumps(axis: Tensor, scale_mm: float, phase: float) -> Tensor:
    knots = torch.arange(float(axis.min()) - (1 + phase) * scale_mm, float(axis.max()) + 2 * scale_mm, scale_mm)
    weights = torch.exp(-(((axis[:, None] - knots) / scale_mm).clamp(-6, 6) ** 2))
    return weights / weights.norm(dim=1, keepdim=True)
