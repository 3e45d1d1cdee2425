"""The correction under test, in each of the ways that it is run."""

from dataclasses import dataclass

from cbct_correction import CorrectionOptions
from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.correction.stages.destreak import DestreakStage
from cbct_correction.correction.state import CorrectionState
from cbct_correction.image.orientation import stored_like
from cbct_correction.models.model import Model
from cbct_correction.progress import silent

OPTIONS = CorrectionOptions(device="cpu")


@dataclass(frozen=True)
class Corrector:
    model: Model

    def __call__(self, image, ct=None):
        return run_correction(image, self.model, OPTIONS, guide=None if ct is None else Guide(ct)).image


def destreaked(corrected):
    return second_stage(corrected)[0]


def second_stage(corrected, redraw=True):
    """The result of that stage alone, and the error that is expected of it."""
    state = CorrectionState(corrected)
    DestreakStage(OPTIONS, redraw, estimate_error=True).run(state, silent)
    return [stored_like(state.scan.grid.image(hu), corrected) for hu in (state.scan.hu, state.uncertainty_hu)]
