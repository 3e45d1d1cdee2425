"""The first stage of every correction: a model removes the shading."""

from dataclasses import dataclass, replace

from cbct_correction.correction.state import CorrectionState
from cbct_correction.errors import CBCTError
from cbct_correction.models.inference.prediction import apply_model
from cbct_correction.models.model import Model
from cbct_correction.options import SECOND_STAGE_NETWORKS
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress

LEFT_ALONE_NOTE = "The model found no shading beyond its own uncertainty, so the values were left as they were."


@dataclass
class ShadingStage:
    model: Model
    options: CorrectionOptions
    cost: float = 1.0

    def run(self, state: CorrectionState, progress: Progress) -> None:
        if self.model.card.architecture in SECOND_STAGE_NETWORKS:
            raise CBCTError(f"The model {self.model.card.name!r} removes no shading. For streaks, add --destreak.")
        run = apply_model(state.scan, self.model, self.options, progress)
        state.record = replace(
            state.record, model=self.model.card.name, model_sha256=self.model.sha256, device=run.device
        )
        state.shading_hu = run.change_hu
        if not run.changed:
            state.note(LEFT_ALONE_NOTE)
        if run.unfamiliarity:
            state.note(run.unfamiliarity)
        if run.fallback_reason:
            state.note(f"The GPU could not be used ({run.fallback_reason}), so the CPU did the work.")
