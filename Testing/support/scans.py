"""Small generated scans."""

from functools import cache

import numpy as np
import SimpleITK as sitk

from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.record import Record
from cbct_correction.simulation.fast.whole_scan import as_image, in_field, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso


def voxels(image):
    return sitk.GetArrayFromImage(image).astype(np.float32)


def like(image, values):
    result = sitk.GetImageFromArray(values)
    result.CopyInformation(image)
    return result


def small_pair(diameter_mm=370):
    """A shaded scan of the torso phantom, 128x128x20, and its CT."""
    return tuple(sitk.Image(image) for image in _small_pair(diameter_mm))


@cache
def _small_pair(diameter_mm):
    grid = Grid.centred(20, 4.0, 128, 3.0)
    density = torso(grid)
    scan = 0.85 * simulate_scan(density, grid, diameter_mm, seed=10, noise_hu=10)
    return as_image(scan, grid), as_image(density * in_field(grid, diameter_mm), grid)


def tiny_scan(seed=0, cut=False):
    """HU of a shaded, noisy body of 5x32x32 voxels, which the default model corrects in no time."""
    y, x = np.mgrid[-15.5:16, -15.5:16]
    body = (x / (40 if cut else 11)) ** 2 + (y / 8) ** 2 < 1
    shaded = -250 + 0.8 * (x**2 + y**2) + np.random.default_rng(seed).normal(0, 15, (5, 32, 32))
    return np.where(body, shaded, -1000).astype(np.int16)


TINY_SPACING_MM = (4.0, 6.0, 6.0)


def guided_by(image, ct):
    return Record.of(image).guide == fingerprint(ct)
