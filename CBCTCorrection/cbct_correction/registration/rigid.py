"""Rigid registration, of a CT to a CBCT or to another patient's CT."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from cbct_correction.image.grid import transformed
from cbct_correction.image.scan import Scan
from cbct_correction.registration.similarity import COARSE_MM, RigidMatch

_FINE_MM = 2.5
_ROUGH_MM = 9.0
MAX_TURN_DEGREES = 30.0
"""A fit that turns further has failed, however well it matches."""

_TURNS = Rotation.from_rotvec(
    np.vstack([np.zeros(3), 9 * np.eye(3), -9 * np.eye(3), *itertools.product((-6, 6), repeat=3)]), degrees=True
).as_matrix()
"""Every rotation of up to 12 degrees is within 7 of one of these."""
CLOSE_LIKENESS = 0.6
"""A rigid fit reaches this only where the anatomy has hardly changed."""
_FINALISTS = 3
_MARGIN_MM = 30.0


def turn_degrees(matrix: np.ndarray) -> float:
    return float(np.degrees(Rotation.from_matrix(matrix[:3, :3]).magnitude()))


def register_rigid(scan: Scan, reference: Scan) -> np.ndarray:
    """The matrix that moves `reference` onto `scan`, from any shift and up to about 20 degrees.

    All shifts are searched on coarse voxels, and the best few are refined on fine ones. The best fit may still be a
    bad one: pass the moved reference to `check_alignment`.
    """
    coarse = RigidMatch(scan, reference, COARSE_MM, points=6000)
    return np.linalg.inv(finest_fit(coarse, coarse.best_fits(12, _TURNS), points=50_000)[0])


def finest_fit(coarse: RigidMatch, poses: list[np.ndarray], points: int) -> tuple[np.ndarray, float]:
    """Refines the best `poses` on fine voxels. Returns the winner, and how much better it correlates than no movement.

    Spine, diaphragm and bowel can each give a fit, and only fine detail tells which is best.
    """
    if not len(coarse.points):
        return np.eye(4), 0.0
    poses = [pose for pose in poses[:_FINALISTS] if coarse.fit(pose) >= 0.75 * coarse.fit(poses[0])] or poses[:1]
    reached = np.vstack([transformed(pose, coarse.points) for pose in poses])
    fine = RigidMatch(coarse.scan, coarse.reference.around(reached, _MARGIN_MM), _FINE_MM, points)
    best = max(map(fine.refine, poses), key=fine.fit)
    return best, fine.fit(best) - fine.fit(np.eye(4))


def close_rigid_fit(scan: Scan, reference: Scan) -> np.ndarray:
    """The matrix that moves `reference` onto `scan` if the whole body has moved as one, and otherwise no movement.

    It is a start for a deformable registration, which finds the rest.
    """
    match = RigidMatch(scan, reference, COARSE_MM, points=4000)
    pose = match.best_fits(2)[0]
    moved = len(match.points) and match.likeness(pose) > max(CLOSE_LIKENESS, match.likeness(np.eye(4)) + 0.05)
    return np.linalg.inv(pose) if moved else np.eye(4)


def register_roughly(target: Scan, scan: Scan) -> np.ndarray:
    """The matrix that moves `scan` onto another patient, with whom it shares only large shapes."""
    return np.linalg.inv(RigidMatch(target, scan, _ROUGH_MM, points=6000).best_fits(8, _TURNS)[0])
