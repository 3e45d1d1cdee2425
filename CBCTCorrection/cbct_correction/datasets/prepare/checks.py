"""Why a registered pair must not be trained on."""

from dataclasses import replace
from functools import cache

import numpy as np

from cbct_correction.image.scan import Scan
from cbct_correction.models.inference.prediction import apply_model
from cbct_correction.models.model import load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.registration.alignment import check_alignment
from cbct_correction.registration.identity import check_identity
from cbct_correction.registration.rigid import MAX_TURN_DEGREES, turn_degrees

_model = cache(load_model)


def registration_problem(cbct: Scan, ct: Scan, moved_by: np.ndarray) -> str:
    """Why the pair must not be trained on, or nothing. `ct` lies on `cbct`, after the registration `moved_by`."""
    if (degrees := turn_degrees(moved_by)) > MAX_TURN_DEGREES:
        return f"The registration failed: they match best {degrees:.0f} degrees apart."
    if problem := alignment_problem(cbct, ct):
        return problem
    # On the corrected scan, because a real one's bright rim makes a patient look unlike themselves.
    corrected = replace(cbct, hu=cbct.hu.copy())
    apply_model(corrected, _model(DEFAULT_MODEL), CorrectionOptions(device="cpu"))
    problem = check_identity(corrected, ct)
    return problem and f"Its planning CT does not fit: {problem}."


def alignment_problem(cbct: Scan, ct: Scan) -> str:
    problem = check_alignment(cbct, ct).problem
    return problem and f"The registration failed: {problem}."
