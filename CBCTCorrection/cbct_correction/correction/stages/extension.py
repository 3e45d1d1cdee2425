"""The stage that fills the body beyond the field of view and the ends of a scan from the registered planning CT."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from cbct_correction.correction.state import CorrectionState
from cbct_correction.errors import CBCTError
from cbct_correction.image.body import body_of
from cbct_correction.image.checks import check_grid
from cbct_correction.image.filters import dilated, eroded, in_plane, opened
from cbct_correction.image.grid import Box, VoxelGrid, affine, bounding_box
from cbct_correction.image.masks import SKIN_HU
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU
from cbct_correction.io.checksums import checksum
from cbct_correction.io.record import GridExtension
from cbct_correction.progress import Progress
from cbct_correction.registration.deformable import register_deformable
from cbct_correction.registration.deformation import Deformation

_RIM_MM = 3.5
"""The scan's outermost tissue is blurred with its padding or lies in a bright ring, and is replaced."""
_BLEND_MM = 8.0
_BRIGHTEST_AIR_HU = -870
_MARGIN_MM = 15.0
"""Around the CT's body, for its deformation."""


class ExtensionStage:
    cost = 2.5

    def run(self, state: CorrectionState, progress: Progress) -> None:
        progress(0, "Filling in from the planning CT")
        assert state.registered, "Guidance comes first."
        ct, measured = state.registered.ct, state.registered.measured
        deformation = register_deformable(state.scan, ct, measured, by_skin=True)
        hu, state.borrowed, grid, own = extended(state.scan, measured, state.record.truncated, ct, deformation)
        still_cut = ct.field_of_view.cuts_body or (state.record.truncated and _ends_early(ct, state.scan, measured))
        if state.uncertainty_hu is not None:
            state.uncertainty_hu, own_hu = np.zeros_like(hu), state.uncertainty_hu
            state.uncertainty_hu[own] = own_hu
            state.uncertainty_hu[state.borrowed] = -1
        state.scan = Scan(hu, grid)
        extension = GridExtension(tuple(part.start for part in own[::-1]), checksum(state.borrowed))
        state.record = replace(state.record, truncated=still_cut, extension=str(extension))
        if still_cut:
            state.note("The planning CT does not hold the whole body either.")


def extended(
    scan: Scan, measured: np.ndarray, is_cut: bool, ct: Scan, deformation: Deformation
) -> tuple[np.ndarray, np.ndarray, VoxelGrid, Box]:
    """The int16 voxels, the mask of those that owe something to the CT, their grid, and the scan's box in it."""
    body = _body_alone(ct)
    grid, own, filled = _enlarged(scan.grid, body)
    hu, borrowed = np.full(grid.shape, AIR_HU, np.int16), np.zeros(grid.shape, bool)
    hu[own] = scan.hu if scan.hu.dtype == np.int16 else np.rint(scan.hu)
    first, last = np.flatnonzero(measured.any((1, 2)))[[0, -1]]
    share = np.zeros(grid.shape[1:], np.float32)
    for index in range(filled[0].start, filled[0].stop):
        plane, k = (index, filled[1], filled[2]), index - own[0].start
        planned = _planned(body, deformation, grid.cropped((slice(index, index + 1), *filled[1:])))
        borrowed[plane] = planned > AIR_HU + 0.5
        if first <= k <= last:
            from_end_mm = (min(k - first, last - k) + 0.5) * grid.spacing_mm[0]
            share[own[1:]] = _share_of_scan(scan.hu[k], measured[k], from_end_mm, grid.spacing_mm)
            borrowed[plane] &= share[filled[1:]] < 0.999
            if not is_cut and from_end_mm > _RIM_MM + _BLEND_MM:  # Only a limb that lies apart can be missing here.
                pieces, count = ndimage.label(planned > AIR_HU + 0.5)
                is_seen = np.bincount(pieces[share[filled[1:]] > 0], minlength=count + 1) > 0
                borrowed[plane] &= ~is_seen[pieces]
            planned += share[filled[1:]] * (hu[plane] - planned)
        np.copyto(hu[plane], np.rint(planned), "unsafe", borrowed[plane])
    return hu, borrowed, grid, own


def _body_alone(ct: Scan) -> Scan:
    """The CT without its couch, which is not the treatment couch. Gas in the body is kept just above -1000 HU."""
    body = body_of(ct)
    if not body.any():
        raise CBCTError("The planning CT holds no body to extend the scan with.")
    box = bounding_box(body, margin=2)
    body, tissue = body[box], ct.hu[box].clip(min=AIR_HU + 1)
    blurred_skin = dilated(body, (0, 1, 1)) & (tissue <= SKIN_HU)
    alone = np.where(body | blurred_skin, tissue, AIR_HU).astype(np.float32)
    alone[:, [0, -1]] = alone[:, :, [0, -1]] = AIR_HU  # A body that the CT's grid cuts must not go on outwards.
    return Scan(alone, ct.grid.cropped(box))


def _enlarged(grid: VoxelGrid, body: Scan) -> tuple[VoxelGrid, Box, Box]:
    """The grid that holds both, and the box of each in it. A tilted CT ends where the middle of its end slice does."""
    ends = np.array([(end, *(np.array(body.hu.shape[1:]) - 1) / 2) for end in (-0.5, len(body.hu) - 0.5)])
    places, margin = grid.indices(body.grid.corners()), _MARGIN_MM / grid.spacing_mm
    low, high = places.min(0) - margin, places.max(0) + margin
    low[0], high[0] = sorted(grid.indices(body.grid.positions(ends))[:, 0])
    low, high = np.ceil(low).astype(int), np.ceil(high).astype(int)
    start, stop = np.minimum(low, 0), np.maximum(high, grid.shape)
    whole = VoxelGrid(tuple(map(int, stop - start)), grid.to_world @ affine(np.eye(3), start[::-1]))
    check_grid(whole.shape[::-1], tuple(whole.spacing_mm[::-1]))
    return whole, tuple(map(slice, -start, grid.shape - start)), tuple(map(slice, low - start, high - start))


def _share_of_scan(hu: np.ndarray, measured: np.ndarray, from_end_mm: float, spacing_mm: np.ndarray) -> np.ndarray:
    """In one slice. It rises from 0 at the edge of what was measured to 1 a little inside, and is 1 in measured air."""
    rim, blend = (in_plane(mm, spacing_mm)[1:] for mm in (_RIM_MM, _BLEND_MM))
    inner = eroded(np.pad(measured, 1), rim)[1:-1, 1:-1]
    share = (2 * ndimage.uniform_filter(inner, 2 * np.array(blend) + 1, np.float32, "constant") - 1).clip(0, 1)
    share *= np.clip((from_end_mm - _RIM_MM) / _BLEND_MM, 0, 1)
    air = dilated(opened(hu < _BRIGHTEST_AIR_HU, rim), (1, 1)) & (hu < SKIN_HU)  # Noise in lung is too fine to count.
    return np.maximum(share, air) * inner


def _planned(body: Scan, deformation: Deformation, plane: VoxelGrid) -> np.ndarray:
    """The deformed CT in one slice. It is sampled no finer than its own pixels, and then enlarged."""
    strides = np.maximum(body.grid.spacing_mm[1:] // plane.spacing_mm[1:], 1).astype(int)
    counts = -(-(np.array(plane.shape[1:]) - 1) // strides) + 1
    coarse = VoxelGrid((1, *counts), plane.to_world @ np.diag([*strides[::-1], 1, 1]))
    size = np.array(body.hu.shape, np.float32)[:, None, None, None]
    where = (2 * deformation.indices(coarse, body.grid) + 1) / size - 1
    source, places = torch.from_numpy(body.hu)[None, None], torch.from_numpy(where).flip(0).permute(1, 2, 3, 0)[None]
    values = functional.grid_sample(source, places, padding_mode="border", align_corners=False)[0]
    values = functional.interpolate(values, ((counts - 1) * strides + 1).tolist(), mode="bilinear", align_corners=True)
    return values[0, 0, : plane.shape[1], : plane.shape[2]].numpy()


def _ends_early(ct: Scan, scan: Scan, measured: np.ndarray) -> bool:
    """Whether some of the scan's tissue lies over a slice beyond the CT's ends."""
    tissue = np.argwhere(measured[:, ::4, ::4] & (scan.hu[:, ::4, ::4] > SKIN_HU)) * (1, 4, 4)
    slices = ct.grid.indices(scan.grid.positions(tissue))[:, 0]
    return bool(slices.min() < -1.5 or slices.max() > len(ct.hu) + 0.5)
