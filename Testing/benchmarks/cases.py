"""The scans that the benchmarks run on."""

import numpy as np
import torch
from scipy import ndimage

from cbct_correction import CorrectionOptions
from cbct_correction.correction.workflow import run_correction
from cbct_correction.simulation.field import Field
from cbct_correction.simulation.grid import Grid, centred_axis
from cbct_correction.simulation.scan import as_image, simulate_scan
from cbct_correction.units import to_density
from support.scans import voxels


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
    grid, whole_body = Grid.centred(centred_axis(count, slice_mm), size, pixel_mm), body_of(density.numpy() * 1e3 - 1e3)
    while True:
        field = Field.random(rng, rng.choice([250, 270, 410, 460]))
        in_view = field.mask(grid).round()
        body = whole_body & (in_view.numpy() > 0)
        cbct, truth = as_image(simulate_scan(density, grid, field, rng), grid), as_image(density * in_view, grid)
        if error_range_hu[0] <= np.abs(voxels(cbct) - voxels(truth))[body].mean() <= error_range_hu[1]:
            return cbct, truth, body
