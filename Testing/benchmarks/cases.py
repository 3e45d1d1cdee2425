"""The scans that the benchmarks run on."""

import numpy as np
import torch
from scipy import ndimage

from cbct_correction import CorrectionOptions
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.image.units import to_density
from cbct_correction.simulation.fast.whole_scan import as_image, in_field, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso
from support.scans import voxels

SIZES = [(256, 64), (512, 93), (1024, 233)]
"""Pixels across and slices of the scans that are timed. The last has ten times the voxels of the second."""


def _grid(size, slices):
    return Grid.centred(slices, 186 / slices, size, 460 / size)


def scan(size, slices):
    grid = _grid(size, slices)
    return as_image(simulate_scan(torso(grid), grid, 460, seed=1), grid)


def truth(size, slices):
    return as_image(torso(grid := _grid(size, slices)), grid)


def corrected(image, model):
    return run_correction(image, model, CorrectionOptions(device="cpu")).image


def body_of(hu):
    """Inside the skin, lungs and gas included."""
    return np.stack([ndimage.binary_fill_holes(ndimage.binary_opening(plane > -400, iterations=2)) for plane in hu])


def simulated_pair(ct, rng, error_range_hu=(100, 300)):
    """A scan of a random 160 mm of `ct` by random scanners, until one has its error in the range; and the truth."""
    pixel_mm, _, slice_mm = ct.GetSpacing()
    density = to_density(voxels(ct)).clip(min=0)
    count, size = min(len(density), int(160 / slice_mm)), int(510 / pixel_mm)
    start = rng.integers(len(density) - count + 1)
    density = density[start : start + count]
    corner = np.round(ndimage.center_of_mass(density.mean(0) > 0.5)).astype(int) - size // 2 + size
    density = np.pad(density, ((0, 0), (size, size), (size, size)))
    density = torch.from_numpy(density[:, corner[0] : corner[0] + size, corner[1] : corner[1] + size].copy())
    grid, whole_body = Grid.centred(count, slice_mm, size, pixel_mm), body_of(density.numpy() * 1e3 - 1e3)
    while True:
        diameter_mm, seed = float(rng.choice([250, 270, 410, 460])), int(rng.integers(2**31))
        in_view = in_field(grid, diameter_mm)
        body = whole_body & in_view.numpy()
        cbct, truth = as_image(simulate_scan(density, grid, diameter_mm, seed), grid), as_image(density * in_view, grid)
        if error_range_hu[0] <= np.abs(voxels(cbct) - voxels(truth))[body].mean() <= error_range_hu[1]:
            return cbct, truth, body
