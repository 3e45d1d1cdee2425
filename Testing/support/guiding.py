"""A small patient with a planning CT, and scans of later days whose truth is known by construction."""

import numpy as np
from scipy import ndimage

from support.bodies import X, Y, Z, ball, body, image, rigid, shaded

SETUP = rigid((2, -2, 3), (9, -6, 4))
SCANNED = abs(Z) < 22


def patient(seed=0, **change):
    """The body of `support.bodies`, with a spine whose pattern is the patient's own."""
    hu = body(**change)
    pattern = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=hu.shape), 1.2)
    return np.where(np.hypot(X, Y - 30) < 22, np.where(pattern > 0, 600, 100), hu).astype(np.float32)


def planning_ct(hu=None):
    return image(patient() if hu is None else hu, SETUP)


def cbct(hu, field_mm=np.inf):
    """Shaded, noisy, and shorter than the CT."""
    noise = np.random.default_rng(1).normal(0, 8, hu.shape) * (hu > -1000)
    return image(np.where(SCANNED, shaded(hu + noise, field_mm), -1000).round().astype(np.int16))


def with_ball(hu, centre_mm, radius_mm, value_hu):
    return np.where(ball(centre_mm, radius_mm), np.float32(value_hu), hu)
