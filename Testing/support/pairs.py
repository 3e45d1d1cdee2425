"""Tiny simulated pairs to train on."""

import numpy as np
import SimpleITK as sitk

from cbct_correction import TrainOptions

SPACING_MM = 8.0
Z, Y, X = np.mgrid[-2.5:3, -15.5:16, -15.5:16] * SPACING_MM
GAS = np.hypot(X + 30, Y) < 22

_GRID = {"spacing_mm": SPACING_MM, "slice_mm": SPACING_MM, "batch_size": 2, "device": "cpu"}
TINY = {
    "shading": _GRID | {"filters": 4},
    "unet": _GRID | {"filters": 4, "patch_size": 16},
    "res-cycle-gan": _GRID | {"filters": 2, "patch_size": 16},
}


def tiny(network, **changes):
    return TrainOptions(network=network, **({"steps": 4} | TINY[network] | changes))


def stop_in(phase):
    """A progress callback that interrupts a run, as Ctrl-C would."""

    def progress(fraction, step):
        if step.startswith(phase):
            raise KeyboardInterrupt

    return progress


def pair(seed, gas=False):
    """HU of a dark, cupped and noisy scan of a random body, and of its CT. Only the scan has any `gas`."""
    rng = np.random.default_rng(seed)
    radius = np.hypot(X / rng.uniform(100, 120), Y / rng.uniform(80, 105))
    ct = np.select([radius < 0.75, radius < 1], [50.0, -100.0], -1000)
    for x, y in rng.uniform(-45, 45, (2, 2)):
        ct[np.hypot(X - x, Y - y) < 14] = 600
    gain = rng.uniform(0.68, 0.72) + 0.08 * radius**2
    cbct = np.where(GAS & gas, 0.02, gain) * (ct + 1000) - 1000 + rng.normal(0, 8, ct.shape) * (radius < 1)
    return cbct, ct


def image(hu):
    result = sitk.GetImageFromArray(hu.round().astype(np.int16))
    result.SetSpacing([SPACING_MM] * 3)
    return result


def write_pairs(folder, count=3, extension=".nrrd", gas=False):
    for number in range(count):
        (case := folder / f"Doe_{number}").mkdir(parents=True)
        for name, hu in zip(("cbct", "ct"), pair(number, gas), strict=True):
            sitk.WriteImage(image(hu), case / f"{name}{extension}")
    return folder
