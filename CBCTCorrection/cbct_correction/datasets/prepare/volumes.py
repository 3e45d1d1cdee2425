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
    """Both are int16."""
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
        volumes = {"cbct": self.cbct, "ct": self.ct, "mask": self.mask.view(np.uint8), "fov": self.fov.view(np.uint8)}
        return {role: self.grid.image(values) for role, values in volumes.items()}


class PlanningCt:
    """Pairs one CT with its CBCTs. With a `target`, every pair is moved onto that CT's voxels, as in Harms et al."""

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
            own, ct_grid = grid.moved(self._to_target @ np.linalg.inv(to_cbct)), self._scan.grid.moved(self._to_target)
            grid = _covering(own, self._target.grid)
            hu, fov = _as_int16(resample(hu, own, grid)), resample(fov, own, grid)
        mask = self._scanned_body(Scan(hu, grid), fov, ct_grid)
        ct = resample(self._scan.hu, ct_grid, grid)
        mask &= reached(ct)
        ct = _as_int16(ct)
        if not mask.any():
            raise CBCTError(problem or "The CBCT and the CT have no tissue in common.")

        width = body_width(Scan(self._scan.hu, ct_grid), mask, grid)
        margin = int(_MARGIN_MM / grid.spacing_mm[1:].min())
        box = (bounding_box(mask)[0], *bounding_box(mask, margin)[1:])
        grid, hu, ct = grid.cropped(box), _as_int16(hu[box]), ct[box]
        if ct.min() > SKIN_HU:  # A field inside the body: with no air, the CT would not be read as Hounsfield units.
            ct = np.where(fov[box], ct, np.int16(AIR_HU))
        # `train` makes this check on these voxels, and must not refuse a pair that was written.
        problem = problem or alignment_problem(Scan(hu, grid), Scan(ct, grid))
        return PairVolumes(grid, hu, ct, fov[box], mask[box], to_cbct, width, problem)

    def _scanned_body(self, cbct: Scan, fov: np.ndarray, ct_grid: VoxelGrid) -> np.ndarray:
        """The body of either scan within the CBCT's field, less the tissue that the field's edge blurs."""
        body, spacing_mm = resample(self._body, ct_grid, cbct.grid), cbct.grid.spacing_mm
        blurred = dilated(body & ~fov, (1, *in_plane(_EDGE_MM, spacing_mm)[1:]))
        return (body | body_mask(cbct.hu > SKIN_HU, spacing_mm)) & fov & ~blurred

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


def _as_int16(hu: np.ndarray) -> np.ndarray:
    """Rounded, with air for NaN. It works slice by slice to save memory."""
    if hu.dtype == np.int16:
        return hu
    whole = np.empty(hu.shape, np.int16)
    for plane, values in zip(whole, hu, strict=True):
        plane[:] = np.rint(np.fmax(values, AIR_HU))
    return whole


def _covering(own: VoxelGrid, voxels: VoxelGrid) -> VoxelGrid:
    """`voxels`, cut or continued to the extent of `own`."""
    corners = voxels.indices(own.corners())
    first, last = np.ceil(corners.min(0)), np.floor(corners.max(0))
    return VoxelGrid(tuple(int(size) for size in last - first + 1), voxels.to_world @ affine(np.eye(3), first[::-1]))
