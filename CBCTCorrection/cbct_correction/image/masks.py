"""The body and its gas, in axial slices of HU."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from cbct_correction.image.filters import dilated, in_plane, opened, smoothed
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.slabs import slabs
from cbct_correction.image.units import to_density

SKIN_HU = -500
GAS_LEVEL = 0.55
"""Of `relative_density`. Above a half, because scatter fills a CBCT's gas in."""

_EDGE_MM = 2.0
_COUCH_SHELL_MM = 5.0
_LEVEL_SIGMA_MM = 15.0


def convex_slices(mask: np.ndarray) -> np.ndarray:
    """The convex hull of the mask in each slice."""
    hulls = np.zeros(mask.shape, bool)
    columns = np.arange(mask.shape[2], dtype=np.float32)
    for plane, hull in zip(mask, hulls, strict=True):
        rows = np.flatnonzero(plane.any(1))
        if len(rows) < 2:
            continue
        left, right = plane[rows].argmax(1) - 0.25, len(columns) - 0.75 - plane[rows, ::-1].argmax(1)
        sides = ConvexHull(np.column_stack([np.tile(rows, 2), np.concatenate([left, right])])).equations
        down, across, offset = sides[np.abs(sides[:, 1]) > 1e-9].T
        span = np.arange(rows[0], rows[-1] + 1)
        crossings = (-(span[:, None] * down + offset) / across).astype(np.float32)
        first, last = crossings[:, across < 0].max(1), crossings[:, across > 0].min(1)
        hull[span] = (columns >= first[:, None]) & (columns <= last[:, None])
    return hulls


def body_mask(solid: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """What the skin encloses, from a mask such as `hu > SKIN_HU`. Thin things, like a couch's shell, are dropped."""
    body = np.zeros(solid.shape, bool)
    thick = opened(solid, in_plane(_COUCH_SHELL_MM / 2, spacing_mm))
    box = bounding_box(thick)
    for plane, filled in zip(thick[box], body[box], strict=True):
        air, _ = ndimage.label(np.pad(~plane, 1, constant_values=True))
        filled[:] = air[1:-1, 1:-1] != air[0, 0]
    return body


def reached(ct_hu: np.ndarray) -> np.ndarray:
    """Where a resampled CT has values. One that was resampled before it came here has blank slices where it ended."""
    return np.isfinite(ct_hu) & (ct_hu > SKIN_HU).any((1, 2), keepdims=True)


def tissue_density(hu: np.ndarray) -> float:
    """The density of a scan's typical tissue, which is 1 on a calibrated scanner."""
    sample = hu.flat[:: 1 + hu.size // 200_000 | 1]
    tissue = sample[sample > -700]
    return float(to_density(np.median(tissue))) if tissue.size else 1.0


def relative_density(hu: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Density over that of the soft tissue nearby in the slice, so that one threshold holds whatever the shading."""
    relative, typical = np.empty(hu.shape, np.float32), tissue_density(hu)
    steps = in_plane(_LEVEL_SIGMA_MM / 4, spacing_mm)
    sigma = np.array([0, *(_LEVEL_SIGMA_MM / spacing_mm[1:] / steps[1:])])
    for box in slabs(hu.shape):
        density = to_density(hu[box])
        sample = density[:, :: steps[1], :: steps[2]]
        level = smoothed(np.minimum(sample, 1.25 * typical), sample > 0.45 * typical, sigma)
        level[level < 0.45 * typical] = typical  # no tissue nearby
        relative[box] = density / level.repeat(steps[1], 1).repeat(steps[2], 2)[:, : hu.shape[1], : hu.shape[2]]
    return relative


def mismatched_gas(first_hu: np.ndarray, second_hu: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Where only one of two aligned scans has gas, with a margin for the blurred edge."""
    first, second = (relative_density(hu, spacing_mm) < GAS_LEVEL for hu in (first_hu, second_hu))
    return dilated(first ^ second, in_plane(_EDGE_MM, spacing_mm))
