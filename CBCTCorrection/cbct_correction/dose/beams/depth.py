"""Water-equivalent depth of the isocentre along a plan's beams, at any couch angle."""

import numpy as np

from cbct_correction.dose.beams.geometry import gantry_axes, segments
from cbct_correction.dose.grids import values_within
from cbct_correction.dose.results import BeamDepth
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.io.dicom.rtplan import TreatmentBeam

_ALONG_MM = np.arange(0.5, 700)


def beam_depth(beam: TreatmentBeam, planned: np.ndarray, today: np.ndarray, grid: VoxelGrid) -> BeamDepth:
    """From two densities on `grid`, along the beam's central axis."""
    parts = segments(beam)
    angles, which = np.unique([(part.gantry, part.couch) for part in parts], axis=0, return_inverse=True)
    shares = np.bincount(which.ravel(), [part.share for part in parts])
    to_source = np.array([gantry_axes(beam, *pair)[:, 2] for pair in angles])
    points = beam.isocentre_mm + to_source[:, None] * _ALONG_MM[:, None]
    before, now = (values_within(density, grid, points).sum(1) for density in (planned, today))
    change = np.copysign(shares @ abs(now - before), shares @ (now - before))
    planned_mm, today_mm, change_mm = (round(float(mm), 1) for mm in (shares @ before, shares @ now, change))
    return BeamDepth(planned=planned_mm, today=today_mm, change=change_mm)
