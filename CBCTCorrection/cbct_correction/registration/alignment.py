"""Tells whether two scans plainly do not show the same thing in the same place."""

from dataclasses import dataclass

import numpy as np

from cbct_correction.image.scan import Scan
from cbct_correction.registration.similarity import COARSE_MM, Match, mean_offset_mm

_MIN_COVERED = 0.1
_MAX_TISSUE_IN_AIR = 0.1
_SURE_LIKENESS = 0.9
_ANATOMY_CONTRAST = 0.4
"""Patients have more contrast than this, and phantoms less."""


@dataclass(frozen=True)
class Alignment:
    problem: str = ""
    """Why the pair must not be compared, as a clause. Empty if it may be."""
    offset_mm: float = 0.0
    """How far a clearly better rigid fit would move the body, on average."""


def check_alignment(scan: Scan, reference: Scan) -> Alignment:
    """Catches a missing or failed registration. It is no test of identity: two patients can be alike enough to pass."""
    match, here = Match(scan, reference, COARSE_MM, points=4000), np.eye(4)
    if match.in_tissue.sum() < 50:  # too thin a slab, or too small a thing, to judge by its content
        overlaps = np.isfinite(reference.on(scan.grid)).mean() >= _MIN_COVERED
        return Alignment("" if overlaps else "they hardly overlap")
    under_tissue = match.reference_density(here)[match.in_tissue]
    covered = under_tissue[np.isfinite(under_tissue)]
    if len(covered) < _MIN_COVERED * len(under_tissue):
        return Alignment("they hardly overlap")
    if (now := match.likeness(here)) > _SURE_LIKENESS:
        return Alignment()

    pose = match.search(candidates=2)
    best = match.likeness(pose)
    offset_mm = mean_offset_mm(pose, here, match.points)
    better = best > max(now + 0.08, 0.2)
    # A patient set up on a tumour can have the spine a centimetre off, and then no rigid fit is a close one.
    if better and offset_mm > (5 if best > 0.6 or now < best / 2 else 15):
        return Alignment(f"they match best about {offset_mm:.0f} mm away", offset_mm)
    if (in_air := (covered < 0.1).mean()) > _MAX_TISSUE_IN_AIR:
        return Alignment(f"{in_air:.0%} of the scan's tissue lies where the other has air")
    if now < 0.18 and match.values.std() > _ANATOMY_CONTRAST:
        return Alignment("they do not show the same anatomy there")
    return Alignment(offset_mm=offset_mm if better else 0.0)
