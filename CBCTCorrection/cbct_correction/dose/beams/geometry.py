"""Where a beam points in the patient, by the coordinate systems of IEC 61217."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from cbct_correction.evaluation.depth.rays import room_axes
from cbct_correction.io.dicom.rtplan import TreatmentBeam

_PIECE_DEGREES = 2.5


@dataclass(frozen=True)
class Segment:
    """A stretch of a beam over which its angles hardly change. Its ends count control points, and lie between two."""

    start: float
    end: float
    share: float
    """Of the beam's monitor units."""
    gantry: float
    collimator: float
    couch: float


def segments(beam: TreatmentBeam) -> list[Segment]:
    """Those during which the beam is on."""
    angles = np.column_stack([beam.gantry, beam.collimator, beam.couch])
    found = []
    for index in np.flatnonzero(np.diff(beam.delivered) > 0):
        turn = angles[index + 1] - angles[index]
        count = max(1, int(np.ceil(abs(turn).max() / _PIECE_DEGREES)))
        share = (beam.delivered[index + 1] - beam.delivered[index]) / count
        for start, end in pairwise(np.linspace(0, 1, count + 1)):
            found.append(Segment(index + start, index + end, share, *(angles[index] + turn * (start + end) / 2)))
    return found


def gantry_axes(beam: TreatmentBeam, gantry: float, couch: float) -> np.ndarray:
    """The X, Y and Z of the gantry's system as columns in LPS. Z points from the isocentre to the source."""
    down, right = room_axes(beam.patient_position)
    table = np.column_stack([right, np.cross(right, down), -down])
    table_in_room = Rotation.from_euler("ZXY", [couch, *beam.pitch_and_roll], degrees=True)
    return table @ (table_in_room.inv() * Rotation.from_euler("Y", gantry, degrees=True)).as_matrix()
