"""Corrects one volume: from its own grid to the network's and back."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from cbct_correction.correction.device import Outcome, run_on_best_device
from cbct_correction.correction.intensity import keep_metal
from cbct_correction.correction.tiler import predict_tiled
from cbct_correction.correction.truncation import TRUNCATION_NOTE, body_is_cut
from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.hounsfield import as_hounsfield
from cbct_correction.io.checks import check_image
from cbct_correction.models.model import Model, load_model
from cbct_correction.networks.res_cycle_gan import HARMS_OVERLAP, Generator
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of, silent
from cbct_correction.provenance import Record, checksum, is_corrected
from cbct_correction.resampling import CoarseGrid
from cbct_correction.units import AIR_HU, to_density, to_hu

LEFT_ALONE_NOTE = "The model found no shading beyond its own uncertainty, so the values were left as they were."

_CHUNK_VOXELS = 1 << 18
"""Full-resolution work goes a few slices at a time, which keeps it in the cache and memory flat."""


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
    image: sitk.Image, model: Model, options: CorrectionOptions, progress: Progress = silent
) -> Correction:
    check_image(image)
    progress(0, "Preparing the scan")
    axial = sitk.DICOMOrient(image, "LPS")
    spacing_mm = axial.GetSpacing()[::-1]
    hu, shifted = as_hounsfield(sitk.GetArrayViewFromImage(axial))
    del axial
    truncated = body_is_cut(hu, spacing_mm)
    scan_checksum = checksum(hu)

    with torch.inference_mode():
        scanned = torch.from_numpy(hu)[_occupied_box(hu)]
        grid = CoarseGrid(
            scanned.shape, spacing_mm, model.card.spacing_mm, model.network.multiple, model.card.patch_size[1:]
        )
        coarse = shrink(scanned, grid, model.card.window_hu)
        outcome = _predict(coarse, model, options, part_of(progress, 0.2, 0.75))
        strength = _strength(coarse, outcome.value, model)
        if strength:
            progress(0.75, "Applying the correction")
            _apply(scanned, model.network.weakened(outcome.value, strength), grid, model)

    whole_hu = np.rint(hu, out=hu).astype(np.int16)
    corrected = _stored_like(image, whole_hu)
    record = Record(model.card.name, model.sha256, truncated, scan_checksum, checksum(whole_hu))
    record.store_on(corrected)
    notes = {
        TRUNCATION_NOTE: truncated,
        "The scan has no negative values, so it was read as HU + 1000.": shifted,
        "The scan had already been corrected.": is_corrected(image),
        LEFT_ALONE_NOTE: not strength,
        f"The GPU could not be used ({outcome.fallback_reason}), so the CPU did the work.": outcome.fallback_reason,
    }
    applying = [note for note, applies in notes.items() if applies]
    return Correction(corrected, truncated, -AIR_HU * shifted, outcome.device, applying, record)


def shrink(hu: Tensor, grid: CoarseGrid, window_hu: tuple[float, ...]) -> Tensor:
    """The density that a network sees."""
    seen = (to_density(hu[chunk].clamp(*window_hu)) for chunk in _chunks(hu))
    return grid.shrink_along_z(torch.cat([grid.shrink_in_plane(density) for density in seen]))


def _occupied_box(hu: np.ndarray) -> tuple[slice, ...]:
    """Everything that is not air. Working inside it makes the result independent of any blank margin."""
    plane = hu.max(0)
    occupied = (np.flatnonzero(peaks > AIR_HU) for peaks in (hu.max((1, 2)), plane.max(1), plane.max(0)))
    return tuple(slice(found[0], found[-1] + 1) for found in occupied)


def _chunks(volume: Tensor) -> Iterator[slice]:
    step = max(1, _CHUNK_VOXELS // volume[0].numel())
    return (slice(start, start + step) for start in range(0, len(volume), step))


def _predict(coarse: Tensor, model: Model, options: CorrectionOptions, progress: Progress) -> Outcome:
    patch_size = model.card.patch_in(coarse.shape)
    overlap, blend = model.network.overlap if options.overlap is None else options.overlap, options.blend
    if options.tiling == "harms":
        if options.overlap is not None or not isinstance(model.network, Generator):
            raise CBCTError("tiling harms is for res-cycle-gan models, and sets the overlap itself.")
        overlap, blend = HARMS_OVERLAP, "uniform"

    def work(device: str) -> Tensor:
        network = model.network if device == "cpu" else copy.deepcopy(model.network).to(device)
        with torch.autocast(device, enabled=device == "cuda"):
            return predict_tiled(network, coarse.to(device), patch_size, overlap, blend, progress).cpu()

    return run_on_best_device(work, options.device)


def _strength(coarse: Tensor, fields: Tensor, model: Model) -> float:
    """How much of the correction to apply: one smaller than the model's own error would do more harm than good."""
    corrected = model.network.render(coarse[None, None], fields[None])[0, 0]
    if not corrected.isfinite().all():
        raise CBCTError(f"The model {model.card.name!r} gave values that are not finite on this scan.")
    body = torch.maximum(coarse, corrected) > 0.5
    change_hu = float(((to_hu(corrected) - to_hu(coarse)).abs() * body).sum() / body.sum().clamp(min=1))
    return float(np.interp(change_hu, model.card.leave_alone_hu, (0, 1)))


def _apply(hu: Tensor, fields: Tensor, grid: CoarseGrid, model: Model) -> None:
    for chunk in _chunks(hu):
        density = model.network.render(to_density(hu[chunk])[None, None], grid.enlarge(fields, chunk)[None])
        hu[chunk] = keep_metal(to_hu(density[0, 0]), hu[chunk])


def _stored_like(image: sitk.Image, axial: np.ndarray) -> sitk.Image:
    orientation = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection())
    result = sitk.DICOMOrient(sitk.GetImageFromArray(axial), orientation)
    result.CopyInformation(image)
    return result
