"""A smooth displacement field, held on a coarse grid of nodes."""

from dataclasses import dataclass

import numpy as np

from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.resampling import applied, interpolating


@dataclass(frozen=True)
class Deformation:
    nodes: VoxelGrid
    shifts_mm: np.ndarray
    """[3, z, y, x], from a place in the scan to the same tissue in the reference, in LPS."""

    def indices(self, target: VoxelGrid, reference: VoxelGrid) -> np.ndarray:
        """[3, z, y, x]: where in `reference` the voxels of `target` are, which has the scan's axes."""
        to_reference = np.linalg.inv(reference.to_world)
        shifts = np.tensordot(to_reference[2::-1, :3], self.shifts_mm, 1).astype(np.float32)
        places = applied(interpolating(self.nodes, target), shifts)
        for place, row in zip(places, (to_reference @ target.to_world)[2::-1], strict=True):
            k, j, i = (
                index * step for index, step in zip(np.indices(target.shape, sparse=True), row[2::-1], strict=True)
            )
            place += (j + i + row[3]).astype(np.float32)
            place += k.astype(np.float32)
        return places
