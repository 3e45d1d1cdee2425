"""The correction under test, in each of the ways that it is run."""

from dataclasses import dataclass

from cbct_correction import CorrectionOptions
from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import run_correction, run_stages
from cbct_correction.correction.stages.destreak import DestreakStage
from cbct_correction.correction.state import CorrectionState
from cbct_correction.models.model import Model
from support.scans import voxels

OPTIONS = CorrectionOptions(device="cpu")


@dataclass(frozen=True)
class Corrector:
    model: Model

    def __call__(self, image, ct=None):
        return run_correction(image, self.model, OPTIONS, guide=None if ct is None else Guide(ct)).image


def destreaked(corrected):
    """The second stage alone."""
    return run_stages(CorrectionState(corrected), [DestreakStage(OPTIONS)]).image


def with_uncertainty(corrected, redraw):
    """The voxels of the result, and the error that is expected of them. The image must be axial, in LPS order."""
    state = CorrectionState(corrected)
    return voxels(run_stages(state, [DestreakStage(OPTIONS, redraw, estimate_error=True)]).image), state.uncertainty_hu
