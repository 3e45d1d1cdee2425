"""A smooth displacement field, held on a coarse grid of nodes."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.points import values_at
from cbct_correction.image.resampling import applied, interpolating


@dataclass(frozen=True)
class Deformation:
    nodes: VoxelGrid
    shifts_mm: np.ndarray
    """[3, z, y, x], from a place in the scan to the same tissue in the reference, in LPS."""

    @classmethod
    def none(cls, nodes: VoxelGrid) -> Self:
        return cls(nodes, np.zeros((3, *nodes.shape), np.float32))

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The shifts at [n, 3] positions in the scan."""
        return np.array([values_at(part, self.nodes, positions) for part in self.shifts_mm]).T

    def least_jacobian(self) -> float:
        """The least ratio of volume in the reference to that in the scan, at any corner of a cell. Below 0 it folds."""
        shifts = np.tensordot(np.linalg.inv(self.nodes.to_world)[2::-1, :3], self.shifts_mm, 1)
        moved = (np.indices(self.nodes.shape) + shifts).astype(np.float32)
        least, cells = np.inf, (slice(None), *(slice(size - 1) for size in self.nodes.shape))
        for signs in itertools.product((1, -1), repeat=3):
            turned = moved[:, :: signs[0], :: signs[1], :: signs[2]]
            a, b, c = (np.diff(turned, axis=axis)[cells] for axis in (1, 2, 3))
            least = min(least, float(((a * np.cross(b, c, axis=0)).sum(0) * np.prod(signs)).min()))
        return least

    def indices(self, target: VoxelGrid, reference: VoxelGrid) -> np.ndarray:
        """[3, z, y, x]: where in `reference` the voxels of `target` are. `target` has the scan's axes."""
        to_reference = np.linalg.inv(reference.to_world)
        shifts = np.tensordot(to_reference[2::-1, :3], self.shifts_mm, 1).astype(np.float32)
        places = applied(interpolating(self.nodes, target), shifts)
        for place, row in zip(places, (to_reference @ target.to_world)[2::-1], strict=True):
            k, j, i = np.ix_(*(step * np.arange(size) for step, size in zip(row[2::-1], target.shape, strict=True)))
            place += (j + i + row[3]).astype(np.float32)
            place += k.astype(np.float32)
        return places
