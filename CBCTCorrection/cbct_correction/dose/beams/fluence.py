"""What leaves the treatment head, summed for each direction from which a plan irradiates."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cbct_correction.dose.beams.geometry import Segment, gantry_axes, segments
from cbct_correction.io.dicom.rtplan import Collimator, TreatmentBeam

_CENTRES_MM = np.arange(-199.5, 200, dtype=np.float32)
_LEAF_TRANSMISSION = 0.01
_SOURCE_BLUR_MM = 1.5
_FFF_HALF_RADIUS_MM_MV = 1375.0
"""Divided by the energy, the distance from the axis at which a generic unflattened beam has fallen to a half."""


@dataclass(frozen=True, eq=False)
class FluenceField:
    """All that a plan sends from one direction, at one energy."""

    beam: TreatmentBeam
    """One of the beams that it holds. They agree in energy, isocentre and bolus."""
    axes: np.ndarray
    """As `gantry_axes`."""
    fluence_mu: np.ndarray
    """[Y, X] of the gantry's system, in 1 mm pixels at the isocentre. The beam's axis is in the middle."""


def fields_of(beams: Iterable[TreatmentBeam], arc_step_degrees: float) -> list[FluenceField]:
    """A fixed beam keeps its angle. Arcs are gathered into sectors, each placed at the mean angle of its units."""
    sectors: dict[tuple[object, ...], list[tuple[TreatmentBeam, Segment]]] = defaultdict(list)
    for beam in beams:
        source = (beam.energy_mv, beam.flattened, beam.source_axis_mm, beam.bolus)
        setup = (beam.patient_position, *beam.isocentre_mm.round(1), *beam.pitch_and_roll)
        steps = [arc_step_degrees if np.ptp(angles) > 1 else 0.1 for angles in (beam.gantry, beam.couch)]
        for part in segments(beam):
            sector = (
                round(angle / step) * step % 360 for angle, step in zip((part.gantry, part.couch), steps, strict=True)
            )
            sectors[(*source, *setup, *sector)].append((beam, part))
    return [field for parts in sectors.values() if (field := _field(parts)).fluence_mu.any()]


def aperture(beam: TreatmentBeam, start: float, end: float) -> np.ndarray:
    """The share of the time for which each pixel is open, with leakage, as [Y, X] of the collimator's system."""
    passed, layers = np.ones((len(_CENTRES_MM),) * 2, np.float32), []
    for collimator in beam.collimators:
        if collimator.boundaries_mm is None:
            passed *= _open_share(collimator, start, end)
        else:
            layers.append(_open_share(collimator, start, end))
    if layers:  # Stacked leaves move together, so the narrower opening counts, rather than the product of the two.
        leak = _LEAF_TRANSMISSION ** len(layers)
        passed *= leak + (1 - leak) * np.minimum.reduce(layers)
    return passed


def _open_share(collimator: Collimator, start: float, end: float) -> np.ndarray:
    """An edge that travels evenly leaves a ramp. One at rest leaves a ramp of one pixel, which is its coverage."""
    before, after = collimator.positions_mm[int(start) : int(start) + 2].astype(np.float32)
    middle = before + (after - before) * np.float32((start + end) / 2 - int(start))
    travel = np.maximum(abs(after - before) * np.float32(end - start), 1)
    negative, positive = _beyond(middle, travel)
    share = (negative - positive).clip(min=0)
    if collimator.boundaries_mm is not None:
        sides = _beyond(collimator.boundaries_mm.astype(np.float32), np.ones(1, np.float32))
        share = (sides[:-1] - sides[1:]).T @ share
    return share if collimator.axis == "X" else share.T


def _beyond(edges_mm: np.ndarray, widths_mm: np.ndarray) -> np.ndarray:
    """For each edge, a row of pixels that rises from 0 to 1 across it."""
    return ((_CENTRES_MM - edges_mm[..., None]) / widths_mm[..., None] + 0.5).clip(0, 1)


def _field(parts: list[tuple[TreatmentBeam, Segment]]) -> FluenceField:
    by_collimator: dict[float, np.ndarray] = defaultdict(lambda: np.zeros((len(_CENTRES_MM),) * 2, np.float32))
    units = [beam.course_mu * part.share for beam, part in parts]
    for (beam, part), mu in zip(parts, units, strict=True):
        by_collimator[round(part.collimator, 1)] += np.float32(mu) * aperture(beam, part.start, part.end)
    beam = parts[0][0]
    angles = np.unwrap([(part.gantry, part.couch) for _, part in parts], period=360, axis=0)
    half = max(map(_reach_mm, by_collimator.values()))
    fluence = np.sum([_turned(plane, degrees, half) for degrees, plane in by_collimator.items()], 0)
    if not beam.flattened:
        along = np.arange(-half, half) + 0.5
        fluence /= 1 + (np.hypot(along, along[:, None]) * beam.energy_mv / _FFF_HALF_RADIUS_MM_MV) ** 1.5
    axes = gantry_axes(beam, *np.average(angles, 0, units))
    return FluenceField(beam, axes, ndimage.gaussian_filter(fluence, _SOURCE_BLUR_MM, mode="constant"))


def _reach_mm(plane: np.ndarray) -> int:
    """How far from the axis the fluence can lie, at any collimator angle and once blurred."""
    y, x = (abs(_CENTRES_MM[plane.any(axis)]).max(initial=0) for axis in (1, 0))
    return int(np.hypot(x, y) + 8 * _SOURCE_BLUR_MM)


def _turned(plane: np.ndarray, degrees: float, half: int) -> np.ndarray:
    """Into the gantry's system. Seen from the source, the collimator turns anticlockwise: its X goes towards Y."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    back = np.array([[cos, -sin], [sin, cos]])  # acts on (Y, X)
    offset = (np.array(plane.shape) - 1) / 2 - back @ np.full(2, half - 0.5)
    return ndimage.affine_transform(plane, back, offset, (2 * half, 2 * half), order=1, mode="grid-constant")
