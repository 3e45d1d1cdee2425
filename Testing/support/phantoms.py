"""Generated scans of a CatPhan 504 and of a density phantom."""

import numpy as np

from cbct_correction.image.grid import VoxelGrid, affine, transformed

INSERTS = {"Air": -90, "PMP": -120, "LDPE": 180, "Polystyrene": 120, "Acrylic": 60, "Delrin": 0, "Teflon": -60}
NOMINAL_HU = (-1000, -196, -104, -47, 115, 365, 1000)
RODS = {(95, 0): -700, (0, -70): 1200, (-95, 0): -90, (0, 70): 450, (40, -30): 60, (-45, 25): 220}


def catphan(pose, gain=1.0):
    grid = VoxelGrid((52, 160, 160), affine(np.diag([1.5, 1.5, 3.5]), (-120, -120, -90)))
    places = grid.positions(np.moveaxis(np.indices(grid.shape), 0, -1))
    x, y, z = np.moveaxis(transformed(np.linalg.inv(pose), places), -1, 0)
    hu = np.where(np.hypot(x, y) < 100, np.where(z < -40, 0.0, 95), -1000)
    for degrees, value in zip(INSERTS.values(), NOMINAL_HU, strict=True):
        hu[(abs(x + 1j * y - 58.7 * np.exp(1j * np.radians(degrees))) < 6.1) & (abs(z) < 12.5)] = value
    return grid.image((hu + 1000) * gain - 1000)


def density_phantom(pose, gain=1.0, on_a_stand=False):
    """An oval slab of water, 60 mm thick, with rods of 28 mm."""
    grid = VoxelGrid((24, 130, 160), affine(np.diag([2.0, 2.0, 4.0]), (-160, -130, -46)))
    x, y, z = transformed(np.linalg.inv(pose), grid.positions(np.indices(grid.shape).T)).T
    hu = np.where((np.hypot(x / 135, y / 105) < 1) | (on_a_stand & (abs(x) < 70) & (abs(y - 105) < 18)), 0.0, -1000)
    for centre, value in RODS.items():
        hu[np.hypot(x - centre[0], y - centre[1]) < 14] = value
    hu[abs(z) > 30] = -1000
    return grid.image((hu + 1000) * gain - 1000 + np.random.default_rng(0).normal(0, 10, hu.shape))
