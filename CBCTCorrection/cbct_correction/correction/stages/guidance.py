"""The stage that registers the planning CT to the scan, and takes the calibration and the remaining shading from it."""

from dataclasses import dataclass, replace

import numpy as np

from cbct_correction.correction.guide import Guide
from cbct_correction.correction.stages.guidance_fields import apply_fields, fit_fields
from cbct_correction.correction.stages.shading import LEFT_ALONE_NOTE
from cbct_correction.correction.state import COPY_MM, CorrectionState, RegisteredCt
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import measured_voxels
from cbct_correction.image.filters import in_plane, opened
from cbct_correction.image.grid import VoxelGrid, bounding_box, transformed
from cbct_correction.image.masks import SKIN_HU
from cbct_correction.image.resampling import applied, averaging
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_density
from cbct_correction.io.checksums import checksum
from cbct_correction.models.inference.prediction import apply_model
from cbct_correction.models.model import load_model
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformable import register_deformable
from cbct_correction.registration.identity import STEP_MM, is_mirrored, mismatch
from cbct_correction.registration.rigid import MAX_TURN_DEGREES, register_rigid, turn_degrees

_MOST_SHADING_HU, _SLAB_MM = 25.0, 48.0


@dataclass
class GuidanceStage:
    guide: Guide
    cost: float = 4.0

    def run(self, state: CorrectionState, progress: Progress) -> None:
        scan, guide = state.scan, self.guide
        is_the_ct = scan.hu.shape == guide.ct.hu.shape and state.record.scan_checksum == checksum(guide.ct.hu)
        if is_the_ct and not guide.may_be_the_scan:
            raise CBCTError("The planning CT is the scan itself.")
        if (shading_hu := _shading_hu(guide.ct)) > _MOST_SHADING_HU:
            raise CBCTError(f"The planning CT is a CBCT by its shading of {shading_hu:.0f} HU, and would pass that on.")
        progress(0, "Registering the planning CT")
        fit = register_rigid(scan, guide.ct.moved(guide.start))
        ct, measured = guide.ct.moved(fit @ guide.start), measured_voxels(scan.hu, state.field_of_view)
        deformation, pair = register_deformable(scan, ct, measured), CoarsePair(scan, ct, measured, STEP_MM)
        problem, degrees = mismatch(pair, deformation), turn_degrees(fit)
        if not problem and degrees > MAX_TURN_DEGREES:  # A small overlap can match by chance.
            problem = f"the registration failed, {degrees:.0f} degrees off"
        if not problem and is_mirrored(scan, ct):
            problem = "it is mirrored left to right"
        if problem:
            raise CBCTError(f"The planning CT cannot guide this scan: {problem}.")

        progress(0.8, "Matching the planning CT's values")
        apply_fields(scan, measured, fit_fields(pair, deformation, _model_gain(state, pair.grid)), pair.grid)
        notes = tuple(note for note in state.record.notes if note != LEFT_ALONE_NOTE)
        state.record = replace(state.record, guide=guide.fingerprint, notes=notes)
        middle = pair.grid.corners().mean(0)
        moved_mm = float(np.linalg.norm(transformed(np.linalg.inv(fit), middle) - middle))
        state.registered = RegisteredCt(ct, fit @ guide.start, moved_mm, degrees, measured, scan.grid)


def _shading_hu(ct: Scan) -> float:
    """The mean change that the default model would make to a slab through the middle of the body."""
    areas = np.count_nonzero(ct.hu[:, ::4, ::4] > SKIN_HU, axis=(1, 2))
    middle, half = np.searchsorted(areas.cumsum(), areas.sum() / 2), round(_SLAB_MM / 2 / ct.grid.spacing_mm[0])
    slab = ct.cropped((slice(max(middle - half, 0), middle + half + 1), slice(None), slice(None))).thinned(2.0)
    if (body := opened(slab.hu > SKIN_HU, in_plane(10, slab.grid.spacing_mm))).any():  # The couch only costs time.
        slab = slab.cropped(bounding_box(body, margin=6))
    return apply_model(slab, load_model(), CorrectionOptions(device="cpu")).change_hu


def _model_gain(state: CorrectionState, grid: VoxelGrid) -> np.ndarray:
    """The logarithm of the gain that the scan has had so far."""
    shrink = averaging(state.uncorrected.grid, grid, STEP_MM / 2)
    before, after = (to_density(applied(shrink, scan.hu)) for scan in (state.uncorrected, state.scan.thinned(COPY_MM)))
    return np.log(after.clip(min=0.05) / before.clip(min=0.05))
