"""Cylinders that may be the edge of the field of view. A place in a slice is y + ix, as in `outline`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cbct_correction.image.field_of_view.outline import Outline

_SMALLEST_MM, _LARGEST_MM = 75.0, 280.0
"""The radii of cone-beam scanners' fields."""
_MAX_TILT = 0.1
_DAMPING = np.diag([0.01, 0.01, 1e3, 1e3, 0.01])
"""Keeps the tilt from running away on a cut that spans few slices."""


@dataclass(frozen=True)
class Cylinder:
    centre_mm: complex
    """In the first slice."""
    radius_mm: float
    tilt: complex = 0j
    """How far the centre moves for each millimetre along z, in a scan that was rotated onto its CT."""

    def depth_mm(self, place_mm: np.ndarray, height_mm: np.ndarray | float = 0.0) -> np.ndarray:
        """How far inside the places lie."""
        return self.radius_mm - abs(place_mm - self.centre_mm - (self.tilt and self.tilt * height_mm))


def enclosing_circles(points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and radii of circles around the points. They are centred by triples of the hull, and on a lattice."""
    directions = np.exp(2j * np.pi * np.arange(180) / 180).astype(np.complex64)
    hull = points_mm[(directions[:, None] * points_mm).real.argmax(axis=1)]
    a, b, c = (np.concatenate([np.roll(hull, side * gap) for gap in (4, 8, 14, 22, 36, 60)]) for side in (-1, 0, 1))
    with np.errstate(all="ignore"):  # Points in a line give no circle.
        ratio = (c - a) / (b - a)
        centres = a + (b - a) * (ratio - abs(ratio) ** 2) / (2j * ratio.imag)
    lattice = np.arange(-240, 241, 24, dtype=np.float32)
    centres = np.unique(np.append(centres[np.isfinite(centres)], hull.mean() + lattice + 1j * lattice[:, None]))
    radii = abs(np.unique(hull) - centres[:, None]).max(axis=1)
    plausible = (radii > _SMALLEST_MM) & (radii < _LARGEST_MM)
    return centres[plausible], radii[plausible]


def likely_cylinders(outline: Outline, signal_mm: np.ndarray) -> Iterator[Cylinder]:
    """On each side of the body, the cylinder that the outline follows best.

    Circles around the tissue and around all places with `signal_mm` are the starts of the fits.
    """
    sample, pixel_mm = outline[np.random.default_rng(0).permutation(len(outline))[:8000]], outline.pixel_mm
    for places_mm, tilting in ((sample.place_mm, False), (signal_mm, False), (signal_mm, True)):
        centres, radii = enclosing_circles(places_mm)
        if not len(centres):
            continue
        depths_mm = radii[:, None] - abs(sample.place_mm[:2500] - centres[:, None])
        if tilting:  # A tilt of a degree or two spreads the cut over several millimetres.
            scores = 2 * (depths_mm < 6).sum(1) - (depths_mm < 12).sum(1)
        else:
            scores = 3 * (depths_mm < 0.8 * pixel_mm).sum(1) - (depths_mm < 2.4 * pixel_mm).sum(1)
        sides = np.angle(centres - sample.place_mm.mean()) // (np.pi / 6)
        best = [np.where(sides == side, scores, -np.inf).argmax() for side in np.unique(sides)]
        best = sorted(best, key=lambda index: -scores[index])[: 4 if places_mm is signal_mm else None]
        for index in {*best, radii.argmin()}:
            edge = _fitted(sample, centres[index], radii[index] - 0.3 * pixel_mm, tilting)
            if _SMALLEST_MM < edge.radius_mm < _LARGEST_MM + 20 and abs(edge.tilt) < _MAX_TILT:
                yield edge


def _fitted(outline: Outline, centre: complex, radius: float, tilting: bool) -> Cylinder:
    """Gauss-Newton steps onto the outermost points, which are taken from an ever narrower band."""
    tilt = 0j
    for band_mm in [5, 4, 3, 2, 2] * tilting + [outline.pixel_mm * share for share in (1, 0.7, 0.7, 0.5, 0.5)]:
        spokes = outline.place_mm - centre - tilt * outline.height_mm
        near = abs(spokes) > radius - band_mm
        lengths, heights = abs(spokes[near]), outline.height_mm[near] * tilting
        normals = spokes[near] / lengths
        slopes = np.array([normals.real, normals.imag, normals.real * heights, normals.imag * heights, abs(normals)])
        step = np.linalg.solve(slopes @ slopes.T + _DAMPING, slopes @ (lengths - radius)).tolist()
        centre, tilt, radius = centre + complex(*step[:2]), tilt + complex(*step[2:4]), radius + step[4]
    return Cylinder(complex(centre), float(radius), tilt)
