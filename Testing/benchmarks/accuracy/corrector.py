"""The correction under test, in each of the ways that it is run."""

from dataclasses import dataclass, replace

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

    def with_uncertainty(self, image, destreak):
        result = run_correction(image, self.model, replace(OPTIONS, destreak=destreak), uncertainty=True)
        return result.image, result.uncertainty


def destreaked(corrected):
    """The second stage alone."""
    state = CorrectionState(corrected)
    DestreakStage(OPTIONS).run(state, silent)
    return stored_like(state.scan.grid.image(state.scan.hu), corrected)
