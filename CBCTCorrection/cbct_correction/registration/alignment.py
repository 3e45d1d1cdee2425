"""How well two scans lie on each other: whether they may be compared at all, and how loose the alignment is."""

from dataclasses import dataclass

import numpy as np

from cbct_correction.image.grid import resample
from cbct_correction.image.scan import Scan
from cbct_correction.registration.rigid import CLOSE_LIKENESS, finest_fit
from cbct_correction.registration.similarity import COARSE_MM, RigidMatch, mean_offset_mm

_MIN_COVERED = 0.1
_MAX_TISSUE_IN_AIR = 0.1
_SURE_LIKENESS = 0.95
_ANATOMY_CONTRAST = 0.4
"""Patients have more contrast than this, and phantoms less."""
_CLEAR_GAIN = 0.05
"""In correlation. A uniform phantom can slide a long way for less."""
_LOOSE_MM = 2.5


@dataclass(frozen=True)
class Alignment:
    problem: str = ""
    """Why the pair must not be compared, as a clause. Empty if it may be."""
    offset_mm: float = 0.0
    """How loose it is: the mean distance by which the best rigid fit would move the body, if that is clearly better."""

    @property
    def note(self) -> str:
        """The sentence that belongs with every score of a loose pair. Empty for a tight one."""
        text = f"The alignment is loose: a rigid registration would move the CT by about {self.offset_mm:.0f} mm."
        return f"{text} Differences between the scans include that mismatch." if self.offset_mm > _LOOSE_MM else ""


def check_alignment(scan: Scan, reference: Scan) -> Alignment:
    """Catches a missing or failed registration, by comparing the present position with the best rigid fit.

    It is no test of identity: two patients can be alike enough to pass.
    """
    match, here = RigidMatch(scan, reference, COARSE_MM, points=4000), np.eye(4)
    if match.in_tissue.sum() < 50:  # too thin a slab, or too small a thing, to judge by its content
        covered = resample(np.ones(reference.hu.shape, bool), reference.grid, scan.grid)
        return Alignment("" if covered.mean() >= _MIN_COVERED else "they hardly overlap")
    under_tissue = match.reference_density(here)[match.in_tissue]
    covered = under_tissue[np.isfinite(under_tissue)]
    if len(covered) < _MIN_COVERED * len(under_tissue):
        return Alignment("they hardly overlap")
    if (now := match.likeness(here)) > _SURE_LIKENESS:
        return Alignment()

    poses = match.best_fits(4)
    best, offset_mm = match.likeness(poses[0]), mean_offset_mm(poses[0], here, match.points)
    # A patient set up on a tumour can have the spine a centimetre off, and then no rigid fit is a close one.
    if best > max(now + 0.08, 0.2) and offset_mm > (5 if best > CLOSE_LIKENESS or now < best / 2 else 15):
        return Alignment(f"they match best about {offset_mm:.0f} mm away", offset_mm)
    if (in_air := (covered < 0.1).mean()) > _MAX_TISSUE_IN_AIR:
        return Alignment(f"{in_air:.0%} of the scan's tissue lies where the other has air")
    if now < 0.18 and match.values.std() > _ANATOMY_CONTRAST:
        return Alignment("they do not show the same anatomy there")
    pose, gain = finest_fit(match, poses, points=15_000)
    return Alignment(offset_mm=mean_offset_mm(pose, here, match.points) if gain > _CLEAR_GAIN else 0.0)
