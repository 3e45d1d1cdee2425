"""Corrects one volume with its planning CT: the model first, then registration, a fit and any extension."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.anatomy.deformation import register_deformable
from cbct_correction.anatomy.identity import STEP_MM, mismatch
from cbct_correction.anatomy.lattice import Scan, affine
from cbct_correction.anatomy.orientation import oriented_like, stored_like
from cbct_correction.anatomy.pair import Pair
from cbct_correction.anatomy.registration import MAX_TURN_DEGREES, register_rigid, turn_degrees
from cbct_correction.anatomy.truncation import TRUNCATION_NOTE, body_is_cut
from cbct_correction.correction.extent import Extension
from cbct_correction.correction.guided.extension import extended
from cbct_correction.correction.guided.field import measured_voxels
from cbct_correction.correction.guided.planning import Guide
from cbct_correction.correction.guided.shading import apply_fields, fit_fields
from cbct_correction.correction.workflow import LEFT_ALONE_NOTE, Correction, run_correction, warn_of
from cbct_correction.errors import CBCTError
from cbct_correction.io.checks import check_image
from cbct_correction.models.model import Model, load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.provenance import checksum, fingerprint, is_corrected

_STILL_CUT_NOTE = "The planning CT does not hold the whole body either."


def extend(
    image: sitk.Image,
    planning_ct: sitk.Image,
    model: str | Path | Model = DEFAULT_MODEL,
    options: CorrectionOptions | None = None,
    transform: np.ndarray | None = None,
) -> tuple[sitk.Image, sitk.Image]:
    """Like `correct` with a planning CT, which also fills in the body outside the scan, on an enlarged grid.

    Returns the volume and the mask of the voxels that were borrowed.
    """
    loaded = model if isinstance(model, Model) else load_model(model)
    result = run_guided(image, Guide(planning_ct, transform, extend=True), loaded, options or CorrectionOptions())
    warn_of(result)
    assert result.borrowed is not None
    return result.image, result.borrowed


def run_guided(
    image: sitk.Image, guide: Guide, model: Model, options: CorrectionOptions, progress: Progress = silent
) -> Correction:
    ct, start = _planning_scan(guide.ct), _start(guide.onto_scan)
    first = run_correction(image, model, options, part_of(progress, 0, 0.15))
    if first.record.scan_checksum == checksum(ct.hu):
        raise CBCTError("The planning CT is the scan itself.")
    progress(0.15, "Registering the planning CT")
    scan = Scan.of(first.image)
    fit = register_rigid(scan, ct.moved(start))
    onto_scan = fit @ start
    ct = ct.moved(onto_scan)
    measured = measured_voxels(Scan.cleaned(image), ct)
    deformation, pair = register_deformable(scan, ct, measured), Pair(scan, ct, measured, STEP_MM)
    if problem := mismatch(pair, deformation):
        raise CBCTError(f"The planning CT cannot guide this scan: {problem}.")
    if (degrees := turn_degrees(fit)) > MAX_TURN_DEGREES:  # A small overlap can look alike by chance.
        raise CBCTError(f"The planning CT cannot guide this scan: the registration failed, {degrees:.0f} degrees off.")

    progress(0.6, "Matching the planning CT's values")
    apply_fields(scan, measured, fit_fields(pair, deformation), pair.lattice)
    notes = [note for note in first.notes if note not in (LEFT_ALONE_NOTE, TRUNCATION_NOTE)]
    record, borrowed = replace(first.record, guide=fingerprint(guide.ct)), None
    if guide.extend:
        progress(0.7, "Filling in from the planning CT")
        hu, mask, lattice, own = extended(scan, measured, ct, register_deformable(scan, ct, measured, by_skin=True))
        truncated = body_is_cut(ct.hu, tuple(ct.lattice.spacing_mm)) or (first.truncated and _ends_early(ct, pair))
        extension = Extension(tuple(part.start for part in own[::-1]), checksum(mask))
        record = replace(record, truncated=truncated, extension=str(extension))
        corrected, borrowed = (oriented_like(lattice.image(values), image) for values in (hu, mask.view(np.uint8)))
        notes += [_STILL_CUT_NOTE] * truncated
    else:
        hu = np.rint(scan.hu).astype(np.int16)
        corrected = stored_like(scan.lattice.image(hu), image)
    record = replace(record, checksum=checksum(hu))
    record.store_on(corrected)
    notes = [TRUNCATION_NOTE] * record.truncated + notes
    return replace(
        first,
        image=corrected,
        truncated=record.truncated,
        notes=notes,
        record=record,
        borrowed=borrowed,
        onto_scan=onto_scan,
    )


def _planning_scan(ct: sitk.Image) -> Scan:
    try:
        check_image(ct)
        if is_corrected(ct):
            raise CBCTError("It is a corrected CBCT.")
        return Scan.cleaned(ct)
    except CBCTError as error:
        raise CBCTError(f"Cannot use the planning CT. {error}") from error


def _start(matrix: np.ndarray | None) -> np.ndarray:
    start = np.eye(4) if matrix is None else np.asarray(matrix)
    usable = start.shape == (4, 4) and start.dtype.kind in "fi" and np.isfinite(start).all()
    if not (usable and np.allclose(start[:3, :3] @ start[:3, :3].T, np.eye(3), atol=0.02) and np.linalg.det(start) > 0):
        raise CBCTError("The transform must be rigid: a 4x4 matrix that neither scales, shears nor mirrors the CT.")
    left, _, right = np.linalg.svd(start[:3, :3])  # undoes a file's rounding
    return affine(left @ right, start[:3, 3])


def _ends_early(ct: Scan, pair: Pair) -> bool:
    """Whether some of the scan's tissue lies over a slice beyond the CT's ends."""
    slices = ct.lattice.indices(pair.lattice.positions(np.argwhere(pair.known & (pair.density > 0.5))))[:, 0]
    return bool(slices.min() < -1.5 or slices.max() > len(ct.hu) + 0.5)
