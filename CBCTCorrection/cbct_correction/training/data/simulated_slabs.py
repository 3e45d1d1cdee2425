"""An endless, repeatable stream of simulated training batches."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from cbct_correction.datasets.manifest import Subject
from cbct_correction.models.network import CEILING
from cbct_correction.simulation.physics import additions, phantoms, projector
from cbct_correction.simulation.physics.field import Field
from cbct_correction.simulation.physics.grid import Grid, blur, log_uniform, noise
from cbct_correction.simulation.physics.shading import random_shading
from cbct_correction.training.data.ct_slabs import SlabSource

VOXEL_MM = (6.0, projector.PIXEL_MM, projector.PIXEL_MM)
DEPTH = 8

_DIAMETERS_MM = ((170, 290), (310, 500))
_CYLINDERS, _TORSOS = 0.07, 0.015
_CLEAN = 0.13
_GOOD_ENOUGH = {"patient": 0.012, "cylinder": 0.05}
"""A scan with less mean error is its own target. A phantom's plastic is unknown, so more doubt is left to it."""


class SimulatedSlabs(Dataset[dict[str, Tensor]]):
    """Item `step` is a whole batch of [batch, 1, depth, y, x] tensors, and depends only on the seed and the step.

    A slab serves in `reuse` batches, cut and mirrored differently, which leaves more of a small CPU for learning.
    """

    def __init__(
        self, subjects: list[Subject], batch_size: int, multiple: int, seed: int, depth: int = DEPTH, reuse: int = 1
    ) -> None:
        self._anatomies = [SlabSource(subject.path, VOXEL_MM) for subject in subjects]
        per_site = Counter(subject.site for subject in subjects)
        # Sites count equally, unless they have very few subjects.
        shares = np.array([min(1, 3 / per_site[subject.site]) for subject in subjects])
        self._shares = shares / shares.sum()
        self._batch_size, self._multiple, self._seed, self._depth, self._reuse = (
            batch_size,
            multiple,
            seed,
            depth,
            reuse,
        )
        self._recent: list[dict[int, Tensor]] = [{} for _ in _DIAMETERS_MM]

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        turn, width = divmod(step, len(_DIAMETERS_MM))  # one kind of field a batch, so that little of it is padding
        first, kept = turn * self._batch_size // self._reuse, self._recent[width]
        numbers = range(first, first + self._batch_size)
        self._recent[width] = {n: kept[n] if n in kept else self._numbered(width, n) for n in numbers}
        rng = np.random.default_rng([self._seed, step])
        slabs = [
            slab.narrow(1, int(rng.integers(DEPTH - self._depth + 1)), self._depth).flip([3] * int(rng.integers(2)))
            for slab in self._recent[width].values()
        ]
        scan, target, lesions = _cropped(slabs, self._multiple, rng).split(1, 1)
        return {"scan": scan, "target": target, "lesions": lesions, "seed": torch.tensor(rng.integers(2**62))}

    def _numbered(self, width: int, number: int) -> Tensor:
        rng = np.random.default_rng([self._seed, number, width + 1])
        return self._slab(Field.random(rng, rng.uniform(*_DIAMETERS_MM[width])), rng)

    def _slab(self, field: Field, rng: np.random.Generator) -> Tensor:
        slab_mm = DEPTH * VOXEL_MM[0]
        z_mm = (torch.arange(DEPTH) - (DEPTH - 1) / 2) * VOXEL_MM[0]
        middle_mm = np.clip(rng.uniform(-0.55, 0.55), -0.5, 0.5) * (field.length_mm - slab_mm)
        grid = Grid.centred(z_mm + middle_mm, projector.SIZE, projector.PIXEL_MM)

        kind = "cylinder" if rng.random() < _CYLINDERS else "patient"
        if kind == "cylinder":
            density, lesions = phantoms.random_cylinder(grid, rng), torch.zeros(grid.shape)
        else:
            density, lesions = self._patient(grid, rng)
        if rng.random() < 0.5:
            density = additions.add_couch(density, grid, rng)

        in_view = field.mask(grid)
        if rng.random() < _CLEAN:
            scan = density
            if field.half_fan and rng.random() < 0.5:
                in_view = torch.ones(grid.shape)
        else:
            mild = rng.random() < (0.55 if kind == "cylinder" else 0.17)
            severity = rng.uniform(0.05, 0.5) if mild else rng.uniform(0.55, 1.2)
            scan = random_shading(density, grid, field, rng).scaled(severity).apply(density).clamp_(min=0)
            if rng.random() < 0.35:  # glare, which takes more contrast from thin bone than coarse projections can
                scan = torch.lerp(scan, blur(scan, int(rng.integers(2, 9))), severity * rng.uniform(0, 0.18))
            body = (density > 0.5) * in_view
            if ((scan - density).abs() * body).sum() < _GOOD_ENOUGH[kind] * body.sum():
                density = scan

        grain = noise(rng, *grid.shape) * log_uniform(rng, 0.001, 0.025) * (0.3 + density.clamp(max=1))
        slab = torch.stack([scan + grain, density + grain, lesions]).clamp_(0, CEILING) * in_view
        if rng.random() < 0.05:  # a short stack, which the tiler pads by repeating its last slice
            slab = slab[:, torch.arange(DEPTH).clamp(max=int(rng.integers(DEPTH - 1)))]
        return slab

    def _patient(self, grid: Grid, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        if rng.random() < _TORSOS:
            scale, (y, x) = rng.uniform(0.85, 1.2), rng.normal(0, 20, 2)
            density = phantoms.torso(Grid(grid.z, grid.y * scale + y, grid.x * scale + x, grid.pixel_mm))
        else:
            density = self._anatomies[rng.choice(len(self._anatomies), p=self._shares)].random_slab(grid, rng)
        density = torch.lerp(density, blur(density, 0.7), rng.uniform(-0.7, 0.5)).clamp_(min=0)
        if rng.random() < 0.15:
            density = additions.add_fat(density)
        density = additions.vary_contrast(density, rng)
        if rng.random() < 0.2:
            density = additions.add_gas(density, grid, rng)
        density, lesions = additions.add_lesions(density, grid, rng, int(rng.integers(5)))
        if rng.random() < 0.15:
            density = additions.add_metal(density, grid, rng)
        if rng.random() < 0.2:
            density = additions.add_mask(density, rng)
        return density, lesions


def _cropped(slabs: list[Tensor], multiple: int, rng: np.random.Generator) -> Tensor:
    """Stacks the slabs, each cut to the smallest window that holds the tissue of any."""
    for axis, others in ((2, (0, 2)), (3, (0, 1))):
        occupied = [np.flatnonzero(slab[1].amax(others).numpy() > 0.6) for slab in slabs]
        spans = [(int(found[0]), int(found[-1]) + 1) if len(found) else (0, 1) for found in occupied]
        size = -(-max(end - start for start, end in spans) // multiple) * multiple
        starts = [rng.integers(max(end - size, 0), min(start, projector.SIZE - size) + 1) for start, end in spans]
        slabs = [slab.narrow(axis, int(start), size) for slab, start in zip(slabs, starts, strict=True)]
    return torch.stack(slabs)
