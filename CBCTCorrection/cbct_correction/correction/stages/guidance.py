"""The stage that registers the planning CT to the scan, and takes the calibration and the remaining shading from it."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.stages.guidance_fields import apply_fields, fit_fields
from cbct_correction.correction.stages.measured_voxels import measured_voxels
from cbct_correction.correction.stages.shading import LEFT_ALONE_NOTE
from cbct_correction.correction.state import CorrectionState, Guide, RegisteredCt
from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import affine
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import checksum, fingerprint
from cbct_correction.io.record import Record
from cbct_correction.progress import Progress
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformable import register_deformable
from cbct_correction.registration.identity import STEP_MM, mismatch
from cbct_correction.registration.rigid import MAX_TURN_DEGREES, register_rigid, turn_degrees


class GuidanceStage:
    cost = 4.0

    def __init__(self, guide: Guide) -> None:
        self._ct, self._start = _planning_scan(guide.ct), _start(guide.onto_scan)
        self._fingerprint = fingerprint(guide.ct)

    def run(self, state: CorrectionState, progress: Progress) -> None:
        if state.record.scan_checksum == checksum(self._ct.hu):
            raise CBCTError("The planning CT is the scan itself.")
        progress(0, "Registering the planning CT")
        state.scan = scan = replace(state.scan, hu=state.scan.hu.astype(np.float32, copy=False))
        fit = register_rigid(scan, self._ct.moved(self._start))
        ct = self._ct.moved(fit @ self._start)
        measured = measured_voxels(Scan.cleaned(state.original), ct)
        deformation, pair = register_deformable(scan, ct, measured), CoarsePair(scan, ct, measured, STEP_MM)
        problem = mismatch(pair, deformation)
        if not problem and (degrees := turn_degrees(fit)) > MAX_TURN_DEGREES:  # A small overlap can match by chance.
            problem = f"the registration failed, {degrees:.0f} degrees off"
        if problem:
            raise CBCTError(f"The planning CT cannot guide this scan: {problem}.")

        progress(0.8, "Matching the planning CT's values")
        apply_fields(scan, measured, fit_fields(pair, deformation), pair.grid)
        notes = tuple(note for note in state.record.notes if note != LEFT_ALONE_NOTE)
        state.record = replace(state.record, guide=self._fingerprint, notes=notes)
        state.registered = RegisteredCt(ct, fit @ self._start, measured)


def _planning_scan(ct: sitk.Image) -> Scan:
    try:
        scan = Scan.cleaned(ct)
        if Record.of(ct):
            raise CBCTError("It is a corrected CBCT.")
        return scan
    except CBCTError as error:
        raise CBCTError(f"Cannot use the planning CT. {error}") from error


def _start(matrix: np.ndarray | None) -> np.ndarray:
    start = np.eye(4) if matrix is None else np.asarray(matrix)
    usable = start.shape == (4, 4) and start.dtype.kind in "fi" and np.isfinite(start).all()
    if not (usable and np.allclose(start[:3, :3] @ start[:3, :3].T, np.eye(3), atol=0.02) and np.linalg.det(start) > 0):
        raise CBCTError("The transform must be rigid: a 4x4 matrix that neither scales, shears nor mirrors the CT.")
    left, _, right = np.linalg.svd(start[:3, :3])  # undoes a file's rounding
    return affine(left @ right, start[:3, 3])
