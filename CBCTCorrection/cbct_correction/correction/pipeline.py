"""The correction pipeline: a list of stages over one scan in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from cbct_correction.correction.guide import Guide
from cbct_correction.correction.stages.destreak import DestreakStage
from cbct_correction.correction.stages.shading import ShadingStage
from cbct_correction.correction.state import CorrectionState, RegisteredCt
from cbct_correction.image.field_of_view.fitting import TRUNCATION_NOTE
from cbct_correction.image.grid import VoxelGrid, resample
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
    """What every interface receives of a correction. All its images lie on one grid."""

    image: sitk.Image
    record: Record
    borrowed: sitk.Image | None = None
    """Of an extended volume: the voxels that came from the planning CT."""
    uncertainty: sitk.Image | None = None
    """The absolute error in HU that is expected of each voxel. It is -1 in borrowed voxels, where it is unknown."""
    registered: RegisteredCt | None = None

    @property
    def onto_scan(self) -> np.ndarray | None:
        """The rigid matrix that moves a guiding CT onto the scan."""
        return self.registered.onto_scan if self.registered else None

    @property
    def measured(self) -> sitk.Image:
        """Of a guided correction: the mask of the voxels that the scan itself saw."""
        assert self.registered, "Only guidance works this mask out."
        grid = VoxelGrid.of(self.image)
        return grid.image(resample(self.registered.measured, self.registered.grid, grid).view(np.uint8))


def run_correction(
    scan: sitk.Image | CorrectionState,
    model: Model,
    options: CorrectionOptions,
    progress: Progress = silent,
    guide: Guide | None = None,
    uncertainty: bool = False,
) -> Correction:
    """Runs the stages that the arguments ask for. A caller may have made the state while torch loaded."""
    progress(0, "Preparing the scan")
    state = scan if isinstance(scan, CorrectionState) else CorrectionState(scan)
    return run_stages(state, stages_for(model, options, guide, uncertainty), progress)


def stages_for(model: Model, options: CorrectionOptions, guide: Guide | None, uncertainty: bool) -> list[Stage]:
    stages: list[Stage] = [ShadingStage(model, options)]
    if guide:  # Guidance and extension import scipy, which a plain correction is spared.
        from cbct_correction.correction.stages.guidance import GuidanceStage

        stages.append(GuidanceStage(guide))
    if options.destreak or uncertainty:
        stages.append(DestreakStage(options, redraw=options.destreak, estimate_error=uncertainty))
    if guide and guide.extend:
        from cbct_correction.correction.stages.extension import ExtensionStage

        stages.append(ExtensionStage())
    return stages


def run_stages(state: CorrectionState, stages: Sequence[Stage], progress: Progress = silent) -> Correction:
    """Runs `stages` in order, then stores the scan as int16 like the original, and writes the record on it."""
    ends = np.cumsum([0, *(stage.cost for stage in stages)]) / sum(stage.cost for stage in stages)
    for stage, start, end in zip(stages, ends.tolist(), ends[1:].tolist(), strict=False):
        stage.run(state, part_of(progress, start, end))

    def stored(values: np.ndarray) -> sitk.Image:
        return (stored_like if state.borrowed is None else oriented_like)(state.scan.grid.image(values), state.original)

    hu = state.scan.hu if state.scan.hu.dtype == np.int16 else np.rint(state.scan.hu).astype(np.int16)
    notes = (TRUNCATION_NOTE,) * state.record.truncated + state.record.notes
    image, record = stored(hu), replace(state.record, checksum=checksum(hu), notes=notes)
    record.store_on(image)
    borrowed = None if state.borrowed is None else stored(state.borrowed.view(np.uint8))
    uncertainty = None if state.uncertainty_hu is None else stored(state.uncertainty_hu)
    return Correction(image, record, borrowed, uncertainty, state.registered)
