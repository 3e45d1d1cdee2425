"""Applies a model to a scan: from the scan's voxels to the network's grid, through the tiler, and back."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cbct_correction.errors import CBCTError
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_hu
from cbct_correction.models.inference.device import DeviceResult, run_on_best_device
from cbct_correction.models.inference.familiarity import unfamiliarity_note
from cbct_correction.models.inference.full_resolution import apply_fields, shrink
from cbct_correction.models.inference.tiler import predict_tiled
from cbct_correction.models.model import Model
from cbct_correction.models.network import Network
from cbct_correction.models.presets import PublishedTiling
from cbct_correction.models.registry import network_class
from cbct_correction.options import NETWORKS
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress, part_of, silent


@dataclass(frozen=True)
class ModelRun:
    changed: bool
    """False if the model left the scan alone."""
    change_hu: float
    """The mean size of the correction that it estimated, within the body."""
    device: str
    fallback_reason: str
    """Why a GPU could not be used, if one was tried."""
    unfamiliarity: str
    """A note if the scan is unlike those that the model learnt from."""


@torch.inference_mode()
def apply_model(scan: Scan, model: Model, options: CorrectionOptions, progress: Progress = silent) -> ModelRun:
    """Corrects `scan` in place. Only the box that is not air is looked at, so a blank margin changes nothing."""
    hu, card = torch.from_numpy(scan.hu)[bounding_box(scan.hu > AIR_HU)], model.card
    if published := _published_tiling(model, options):
        sizes = zip(card.patch_size, published.patch_size, strict=True)
        card = replace(card, patch_size=tuple(own or paper for own, paper in sizes))
    spacing_mm = scan.grid.spacing_mm.tolist()
    grid = CoarseGrid(hu.shape, spacing_mm, card.spacing_mm, model.network.multiple, card.patch_size[1:])
    coarse = shrink(hu, grid, card.window_hu)
    fields = predict_fields(coarse, model.network, card.patch_in(coarse.shape), options, part_of(progress, 0.2, 0.75))
    fields = replace(fields, value=model.network.reviewed(coarse, fields.value))
    corrected = model.network.render(coarse[None, None], fields.value[None])[0, 0]
    if not corrected.isfinite().all():
        raise CBCTError(f"The model {card.name!r} gave values that are not finite on this scan.")
    body = torch.maximum(coarse, corrected) > 0.5
    change_hu = float(((to_hu(corrected) - to_hu(coarse)).abs() * body).sum() / body.sum().clamp(min=1))
    # A model may hold back a correction that is smaller than its own error.
    if strength := float(np.interp(change_hu, card.leave_alone_hu, (0, 1))):
        progress(0.75, "Applying the correction")
        apply_fields(hu, model.network.weakened(fields.value, strength), grid, model.network)
    return ModelRun(
        bool(strength), change_hu, fields.device, fields.fallback_reason, unfamiliarity_note(coarse, corrected)
    )


def _published_tiling(model: Model, options: CorrectionOptions) -> PublishedTiling | None:
    if options.tiling == "standard":
        return None
    if options.overlap is not None or options.tiling not in model.network.published_tilings:
        users = " and ".join(name for name in NETWORKS if options.tiling in network_class(name).published_tilings)
        raise CBCTError(f"tiling {options.tiling} is for {users} models, and sets the overlap itself.")
    return model.network.published_tilings[options.tiling]


def predict_fields(
    coarse: Tensor, network: Network, patch_size: list[int], options: CorrectionOptions, progress: Progress
) -> DeviceResult:
    overlap, blend = network.overlap if options.overlap is None else options.overlap, options.blend
    if published := network.published_tilings.get(options.tiling):
        overlap, blend = published.overlap, "uniform"

    def work(device: str, progress: Progress) -> Tensor:
        placed = network if device == "cpu" else copy.deepcopy(network).to(device)
        with torch.autocast(device, enabled=device == "cuda"):
            return predict_tiled(placed, coarse.to(device), patch_size, overlap, blend, progress).cpu()

    return run_on_best_device(work, options.device, progress)
