"""Lays a CT on the couch: chooses an isocentre, and resamples what the cone passes through."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import VoxelGrid, affine, bounding_box
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.resampling import applied, area_weights
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_density
from cbct_correction.simulation.rtk.projection import Samples

_OFF_CENTRE_MM = 25.0
_BORE_MM = 400.0
"""Nothing further from the isocentre, sideways or up and down, is projected."""
_FAINTEST_HU = -950


@dataclass(frozen=True)
class Placed:
    density: np.ndarray
    """All that the rays can meet, with the CT's end slices repeated as far as the cone reaches."""
    place: Samples
    field: Samples
    """The voxels to reconstruct, which are among those of `place` or in the air around them."""
    grid: VoxelGrid
    """Where `field` lies in the CT's coordinates."""

    def in_field(self, values: np.ndarray) -> np.ndarray:
        """`values` lie on `place`."""
        starts = np.rint(np.subtract(self.field.first_mm, self.place.first_mm) / self.place.spacing_mm).astype(int)
        margin = max(self.field.shape)
        padded = np.pad(values[starts[0] :][: self.field.shape[0]], ((0, 0), (margin, margin), (margin, margin)))
        return padded[:, starts[1] + margin :, starts[2] + margin :][:, : self.field.shape[1], : self.field.shape[2]]


def place_ct(ct: Scan, field: Samples, cone_mm: float, rng: np.random.Generator) -> Placed:
    """The gantry turns about the CT's own slice axis. `field` is centred, and rays reach over `cone_mm`."""
    own_mm, voxel_mm = ct.grid.spacing_mm, np.array(field.spacing_mm)
    centre_mm = _isocentre(ct, field.shape[0] * voxel_mm[0], field.shape[1] * voxel_mm[1], rng)
    first_mm = centre_mm + field.first_mm  # from the CT's first voxel

    z_mm = first_mm[0] + voxel_mm[0] * np.arange(field.shape[0])
    kept = np.flatnonzero((z_mm >= -own_mm[0] / 2) & (z_mm <= (len(ct.hu) - 0.5) * own_mm[0]))
    if len(kept) < 2:
        raise CBCTError(f"It is only {len(ct.hu) * own_mm[0]:g} mm long, less than two slices of the scan.")
    first_mm[0] = z_mm[kept[0]]
    field = Samples((len(kept), *field.shape[1:]), field.spacing_mm, tuple(first_mm - centre_mm))

    slab = slice(*np.clip((centre_mm[0] + np.array([-0.5, 0.5]) * cone_mm) / own_mm[0] + (-1, 3), 0, None).astype(int))
    box = bounding_box(ct.hu[slab] > _FAINTEST_HU)
    ends_mm = np.array([(-cone_mm / 2, cone_mm / 2), *((part.start - 1, part.stop) for part in box[1:])])
    ends_mm[1:] = (ends_mm[1:] * own_mm[1:, None] - centre_mm[1:, None]).clip(-_BORE_MM, _BORE_MM)
    low, high = (ends_mm.T - field.first_mm) / voxel_mm
    low, high = np.floor(low) - 1, np.ceil(high) + 1
    place = Samples(tuple((high - low + 1).astype(int)), field.spacing_mm, tuple(field.first_mm + low * voxel_mm))

    density, widths, matrices = to_density(ct.hu[slab]), np.maximum(voxel_mm / own_mm, 1), []
    for axis, (size, width) in enumerate(zip(density.shape, widths.tolist(), strict=True)):
        at = (place.axis_mm(axis) + centre_mm[axis]) / own_mm[axis] - (slab.start if axis == 0 else 0)
        matrices.append(weights := area_weights(at, width, size) / width)
        if axis == 0:  # Beyond the CT's ends lies more of the same; beyond its sides lies air.
            weights[np.arange(len(at)), np.where(at < size / 2, 0, -1)] += 1 - weights.sum(1)
    to_ct = affine(np.diag((voxel_mm / own_mm)[::-1]), (first_mm / own_mm)[::-1])
    return Placed(applied(matrices, density), place, field, VoxelGrid(field.shape, ct.grid.to_world @ to_ct))


def _isocentre(ct: Scan, length_mm: float, width_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Near the middle of the body, wherever that lies in the image. In mm from the first voxel."""
    steps = np.maximum(np.rint(3 / ct.grid.spacing_mm), 1).astype(int)
    step_mm = steps * ct.grid.spacing_mm
    body = body_mask(ct.hu[:: steps[0], :: steps[1], :: steps[2]] > SKIN_HU, step_mm)
    if not body.any():
        raise CBCTError("It holds no body.")
    z_mm = np.flatnonzero(body.any((1, 2))) * step_mm[0]
    middle_mm = (z_mm[0] + z_mm[-1]) / 2 + rng.triangular(-1, 0, 1) * max(z_mm[-1] - z_mm[0] - length_mm, 0) / 2
    middle_mm = z_mm[np.abs(z_mm - middle_mm).argmin()]
    near = np.abs(np.arange(len(body)) * step_mm[0] - middle_mm) <= length_mm / 2
    in_plane_mm = ndimage.center_of_mass(body[near].sum(0)) * step_mm[1:]
    return np.array([middle_mm, *in_plane_mm + rng.uniform(-1, 1, 2) * min(_OFF_CENTRE_MM, width_mm / 16)])
