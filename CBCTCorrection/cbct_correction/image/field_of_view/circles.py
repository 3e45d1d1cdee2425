"""The circles that may bound what a slice shows. Imports neither scipy nor torch, as `correct` needs it."""

from collections.abc import Iterator

import numpy as np

_RADII_MM = (60.0, 400.0)
_MAX_DRIFT_MM = 8.0  # Of the field's centre along a scan that was rotated onto its CT.


def outline_mm(mask: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """The first and last pixel of each row and column, as the complex numbers y + ix."""
    points = []
    for lines, order in ((mask, 1), (mask.T.copy(), -1)):
        used = np.flatnonzero(lines.any(axis=1))
        for ends in (lines.argmax(axis=1), lines.shape[1] - 1 - lines[:, ::-1].argmax(axis=1)):
            points.append(np.column_stack([used, ends[used]])[:, ::order])
    return (np.concatenate(points) * pixel_mm).astype(np.float32, order="C").view(np.complex64).ravel()


def enclosing_circles(
    points: np.ndarray, everything: np.ndarray, pixel_mm: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Centres and radii of the circles that run through most `points` and hold them all, and `everything` too."""
    directions = np.exp(2j * np.pi * np.arange(120) / 120).astype(np.complex64)
    ring = points[(directions[:, None] * points).real.argmax(axis=1)]
    hull = np.unique(ring)
    # Candidates pass through three points of the convex hull, which span from 18 to 240 degrees.
    a, b, c = (np.concatenate([np.roll(ring, side * stride) for stride in (3, 6, 12, 24, 40)]) for side in (-1, 0, 1))
    with np.errstate(all="ignore"):  # Points in a line give no circle, and drop out below.
        ratio = (c - a) / (b - a)
        centres = a + (b - a) * (ratio - abs(ratio) ** 2) / (2j * ratio.imag)
        radii = abs(hull - centres[:, None]).max(axis=1)
        fits = (radii < abs(a - centres) + pixel_mm / 2) & (radii > _RADII_MM[0]) & (radii < _RADII_MM[1])
    if not fits.any():
        return
    centres, radii = centres[fits], radii[fits]
    gaps = radii[:, None] - abs(points[:: 1 + len(points) // 400] - centres[:, None])
    closeness = np.maximum(1.5 * pixel_mm - gaps, 0)
    for _ in range(3):  # A flat back or belly can follow a circle for longer than a cut on one side does.
        best = closeness.sum(axis=1).argmax()
        if abs(everything - centres[best]).max() < radii[best] + _MAX_DRIFT_MM:
            yield np.array([centres[best].real, centres[best].imag]), float(radii[best])
        closeness[:, closeness[best] > 0] = 0
