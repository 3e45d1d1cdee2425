"""A small body whose values are known by construction. Needs no torch."""

import numpy as np
from scipy.spatial.transform import Rotation

from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.scan import Scan

GRID = VoxelGrid((24, 72, 88), affine(np.diag([3.0, 3.0, 3.0]), (-130.5, -106.5, -34.5)))
X, Y, Z = np.moveaxis(GRID.positions(np.moveaxis(np.indices(GRID.shape), 0, -1)), -1, 0)
GAS_MM = (-40, 20, 0)


def ball(centre_mm, radius_mm):
    return np.linalg.norm(np.stack([X, Y, Z], axis=-1) - centre_mm, axis=-1) < radius_mm


def body(half_width_mm=120, gas_mm=GAS_MM, noise_hu=0.0):
    """Muscle (50 HU) in a coat of fat (-100), with three balls of bone (700) and one of gas."""
    outline = np.hypot(X / half_width_mm, Y / (half_width_mm - 30)) < 1
    hu = np.select([np.hypot(X / 80, Y / 55) < 1, outline], [50.0, -100.0], -1000)
    for centre in ((35, 25, -10), (-45, -20, 8), (20, -30, 15)):
        hu[ball(centre, 13)] = 700
    if gas_mm:
        hu[ball(gas_mm, 12)] = -1000
    return (hu + np.random.default_rng(0).normal(0, noise_hu, hu.shape) * (hu > -1000)).astype(np.float32)


def shaded(hu, field_mm=np.inf):
    gain = 0.7 + 0.15 * (X**2 + Y**2) / 120**2 + Y / 1000
    return np.where(np.hypot(X, Y) < field_mm, (hu + 1000) * gain - 1000, -1000).astype(np.float32)


def image(hu, moved_by=None):
    return (GRID if moved_by is None else GRID.moved(moved_by)).image(hu)


def scan(hu):
    return Scan.of(image(hu))


def rigid(degrees=(0, 0, 0), shift_mm=(0, 0, 0)):
    return affine(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift_mm)


def voxels_of(roi):
    mask = np.zeros(GRID.shape, bool)
    box, inside = roi.on(GRID)
    mask[box] = inside
    return mask
