"""Makes the default model from planning CTs alone, by simulating a new cone-beam scan for every step."""

from collections import Counter
from pathlib import Path

import torch

from cbct_correction.models.card import ModelCard
from cbct_correction.models.catalog import SUFFIX
from cbct_correction.models.model import save_model
from cbct_correction.networks.base import WINDOW_HU
from cbct_correction.networks.shading import ShadingNet
from cbct_correction.options.training import PretrainOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.training.ct_library import list_subjects
from cbct_correction.training.loop import check_run, train_loop
from cbct_correction.training.precision import has_fast_bfloat16, training_device
from cbct_correction.training.shading_recipe import ShadingRecipe
from cbct_correction.training.simulated_slabs import DEPTH, VOXEL_MM, SimulatedSlabs

WIDTHS = (32, 64, 96, 128)
_LEAVE_ALONE_HU = (15.0, 30.0)


def pretrain(cts: Path, run: Path, options: PretrainOptions, progress: Progress = silent) -> Path:
    """Trains on the `train` split of `cts`, resuming `run` if it was interrupted. Returns the model file."""
    subjects = list_subjects(cts, "train")
    # Counts only: file names could identify patients.
    settings = {name: getattr(options, name) for name in ("steps", "batch_size", "seed")}
    settings["subjects"] = dict(Counter(subject.site for subject in subjects))
    check_run(run, settings)
    device = training_device(options.device)

    progress(0, "Reading the CTs")
    torch.manual_seed(options.seed)
    network = ShadingNet(WIDTHS)
    batches = SimulatedSlabs(subjects, options.batch_size, network.multiple[-1], options.seed)
    recipe = ShadingRecipe(network, device, mixed_precision=has_fast_bfloat16(device))
    train_loop(recipe, batches, options.steps, run, settings, options.workers, progress=progress)

    card = ModelCard(
        name="shading",
        description="Removes shading with a smooth gain field, and keeps the scan's own detail.",
        architecture="shading",
        settings={"widths": WIDTHS, "refine": True},
        spacing_mm=VOXEL_MM,
        window_hu=WINDOW_HU,
        patch_size=(2 * DEPTH, 0, 0),
        leave_alone_hu=_LEAVE_ALONE_HU,
        training={"data": "cone-beam scans simulated from CTs and generated phantoms", **settings},
    )
    path = run / f"model{SUFFIX}"
    save_model(card, network, path)
    return path
