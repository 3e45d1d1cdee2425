"""The correction pipeline: a list of stages over one scan in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.stages.shading import ShadingStage
from cbct_correction.correction.state import CorrectionState, Guide
from cbct_correction.image.field_of_view.truncation import TRUNCATION_NOTE
from cbct_correction.image.orientation import oriented_like, stored_like
from cbct_correction.io.checksums import checksum
from cbct_correction.io.record import Record
from cbct_correction.models.model import Model
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of, silent


class Stage(Protocol):
    """One step of a correction. It changes the scan and the record of the state that it is given."""

    cost: float
    """Its time relative to the other stages, for the progress bar."""

    def run(self, state: CorrectionState, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Correction:
    """What every interface receives of a correction."""

    image: sitk.Image
    record: Record
    borrowed: sitk.Image | None = None
    """Of an extended volume: the voxels that came from the planning CT."""
    onto_scan: np.ndarray | None = None
    """The rigid matrix that moves a guiding CT onto the scan."""


def run_correction(
    scan: sitk.Image | CorrectionState,
    model: Model,
    options: CorrectionOptions,
    progress: Progress = silent,
    guide: Guide | None = None,
) -> Correction:
    """Runs the stages that `options` and `guide` ask for. A caller may have made the state while torch loaded."""
    progress(0, "Preparing the scan")
    stages = stages_for(model, options, guide)
    return run_stages(scan if isinstance(scan, CorrectionState) else CorrectionState(scan), stages, progress)


def stages_for(model: Model, options: CorrectionOptions, guide: Guide | None) -> list[Stage]:
    stages: list[Stage] = [ShadingStage(model, options)]
    if guide:  # These import scipy, which a plain correction is spared.
        from cbct_correction.correction.stages.extension import ExtensionStage
        from cbct_correction.correction.stages.guidance import GuidanceStage

        stages.append(GuidanceStage(guide))
        if guide.extend:
            stages.append(ExtensionStage())
    return stages


def run_stages(state: CorrectionState, stages: Sequence[Stage], progress: Progress = silent) -> Correction:
    """Runs `stages` in order, then rounds the scan to int16 and writes the record on it."""
    ends = np.cumsum([0, *(stage.cost for stage in stages)]) / sum(stage.cost for stage in stages)
    for stage, start, end in zip(stages, ends.tolist(), ends[1:].tolist(), strict=False):
        stage.run(state, part_of(progress, start, end))

    scan, original = state.scan, state.original
    hu = scan.hu if scan.hu.dtype == np.int16 else np.rint(scan.hu).astype(np.int16)
    if state.borrowed is None:
        image, borrowed = stored_like(scan.grid.image(hu), original), None
    else:
        image, borrowed = (oriented_like(scan.grid.image(part), original) for part in (hu, state.borrowed.view("u1")))
    notes = (TRUNCATION_NOTE,) * state.record.truncated + state.record.notes
    record = replace(state.record, checksum=checksum(hu), notes=notes)
    record.store_on(image)
    return Correction(image, record, borrowed, state.registered.onto_scan if state.registered else None)
