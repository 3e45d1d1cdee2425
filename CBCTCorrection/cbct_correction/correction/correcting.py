"""The Python calls that correct one image."""

import sys
import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import Correction, run_correction
from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.models.model import Model, load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions


def correct(
    image: sitk.Image,
    model: str | Path | Model = DEFAULT_MODEL,
    options: CorrectionOptions | None = None,
    planning_ct: sitk.Image | None = None,
    transform: np.ndarray | None = None,
) -> sitk.Image:
    """Corrects a cone-beam CT to planning-CT values.

    Args:
        image: The CBCT, in HU or HU + 1000. It is not changed.
        model: A bundled model's name, a model file, or the result of `load_model`.
        options: Where and how the network runs, and whether streaks are removed too.
        planning_ct: The patient's planning CT. If it is given, it guides the correction.
        transform: The rigid 4x4 matrix in LPS that moves the planning CT to where its registration starts.

    Returns:
        The corrected scan, as int16 HU on the same grid. `Record.of` gives its record and notes. Each note, such as
        that the body is cut, is also issued as a `CBCTWarning`.

    Raises:
        CBCTError: An image is not a CT volume, the model cannot be read, or the planning CT does not fit the scan.

    Example:
        >>> corrected = correct(read_volume("demo/cbct.nrrd").image)
        >>> Record.of(corrected).truncated
        False
    """
    return _corrected(image, model, options, planning_ct, transform).image


def correct_with_uncertainty(
    image: sitk.Image,
    model: str | Path | Model = DEFAULT_MODEL,
    options: CorrectionOptions | None = None,
    planning_ct: sitk.Image | None = None,
    transform: np.ndarray | None = None,
) -> tuple[sitk.Image, sitk.Image]:
    """Corrects a cone-beam CT, and estimates how wrong each voxel still is.

    Its arguments and errors are those of `correct`.

    Returns:
        The corrected scan, and the absolute error in HU that is expected of each of its voxels.

    Example:
        >>> corrected, error_hu = correct_with_uncertainty(read_volume("demo/cbct.nrrd").image)
    """
    result = _corrected(image, model, options, planning_ct, transform, uncertainty=True)
    assert result.uncertainty is not None
    return result.image, result.uncertainty


def extend(
    image: sitk.Image,
    planning_ct: sitk.Image,
    model: str | Path | Model = DEFAULT_MODEL,
    options: CorrectionOptions | None = None,
    transform: np.ndarray | None = None,
) -> tuple[sitk.Image, sitk.Image]:
    """Corrects a cone-beam CT with its planning CT, and fills in from that CT the body that the scan did not see.

    Its arguments and errors are those of `correct`.

    Returns:
        The volume on an enlarged grid, and the mask of the voxels that were borrowed from the CT.

    Example:
        >>> whole, borrowed = extend(read_volume("demo/cbct.nrrd").image, read_volume("demo/ct.nrrd").image)
    """
    result = _corrected(image, model, options, planning_ct, transform, extend=True)
    assert result.borrowed is not None
    return result.image, result.borrowed


def _corrected(
    image: sitk.Image,
    model: str | Path | Model,
    options: CorrectionOptions | None,
    ct: sitk.Image | None,
    transform: np.ndarray | None,
    extend: bool = False,
    uncertainty: bool = False,
) -> Correction:
    if ct is None and (extend or transform is not None):
        raise CBCTError(
            f"{'Extending borrows from' if extend else 'A transform moves'} the planning CT, so it needs one."
        )
    guide = None if ct is None else Guide(ct, transform, extend)
    loaded = model if isinstance(model, Model) else load_model(model)
    result = run_correction(image, loaded, options or CorrectionOptions(), guide=guide, uncertainty=uncertainty)
    caller = sys._getframe(2)
    for note in result.record.notes:
        # `warnings.warn` speaks once for each line of code, so a loop would hide every cut scan but the first.
        warnings.warn_explicit(note, CBCTWarning, caller.f_code.co_filename, caller.f_lineno)
    return result
