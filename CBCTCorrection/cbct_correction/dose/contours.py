"""Carries the plan's contours to today's anatomy.

One deformable registration serves all structures. An organ follows it, a target follows the rigid motion that fits it
best within the target, and the body is outlined anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cbct_correction.image.body import body_of
from cbct_correction.image.filters import dilated
from cbct_correction.image.grid import affine, bounding_box
from cbct_correction.image.resampling import regridded
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from cbct_correction.image.units import AIR_HU
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformable import MISFIT, SUPPLE, appearance, register_deformable
from cbct_correction.registration.rigid import close_rigid_fit

_CHECK_MM, _SURROUNDINGS_MM = 4.0, 8.0
_MAX_MISFITTING = 0.22
"""The share of a structure and its surroundings that may show another tissue than on the registered CT."""
_BARELY_SEEN, _PARTLY_SEEN = 0.1, 0.5
"""Shares of a structure that were scanned, below which it is only copied, or marked."""
_NEGLIGIBLE_MM = 0.75
"""A structure whose shape or angle would change by less is only shifted, which keeps its contours exactly."""
_COARSEST_PIXEL_MM = 2.0


@dataclass(frozen=True)
class CarriedStructure:
    structure: Structure
    """On today's anatomy. Its description says how it got there."""
    how: Literal["rigid", "deformed", "drawn anew", "copied"]
    doubt: str = ""
    """Why it needs a look, as a sentence."""


def carry_contours(
    structures: Sequence[Structure], ct: Scan, today: Scan, measured: np.ndarray, targets: str = "rigid"
) -> list[CarriedStructure]:
    """`today` lies as treated in the plan's coordinates, and was `measured` where it is not borrowed from the CT.

    `targets` is "rigid", "deform" or "fixed". Supports, bolus and points stay where the plan has them.
    """
    motion, carried = AnatomyMotion(ct, today, measured), []
    for planned in structures:
        if planned.is_empty or planned.kind in ("support", "bolus") or (planned.kind, targets) == ("target", "fixed"):
            one = CarriedStructure(planned, "copied")
        elif planned.kind == "body":
            drawn = Structure.from_mask(planned.name, body_of(today), today.grid)
            one = CarriedStructure(drawn, "drawn anew")
        else:
            one = motion.carry(planned, rigidly=(planned.kind, targets) == ("target", "rigid"))
        description = f"From the planning CT: {one.how}. {one.doubt}".strip()
        placed = replace(planned, slabs=one.structure.slabs, to_world=one.structure.to_world, description=description)
        carried.append(replace(one, structure=placed))
    return carried


class AnatomyMotion:
    """How the tissue has moved from the planning CT to today, and where that is in doubt."""

    def __init__(self, ct: Scan, today: Scan, measured: np.ndarray) -> None:
        # Borrowed tissue says nothing of today: it would only draw every contour to where guidance matched the bones.
        box = bounding_box(measured)
        self._setup = close_rigid_fit(Scan(np.where(measured[box], today.hu[box], AIR_HU), today.grid.cropped(box)), ct)
        self._today, self._ct = today, ct.moved(self._setup)
        self._field = register_deformable(today, self._ct, measured, bending=SUPPLE)
        pair = CoarsePair(today, self._ct, measured, _CHECK_MM)
        density, shared = pair.reference(self._field)
        own, other = (appearance(pair.relative(values, shared)) for values in (pair.density, density))
        self._grid, self._seen, self._misfit = pair.grid, shared, abs(own - other) > MISFIT

    def carry(self, planned: Structure, rigidly: bool) -> CarriedStructure:
        planned = planned.moved(self._setup)
        after = before = _points_in(planned)
        for _ in range(10):  # The field leads from today to the CT, and is inverted by fixed-point iteration.
            after = (after + before - self._field.at(after)) / 2
        seen, misfitting = self._evidence(after)
        doubt = f"{1 - seen:.0%} of it lies outside today's scan." if seen < _PARTLY_SEEN else ""
        if seen < _BARELY_SEEN:
            return CarriedStructure(planned, "copied", doubt)
        if misfitting > _MAX_MISFITTING:
            doubt = f"{misfitting:.0%} of the tissue in and around it matches nothing on the planning CT."
            return CarriedStructure(planned, "copied", doubt)
        moves = after - before
        if np.linalg.norm(moves - moves.mean(0), axis=1).max() < _NEGLIGIBLE_MM:
            structure = planned.moved(affine(np.eye(3), moves.mean(0)))
        elif rigidly:
            structure = planned.moved(_rigid_fit(before, after))
        else:
            structure = self._deformed(planned, np.linalg.norm(moves, axis=1).max())
        return CarriedStructure(structure, "rigid" if rigidly else "deformed", doubt)

    def _evidence(self, points: np.ndarray) -> tuple[float, float]:
        """The share of today's `points` that both scans show, and the share of their surroundings that misfits."""
        indices = self._grid.indices(points).round().astype(int)
        within = tuple(indices[((indices >= 0) & (indices < self._grid.shape)).all(1)].T)
        near = np.zeros(self._grid.shape, bool)
        near[within] = True
        misfit = self._misfit[dilated(near, [round(_SURROUNDINGS_MM / _CHECK_MM)] * 3) & self._seen]
        return self._seen[within].sum() / len(points), misfit.sum() / max(misfit.size, 1)

    def _deformed(self, planned: Structure, furthest_mm: float) -> Structure:
        """Its mask is read through the field, and outlined again on today's slices."""
        bounds = planned.bounds
        pixel_mm = np.clip(np.ptp(bounds, axis=0)[:2].max() / 100, 0.5, _COARSEST_PIXEL_MM)
        source, target = (
            regridded(grid := scan.around(bounds, margin_mm).grid, np.array([grid.spacing_mm[0], step_mm, step_mm]))
            for scan, margin_mm, step_mm in ((self._ct, 6, pixel_mm / 2), (self._today, furthest_mm + 6, pixel_mm))
        )
        inside = planned.mask(source).view(np.uint8)
        shares = ndimage.map_coordinates(inside, self._field.indices(target, source), np.float32, 1, "nearest")
        return Structure.from_mask(planned.name, shares, target)


def _points_in(structure: Structure) -> np.ndarray:
    """A few thousand positions that fill it evenly, or the corners of its box if it is too thin to hold any."""
    own = structure.own_grid()
    grid = regridded(own, own.spacing_mm * own.shape / 25)
    inside = np.argwhere(structure.mask(grid))
    return grid.positions(inside) if len(inside) > 8 else own.corners()


def _rigid_fit(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The rigid motion that takes the points `before` closest to `after`, by Kabsch's method."""
    arms = before - before.mean(0)
    turn = Rotation.align_vectors(after - after.mean(0), arms)[0].as_matrix()
    if np.linalg.norm(arms @ turn.T - arms, axis=1).max() < _NEGLIGIBLE_MM:
        turn = np.eye(3)
    return affine(turn, after.mean(0) - turn @ before.mean(0))
