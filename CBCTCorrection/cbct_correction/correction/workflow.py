"""Corrects one volume: from its own grid to the network's and back."""

import copy
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from cbct_correction.anatomy.truncation import TRUNCATION_NOTE
from cbct_correction.correction.axial import AxialScan
from cbct_correction.correction.device import Outcome, run_on_best_device
from cbct_correction.correction.full_resolution import apply_fields, shrink
from cbct_correction.correction.tiler import predict_tiled
from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.models.model import Model, load_model
from cbct_correction.networks.base import Network
from cbct_correction.networks.res_cycle_gan import HARMS_OVERLAP, HARMS_PATCH, Generator
from cbct_correction.networks.streamlining import streamlined
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.provenance import Record, checksum, is_corrected
from cbct_correction.resampling import CoarseGrid
from cbct_correction.units import AIR_HU, to_hu

LEFT_ALONE_NOTE = "The model found no shading beyond its own uncertainty, so the values were left as they were."


@dataclass(frozen=True)
class Correction:
    image: sitk.Image
    truncated: bool
    input_offset_hu: int
    device: str
    notes: list[str]
    """Sentences that the user should read."""
    record: Record
    borrowed: sitk.Image | None = None
    """Of an extended volume: the voxels that came from the planning CT."""
    onto_scan: np.ndarray | None = None
    """The rigid matrix that moves a guiding CT onto the scan."""


def correct(
    image: sitk.Image,
    model: str | Path | Model = DEFAULT_MODEL,
    options: CorrectionOptions | None = None,
    planning_ct: sitk.Image | None = None,
    transform: np.ndarray | None = None,
) -> sitk.Image:
    """Corrects a cone-beam CT to planning-CT values, as int16 HU on the same grid.

    A `planning_ct` guides the correction. Its registration starts from `transform`, the 4x4 matrix in LPS that moves
    it onto the scan. What the user should know, such as a cut body, is issued as a `CBCTWarning`.
    """
    loaded = model if isinstance(model, Model) else load_model(model)
    if planning_ct is not None:
        from cbct_correction.correction.guided.planning import Guide
        from cbct_correction.correction.guided.workflow import run_guided

        result = run_guided(image, Guide(planning_ct, transform), loaded, options or CorrectionOptions())
    elif transform is not None:
        raise CBCTError("A transform moves the planning CT, so it needs one.")
    else:
        result = run_correction(image, loaded, options or CorrectionOptions())
    warn_of(result)
    return result.image


def warn_of(result: Correction) -> None:
    for note in result.notes:
        warnings.warn(note, CBCTWarning, stacklevel=3)


def run_correction(
    image: sitk.Image | AxialScan, model: Model, options: CorrectionOptions, progress: Progress = silent
) -> Correction:
    """An `AxialScan` is corrected in place."""
    progress(0, "Preparing the scan")
    scan = image if isinstance(image, AxialScan) else AxialScan(image)
    with torch.inference_mode():
        hu, card = torch.from_numpy(scan.hu)[scan.occupied], model.card
        if options.tiling == "harms":
            card = replace(card, patch_size=_harms_patch(model, options))
        grid = CoarseGrid(hu.shape, scan.spacing_mm, card.spacing_mm, model.network.multiple, card.patch_size[1:])
        coarse = shrink(hu, grid, card.window_hu)
        outcome = _predict(coarse, model.network, card.patch_in(coarse.shape), options, part_of(progress, 0.2, 0.75))
        strength = _strength(coarse, outcome.value, model)
        if strength:
            progress(0.75, "Applying the correction")
            apply_fields(hu, model.network.weakened(outcome.value, strength), grid, model.network)

    corrected = scan.as_stored()
    record = Record(model.card.name, model.sha256, scan.truncated, scan.checksum, checksum(scan.hu))
    record.store_on(corrected)
    notes = {
        TRUNCATION_NOTE: scan.truncated,
        "The scan has no negative values, so it was read as HU + 1000.": scan.shifted,
        "The scan had already been corrected.": is_corrected(scan.original),
        LEFT_ALONE_NOTE: not strength,
        f"The GPU could not be used ({outcome.fallback_reason}), so the CPU did the work.": outcome.fallback_reason,
    }
    applying = [note for note, applies in notes.items() if applies]
    return Correction(corrected, scan.truncated, -AIR_HU * scan.shifted, outcome.device, applying, record)


def _harms_patch(model: Model, options: CorrectionOptions) -> tuple[int, ...]:
    if options.overlap is not None or not isinstance(model.network, Generator):
        raise CBCTError("tiling harms is for res-cycle-gan models, and sets the overlap itself.")
    return tuple(own or published for own, published in zip(model.card.patch_size, HARMS_PATCH, strict=True))


def _predict(
    coarse: Tensor, network: Network, patch_size: list[int], options: CorrectionOptions, progress: Progress
) -> Outcome:
    overlap, blend = network.overlap if options.overlap is None else options.overlap, options.blend
    if options.tiling == "harms":
        overlap, blend = HARMS_OVERLAP, "uniform"

    def work(device: str) -> Tensor:
        placed = streamlined(network) if device == "cpu" else copy.deepcopy(network).to(device)
        with torch.autocast(device, enabled=device == "cuda"):
            return predict_tiled(placed, coarse.to(device), patch_size, overlap, blend, progress).cpu()

    return run_on_best_device(work, options.device)


def _strength(coarse: Tensor, fields: Tensor, model: Model) -> float:
    """How much of the correction to apply: one smaller than the model's own error would do more harm than good."""
    corrected = model.network.render(coarse[None, None], fields[None])[0, 0]
    if not corrected.isfinite().all():
        raise CBCTError(f"The model {model.card.name!r} gave values that are not finite on this scan.")
    body = torch.maximum(coarse, corrected) > 0.5
    change_hu = float(((to_hu(corrected) - to_hu(coarse)).abs() * body).sum() / body.sum().clamp(min=1))
    return float(np.interp(change_hu, model.card.leave_alone_hu, (0, 1)))
