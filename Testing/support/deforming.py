"""A small body with detail everywhere, and deformations of it that are known by construction."""

import numpy as np
from scipy import ndimage

from cbct_correction.registration.deformation import Deformation
from support.bodies import GRID, X, Y, Z, body


def textured(seed=0, contrast_hu=150):
    """The body of `support.bodies`, marbled with fat."""
    hu, pattern = body(gas_mm=None), ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 2)
    return np.where((hu == 50) & (pattern > 0), hu - contrast_hu, hu).astype(np.float32)


def bulge(shift_mm, width_mm=55):
    """What lies at the centre today lay at `shift_mm` on the CT. The shift fades with distance."""
    fading = np.exp(-(X**2 + Y**2 + Z**2) / (2 * width_mm**2))
    return Deformation(GRID, np.multiply.outer(shift_mm, fading).astype(np.float32))


def deformed(values, deformation):
    return ndimage.map_coordinates(values.astype(np.float32), deformation.indices(GRID, GRID), order=1, mode="nearest")
