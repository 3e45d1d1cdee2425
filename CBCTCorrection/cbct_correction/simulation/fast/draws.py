"""Random numbers, fields and shapes for a batch of slabs. Nothing here waits for the device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import Grid, blur

_CANDIDATES_ACROSS = 64


class Place(NamedTuple):
    """A point of each slab, in mm."""

    z: Tensor
    y: Tensor
    x: Tensor
    found: Tensor
    """0 in a slab that has no such point."""


class Draws:
    """Every number is drawn once for each slab, as [batch, 1, 1, 1]. The same seed gives the same numbers."""

    def __init__(self, batch: int, grid: Grid, seed: int) -> None:
        self.batch, self.grid, self.device = batch, grid, grid.x.device
        self._generator = torch.Generator(self.device).manual_seed(seed)

    def noise(self, *shape: int) -> Tensor:
        """Standard normal values, [batch, *shape]."""
        return torch.randn(self.batch, *shape, device=self.device, generator=self._generator)

    def uniform(self, low: float = 0, high: float = 1) -> Tensor:
        return torch.empty(self.batch, 1, 1, 1, device=self.device).uniform_(low, high, generator=self._generator)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp_()

    def normal(self, mean: float, deviation: float) -> Tensor:
        return mean + deviation * self.noise(1, 1, 1)

    def chance(self, share: float) -> Tensor:
        """1 for this share of the slabs, and 0 for the rest."""
        return (self.uniform() < share).float()

    def either(self, share: float, first: Tensor | float, second: Tensor | float) -> Tensor:
        """`first` for this share of the slabs, and `second` for the rest."""
        return torch.where(self.uniform() < share, first, second)

    def sign(self) -> Tensor:
        return self.either(0.5, 1.0, -1.0)

    def wave(self, angle: Tensor, harmonics: int) -> Tensor:
        """A smooth periodic function of `angle`, with zero mean and unit variance."""
        orders = torch.arange(1, harmonics + 1, device=self.device)
        phases = angle[..., None] * orders + math.tau * self.noise(1, 1, 1, harmonics)
        return (phases.cos() * self.noise(1, 1, 1, harmonics)).sum(-1) * (2 / harmonics) ** 0.5

    def smooth(self, width_mm: float, length_mm: float) -> Tensor:
        """A field of unit variance, correlated over `width_mm` in plane and `length_mm` along z."""
        across = self._bumps(self.grid.x.numel(), self.grid.pixel_mm, width_mm)
        along = self._bumps(self.grid.z.numel(), self.grid.slice_mm, length_mm)
        knots = self.noise(along.shape[1], across.shape[1] ** 2)
        return across @ (along @ knots).unflatten(2, (across.shape[1], -1)) @ across.T

    def blur(self, slabs: Tensor, sigma_mm: Tensor | float) -> Tensor:
        return blur(slabs, sigma_mm / self.grid.pixel_mm)

    def places(self, allowed: Tensor, count: int) -> list[Place]:
        """Random points at which `allowed` holds."""
        step = max(1, allowed.shape[3] // _CANDIDATES_ACROSS)
        candidates = allowed[:, :, ::step, ::step]
        score, index = (candidates * self.noise(*candidates.shape[1:]).sigmoid_()).flatten(1).topk(count)
        axes = torch.broadcast_tensors(self.grid.z, self.grid.y[:, ::step], self.grid.x[..., ::step])
        columns = torch.stack([*(axis.flatten()[index] for axis in axes), (score > 0).float()])
        return [Place(*place) for place in columns[..., None, None, None].unbind(2)]

    def blob(self, place: Place, radius_mm: Tensor, length_mm: Tensor, dents: Tensor | float = 1.0) -> Tensor:
        """The share of each voxel inside an ellipsoid, turned in plane, whose radius `dents` multiplies."""
        z, y, x = self.grid.z - place.z, self.grid.y - place.y, self.grid.x - place.x
        turn, squash = self.uniform(0, math.pi), self.log_uniform(0.7, 1.4)
        plane = ((y * turn.cos() + x * turn.sin()) * squash) ** 2 + ((x * turn.cos() - y * turn.sin()) / squash) ** 2
        distance = (plane + (z * radius_mm / length_mm) ** 2).sqrt_()
        return self.grid.inside(radius_mm * dents - distance) * place.found

    def dents(self) -> Tensor:
        """What makes a `blob` irregular."""
        return 1 + self.chance(0.7) * self.uniform(0, 0.3) * self.smooth(14, 20)

    def _bumps(self, size: int, step_mm: float, scale_mm: float) -> Tensor:
        positions = torch.arange(size, device=self.device) * (step_mm / scale_mm)
        knots = torch.arange(-2, size * step_mm / scale_mm + 2, device=self.device) + self.uniform()[0, 0]
        weights = bell(positions[:, None] - knots)
        return weights / weights.norm(dim=1, keepdim=True)


def bell(x: Tensor) -> Tensor:
    """exp(-x²), kept out of the subnormal numbers that make a CPU slow."""
    return torch.exp(-(x.clamp(-6, 6) ** 2))
