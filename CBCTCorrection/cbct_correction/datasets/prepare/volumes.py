"""From a CBCT and its planning CT to the volumes of a pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from cbct_correction.datasets.prepare.checks import alignment_problem, registration_problem
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.filters import dilated, in_plane
from cbct_correction.image.grid import VoxelGrid, affine, bounding_box, resample
from cbct_correction.image.masks import SKIN_HU, body_mask, reached
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU
from cbct_correction.image.width import body_width
from cbct_correction.registration.rigid import MAX_TURN_DEGREES, register_rigid, register_roughly, turn_degrees

_MARGIN_MM = 20.0
_EDGE_MM = 2.0


@dataclass(frozen=True)
class PairVolumes:
    grid: VoxelGrid
    cbct: np.ndarray
    ct: np.ndarray
    fov: np.ndarray
    """What the CBCT scanned."""
    mask: np.ndarray
    """The body, where both scans reach."""
    ct_to_cbct: np.ndarray
    width: tuple[float, bool]
    """The `body_width`, from before the CT was cropped."""
    problem: str
    """Why it must not be trained on. Empty if it may be."""

    def images(self) -> dict[str, sitk.Image]:
        types = {"cbct": np.int16, "ct": np.int16, "mask": np.uint8, "fov": np.uint8}
        return {role: self.grid.image(getattr(self, role).astype(kind)) for role, kind in types.items()}


class PlanningCt:
    """Does once what all of a CT's pairs need. With a `target`, the pairs lie on its voxels, as Harms's do."""

    def __init__(self, scan: Scan, target: Scan | None = None) -> None:
        self._scan, self._target = scan, target

    def pair(self, cbct: Scan, start: np.ndarray) -> PairVolumes:
        if np.array_equal(cbct.hu, self._scan.hu):
            raise CBCTError("Its planning CT is a copy of it.")
        cbct = cbct.cropped(bounding_box(cbct.hu > AIR_HU, margin=1))
        found = register_rigid(cbct, self._scan.moved(start))
        to_cbct = found @ start
        problem = registration_problem(cbct, self._scan.moved(to_cbct), found)

        grid, hu, fov = cbct.grid, cbct.hu, scanned_voxels(cbct.hu)
        ct_grid = self._scan.grid.moved(to_cbct)
        if self._target and not problem:
            own, ct_grid = grid.moved(self._to_target @ np.linalg.inv(to_cbct)), self._on_target
            grid = _covering(own, self._target.grid)
            hu, fov = np.nan_to_num(resample(hu, own, grid), nan=AIR_HU), resample(fov, own, grid)
        ct = resample(self._scan.hu, ct_grid, grid)
        body = resample(self._body, ct_grid, grid)
        # Where the field's edge blurs tissue.
        cut = dilated(body & ~fov, (1, *in_plane(_EDGE_MM, grid.spacing_mm)[1:]))
        body = (body | body_mask(hu > SKIN_HU, grid.spacing_mm)) & ~cut
        mask = body & fov & reached(ct)
        if not mask.any():
            raise CBCTError(problem or "The CBCT and the CT have no tissue in common.")

        width = body_width(Scan(self._scan.hu, ct_grid), mask, grid)
        margin = int(_MARGIN_MM / grid.spacing_mm[1:].min())
        box = (bounding_box(mask)[0], *bounding_box(mask, margin)[1:])
        grid, hu, ct = grid.cropped(box), hu[box].round(), np.nan_to_num(ct[box], nan=AIR_HU).round()
        if ct.min() > SKIN_HU:  # A field inside the body: with no air, the CT would not be read as Hounsfield units.
            ct = np.where(fov[box], ct, np.float32(AIR_HU))
        # The very check that `train` will make, on the very voxels.
        problem = problem or alignment_problem(Scan(hu, grid), Scan(ct, grid))
        return PairVolumes(grid, hu, ct, fov[box], mask[box], to_cbct, width, problem)

    @cached_property
    def _body(self) -> np.ndarray:
        """On the CT's own voxels, where the skin still encloses a lung that the CBCT cuts open."""
        return body_mask(self._scan.hu > SKIN_HU, self._scan.grid.spacing_mm)

    @cached_property
    def _to_target(self) -> np.ndarray:
        assert self._target
        matrix = register_roughly(self._target, self._scan)
        if turn_degrees(matrix) > MAX_TURN_DEGREES:
            raise CBCTError("Its CT cannot be aligned to the target's. Both must show one site, in one position.")
        return matrix

    @property
    def _on_target(self) -> VoxelGrid:
        return self._scan.grid.moved(self._to_target)


def _covering(own: VoxelGrid, voxels: VoxelGrid) -> VoxelGrid:
    """`voxels`, cut or continued to the extent of `own`."""
    corners = voxels.indices(own.corners())
    first, last = np.ceil(corners.min(0)), np.floor(corners.max(0))
    return VoxelGrid(tuple(int(size) for size in last - first + 1), voxels.to_world @ affine(np.eye(3), first[::-1]))
