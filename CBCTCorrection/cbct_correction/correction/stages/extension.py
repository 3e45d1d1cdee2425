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
from cbct_correction.image.filters import dilated, eroded, in_plane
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
"""The scan's outermost voxels are blurred with its padding or lie in a bright ring, and are replaced."""
_BLEND_MM = 8.0
_DIMMEST_TISSUE_HU = -800
_MARGIN_MM = 15.0
"""Around the CT's body, for its deformation."""


class ExtensionStage:
    cost = 2.5

    def run(self, state: CorrectionState, progress: Progress) -> None:
        progress(0, "Filling in from the planning CT")
        assert state.registered, "Guidance comes first."
        ct, measured = state.registered.ct, state.registered.measured
        deformation = register_deformable(state.scan, ct, measured, by_skin=True)
        hu, state.borrowed, grid, own = extended(state.scan, measured, ct, deformation)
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
    scan: Scan, measured: np.ndarray, ct: Scan, deformation: Deformation
) -> tuple[np.ndarray, np.ndarray, VoxelGrid, Box]:
    """The int16 voxels, the mask of those that owe something to the CT, their grid, and the scan's box in it."""
    body = _body_alone(ct)
    grid, own, filled = _enlarged(scan.grid, body)
    hu, borrowed = np.full(grid.shape, AIR_HU, np.int16), np.zeros(grid.shape, bool)
    hu[own] = np.rint(scan.hu)
    own_share, share = _share_of_scan(measured, scan.grid.spacing_mm), np.zeros(grid.shape[1:], np.float32)
    for index in range(filled[0].start, filled[0].stop):
        plane, k = (slice(index, index + 1), *filled[1:]), index - own[0].start
        share[own[1:]] = 0
        if 0 <= k < len(measured):
            seen_air = eroded(measured[k], in_plane(_RIM_MM, grid.spacing_mm)[1:]) & (scan.hu[k] < _DIMMEST_TISSUE_HU)
            share[own[1:]] = np.maximum(own_share[k], seen_air)
        planned = _sampled(body.hu, deformation.indices(grid.cropped(plane), body.grid))
        borrowed[plane] = (share[filled[1:]] < 0.999) & (planned > AIR_HU + 0.5)
        blend = planned + share[filled[1:]] * (hu[plane] - planned)
        np.copyto(hu[plane], np.rint(blend), "unsafe", borrowed[plane])
    return hu, borrowed, grid, own


def _body_alone(ct: Scan) -> Scan:
    """Without the CT's couch, which is not the treatment couch. Nothing in the body is as low as the air around it."""
    body = body_of(ct)
    if not body.any():
        raise CBCTError("The planning CT holds no body to extend the scan with.")
    box = bounding_box(body, margin=2)
    tissue = ct.hu[box].clip(min=AIR_HU + 1).astype(np.float32)
    alone = np.where(dilated(body[box], (0, 1, 1)), tissue, AIR_HU)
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


def _share_of_scan(measured: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Rises from 0 at the edge of what was measured to 1 a little inside."""
    rim, blend = (np.maximum(np.rint(mm / spacing_mm).astype(int), 1) for mm in (_RIM_MM, _BLEND_MM))
    inner = eroded(np.pad(measured, 1), rim)[1:-1, 1:-1, 1:-1]
    share = np.zeros(measured.shape, np.float32)
    box = bounding_box(inner)
    ndimage.uniform_filter(inner[box], 2 * blend + 1, share[box], "constant")
    for plane in share[box]:
        plane[:] = (2 * plane - 1).clip(0, 1)
    return np.multiply(share, inner, out=share)


def _sampled(volume: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Linearly, and several times faster than scipy. The volume's border goes on outwards."""
    size = np.array(volume.shape, np.float32)[:, None, None, None]
    where = torch.from_numpy((2 * indices + 1) / size - 1).flip(0).permute(1, 2, 3, 0)[None]
    source = torch.from_numpy(volume)[None, None]
    return functional.grid_sample(source, where, padding_mode="border", align_corners=False)[0, 0].numpy()


def _ends_early(ct: Scan, scan: Scan, measured: np.ndarray) -> bool:
    """Whether some of the scan's tissue lies over a slice beyond the CT's ends."""
    tissue = np.argwhere(measured[:, ::4, ::4] & (scan.hu[:, ::4, ::4] > SKIN_HU)) * (1, 4, 4)
    slices = ct.grid.indices(scan.grid.positions(tissue))[:, 0]
    return bool(slices.min() < -1.5 or slices.max() > len(ct.hu) + 0.5)
