"""The stage that registers the planning CT to the scan, and takes the calibration and the remaining shading from it."""

from dataclasses import dataclass, replace

import numpy as np

from cbct_correction.correction.guide import Guide
from cbct_correction.correction.stages.guidance_fields import apply_fields, fit_fields
from cbct_correction.correction.stages.shading import LEFT_ALONE_NOTE
from cbct_correction.correction.state import CorrectionState, RegisteredCt
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import measured_voxels
from cbct_correction.image.grid import transformed
from cbct_correction.io.checksums import checksum
from cbct_correction.progress import Progress
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformable import register_deformable
from cbct_correction.registration.identity import STEP_MM, mismatch
from cbct_correction.registration.rigid import MAX_TURN_DEGREES, register_rigid, turn_degrees


@dataclass
class GuidanceStage:
    guide: Guide
    cost: float = 4.0

    def run(self, state: CorrectionState, progress: Progress) -> None:
        scan, guide = state.scan, self.guide
        if scan.hu.shape == guide.ct.hu.shape and state.record.scan_checksum == checksum(guide.ct.hu):
            raise CBCTError("The planning CT is the scan itself.")
        progress(0, "Registering the planning CT")
        fit = register_rigid(scan, guide.ct.moved(guide.start))
        ct, measured = guide.ct.moved(fit @ guide.start), measured_voxels(scan.hu, state.field_of_view)
        deformation, pair = register_deformable(scan, ct, measured), CoarsePair(scan, ct, measured, STEP_MM)
        problem, degrees = mismatch(pair, deformation), turn_degrees(fit)
        if not problem and degrees > MAX_TURN_DEGREES:  # A small overlap can match by chance.
            problem = f"the registration failed, {degrees:.0f} degrees off"
        if problem:
            raise CBCTError(f"The planning CT cannot guide this scan: {problem}.")

        progress(0.8, "Matching the planning CT's values")
        apply_fields(scan, measured, fit_fields(pair, deformation), pair.grid)
        notes = tuple(note for note in state.record.notes if note != LEFT_ALONE_NOTE)
        state.record = replace(state.record, guide=guide.fingerprint, notes=notes)
        middle = pair.grid.corners().mean(0)
        moved_mm = float(np.linalg.norm(transformed(np.linalg.inv(fit), middle) - middle))
        state.registered = RegisteredCt(ct, fit @ guide.start, moved_mm, degrees, measured, scan.grid)
