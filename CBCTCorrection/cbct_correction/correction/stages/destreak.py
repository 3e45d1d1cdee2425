"""The stage that removes streaks and noise, and estimates the error that is left."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cbct_correction.correction.state import CorrectionState
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.denoising import denoised
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.units import AIR_HU
from cbct_correction.models.catalog import DESTREAK_WEIGHTS
from cbct_correction.models.inference.full_resolution import shrink
from cbct_correction.models.inference.metal import keep_metal
from cbct_correction.models.inference.prediction import predict_fields
from cbct_correction.models.model import load_model
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of

DESTREAKED_NOTE = "Streaks and noise were removed by a network that redraws the scan, so faint detail may have changed."
_SHADING_LEFT = 0.3
"""About this share of the shading outlasts the first stage. It is smooth, so the second network cannot see it."""


@dataclass
class DestreakStage:
    """The second network works at 2 mm, and an edge-preserving filter takes out the noise that is finer."""

    options: CorrectionOptions
    redraw: bool = True
    estimate_error: bool = False
    """Whether to give the state the absolute error that is expected of each voxel, redrawn or not."""
    cost: float = 1.5

    @torch.inference_mode()
    def run(self, state: CorrectionState, progress: Progress) -> None:
        scan, model = state.scan, load_model(DESTREAK_WEIGHTS)
        box, spacing_mm = bounding_box(scan.hu > AIR_HU), scan.grid.spacing_mm.tolist()
        hu = torch.from_numpy(scan.hu)[box]
        grid = CoarseGrid(hu.shape, spacing_mm, model.card.spacing_mm, model.network.multiple)
        coarse, options = shrink(hu, grid, model.card.window_hu), CorrectionOptions(device=self.options.device)
        fields = predict_fields(
            coarse, model.network, model.card.patch_in(coarse.shape), options, part_of(progress, 0, 0.6)
        )
        change, log_error = fields.value
        error_left_hu = torch.hypot(1000 * log_error.clamp(max=1).exp(), torch.tensor(_SHADING_LEFT * state.shading_hu))
        fields_hu = torch.stack([1000 * change, error_left_hu][: 1 + self.estimate_error])

        if self.estimate_error:
            state.uncertainty_hu = np.zeros(scan.hu.shape, np.int16)
        for index, plane in enumerate(hu):
            progress(0.6 + 0.4 * index / len(hu), "Removing streaks" if self.redraw else "Estimating the error")
            change_hu, *error_hu = grid.enlarge_in_plane(grid.enlarge_along_z(fields_hu, slice(index, index + 1)))[:, 0]
            before = plane.float()
            after = _redrawn(before, change_hu, max(spacing_mm[1:]))
            if state.uncertainty_hu is not None:
                expected_hu = error_hu[0] if self.redraw else _expected_error(after - before, error_hu[0])
                state.uncertainty_hu[box][index] = expected_hu.mul_(before > AIR_HU).round_().numpy()
            if self.redraw:
                plane.copy_(after.round_())
        if self.redraw:
            state.record = replace(state.record, destreaked=True)
            state.note(DESTREAKED_NOTE)


def _redrawn(hu: Tensor, change_hu: Tensor, pixel_mm: float) -> Tensor:
    """Blank air and metal stay as they are."""
    redrawn = keep_metal(denoised(hu + change_hu, pixel_mm), hu).clamp_(min=AIR_HU)
    return torch.where(hu > AIR_HU, redrawn, hu)


def _expected_error(change_hu: Tensor, error_hu: Tensor) -> Tensor:
    """Of a voxel that was not changed, if the truth has a Laplace distribution around the changed value."""
    distance_hu = change_hu.abs()
    return distance_hu + error_hu * torch.exp(-distance_hu / error_hu)
