"""Tells whether two registered scans show one patient. Outline and organs change; the detail of bones does not."""

import numpy as np

from cbct_correction.image.field_of_view.masks import scanned_interior
from cbct_correction.image.filters import dilated, eroded, smoothed
from cbct_correction.image.scan import Scan
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformable import register_deformable
from cbct_correction.registration.deformation import Deformation
from cbct_correction.registration.similarity import COARSE_MM, RigidMatch

STEP_MM = 3.0
SAME_PATIENT = 0.75
"""The least `likeness` that two scans of one patient reach."""

_MIN_COVERED = 0.4
_MAX_TISSUE_IN_AIR = 0.25
_MIN_VOXELS = 200
_FEATURELESS = 0.006
"""The fine structure of a uniform phantom's CT, as a standard deviation, is below this."""
_MIRROR = np.diag([-1.0, 1.0, 1.0])
_MIRROR_GAIN = 0.025
"""How much better a mirror image must correlate. A symmetrical phantom fits equally well both ways."""


def check_identity(scan: Scan, reference: Scan) -> str:
    """Why `reference`, which lies rigidly on `scan`, is not this patient's CT, as a clause. Empty if it is."""
    known = scanned_interior(scan.hu, scan.grid.spacing_mm)
    problem = mismatch(CoarsePair(scan, reference, known, STEP_MM), register_deformable(scan, reference, known))
    return problem or ("it is mirrored left to right" if is_mirrored(scan, reference) else "")


def is_mirrored(scan: Scan, reference: Scan) -> bool:
    """Whether `reference`, which lies rigidly on `scan`, fits better with left and right exchanged.

    A skeleton is symmetrical enough for `mismatch` to accept its mirror image, so the two are compared instead.
    """
    match = RigidMatch(scan, reference, COARSE_MM, points=6000)
    fits = {bool(np.linalg.det(pose) < 0): match.fit(pose) for pose in reversed(match.best_fits(3, [_MIRROR]))}
    return fits.get(True, -1) > fits.get(False, 1) + _MIRROR_GAIN


def mismatch(pair: CoarsePair, deformation: Deformation) -> str:
    """Why a pair at `STEP_MM`, which has been registered deformably, is not one patient. Empty if it is."""
    reference, shared = pair.reference(deformation)
    tissue = pair.known & (pair.relative(pair.density, pair.known) > 0.7)
    if tissue.sum() < _MIN_VOXELS:
        return "the scan holds too little tissue to register"
    if (covered := shared[tissue].mean()) < _MIN_COVERED:
        found = f"at its best fit the CT covers only {covered:.0%} of the scan"
    elif (in_air := (reference[tissue & shared] < 0.5).mean()) > _MAX_TISSUE_IN_AIR:
        found = f"{in_air:.0%} of the scan's tissue lies where the CT has air"
    elif (score := likeness(pair, reference, shared)) < SAME_PATIENT:
        found = f"their bones do not match (likeness {score:.2f}, where one patient's reach {SAME_PATIENT})"
    else:
        return ""
    return f"{found}, so it shows another patient or body part, is mirrored, or the registration failed"


def likeness(pair: CoarsePair, reference: np.ndarray, shared: np.ndarray) -> float:
    """The correlation of fine structure around the reference's bones, or everywhere if it has none. Gas is left out."""
    own, other = (pair.relative(density, shared) for density in (pair.density, reference))
    solid = eroded(shared & (own > 0.7) & (other > 0.7), (1, 1, 1))
    if solid.sum() < _MIN_VOXELS:
        return 0.0
    fine = np.array([(values - smoothed(values, solid, 4 / STEP_MM))[solid] for values in (own, other)])
    if (bone := dilated(other > 1.25, (1, 1, 1))[solid]).sum() >= _MIN_VOXELS:
        fine = fine[:, bone]
    spread = fine.std(1)
    if spread[1] < _FEATURELESS:  # Then the scan may hold noise, but no anatomy.
        return float(spread[0] < 4 * _FEATURELESS)
    return float(np.nan_to_num(np.corrcoef(np.tanh(fine / 0.08))[0, 1]))
