"""Dose-volume histograms, from the dose at evenly spread points in a structure."""

import numpy as np

from cbct_correction.dose.grids import covering
from cbct_correction.dose.results import DoseStatistics
from cbct_correction.image.grid import VoxelGrid

VOLUME_PERCENT = np.linspace(100, 0, 201)
_POINTS = 200_000


def sampling_grid(slices: VoxelGrid, corners_mm: np.ndarray) -> VoxelGrid:
    """Fine voxels that fill the box of a structure, however small it is. They divide the `slices` it is drawn on."""
    extent_mm = np.maximum(np.ptp(slices.indices(corners_mm), axis=0), 1) * slices.spacing_mm
    slice_mm = slices.spacing_mm[0] / np.ceil(slices.spacing_mm[0] / np.cbrt(extent_mm.prod() / _POINTS))
    pixel_mm = np.sqrt(extent_mm.prod() / _POINTS / slice_mm)
    return covering(slices, corners_mm, np.array([slice_mm, pixel_mm, pixel_mm]))


def histogram(gy: np.ndarray) -> np.ndarray:
    """The dose that each of `VOLUME_PERCENT` gets at least."""
    return np.percentile(gy, 100 - VOLUME_PERCENT)


def statistics(gy: np.ndarray) -> DoseStatistics:
    mean, d95, d2 = (round(float(value), 3) for value in (gy.mean(dtype=float), *np.percentile(gy, (5, 98))))
    return DoseStatistics(mean=mean, d95=d95, d2=d2)
