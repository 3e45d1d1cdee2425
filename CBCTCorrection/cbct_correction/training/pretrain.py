"""Makes the bundled models from planning CTs alone, by simulating new cone-beam scans for every step."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.errors import CBCTError
from cbct_correction.models.card import ModelCard
from cbct_correction.models.catalog import SUFFIX
from cbct_correction.models.model import ARCHITECTURES, Model, save_model
from cbct_correction.models.networks.base import WINDOW_HU, Network, Redrawing
from cbct_correction.models.networks.shading import ShadingNet
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.training import PretrainOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.training.data.simulated_slabs import DEPTH, VOXEL_MM, SimulatedSlabs
from cbct_correction.training.loop import Recipe, check_run, train_loop
from cbct_correction.training.precision import training_device
from cbct_correction.training.recipes.redrawing import RedrawingRecipe, refresh_statistics
from cbct_correction.training.recipes.shading import LEARNING_RATE, ShadingRecipe
from cbct_correction.training.run.checkpoint import read_state
from cbct_correction.training.run.files import CHECKPOINT

WIDTHS = (32, 64, 96, 128)
_STATISTICS_BATCHES = 20
_CONTINUING = 2 / 3
"""The share of the learning rate with which trained weights go on."""


@dataclass(frozen=True)
class _Course:
    card: ModelCard
    steps: int
    batch_size: int
    depth: int
    reuse: int
    learning_rate: float


def _card(name: str, description: str, settings: dict[str, Any], depth: int, **more: Any) -> ModelCard:
    return ModelCard(name, description, name, settings, VOXEL_MM, WINDOW_HU, (depth, 0, 0), **more)


_SHADING = _card(
    "shading",
    "Removes shading with a smooth gain field, and keeps the scan's own detail.",
    {"widths": WIDTHS, "refine": True},
    2 * DEPTH,
    leave_alone_hu=(15.0, 30.0),
)
_UNET = _card(
    "unet",
    "The U-Net of Rossi et al. at its published width, on 4 mm pixels so that a CPU can train it. It redraws the scan.",
    {"filters": 16, "blocks": 4},
    1,
)
_GAN = _card(
    "res-cycle-gan",
    "The generator of Harms et al., with 12 filters, 4 mm pixels and the paired error alone so that a CPU can train "
    "it. It redraws the scan.",
    {"filters": 12, "quick": True},
    5,
)
_COURSES = {
    "shading": _Course(_SHADING, steps=14_600, batch_size=4, depth=DEPTH, reuse=1, learning_rate=LEARNING_RATE),
    "unet": _Course(_UNET, steps=7000, batch_size=12, depth=1, reuse=10, learning_rate=2e-3),
    "res-cycle-gan": _Course(_GAN, steps=6000, batch_size=12, depth=5, reuse=10, learning_rate=2e-3),
}


def pretrain(
    cts: Path, run: Path, options: PretrainOptions, progress: Progress = silent, start: Model | None = None
) -> Path:
    """Trains on the `train` split of `cts`, resuming `run` if it was interrupted. Returns the model file."""
    subjects = list_subjects(cts, "train")
    earlier = read_state(run / CHECKPOINT)["settings"] if (run / CHECKPOINT).is_file() else {}
    name = options.network or (start.card.architecture if start else earlier.get("architecture", DEFAULT_MODEL))
    course = _COURSES[name]
    if start and (start.card.architecture, start.card.spacing_mm) != (name, VOXEL_MM):
        raise CBCTError(f"Only a {name} model of 4 x 4 x 6 mm voxels can be trained on here, not {start.card.name!r}.")
    defaults = {"steps": course.steps, "batch_size": course.batch_size, "seed": 0}
    settings = {key: options.given().get(key, earlier.get(key, value)) for key, value in defaults.items()}
    settings["subjects"] = dict(Counter(subject.site for subject in subjects))  # File names could identify patients.
    settings |= {"architecture": None if name == DEFAULT_MODEL else name, "from": start.sha256 if start else None}
    check_run(run, settings)
    settings = {key: value for key, value in settings.items() if value is not None}

    progress(0, "Reading the CTs")
    torch.manual_seed(settings["seed"])
    card = replace(course.card, settings=start.card.settings) if start else course.card
    network = ARCHITECTURES[name](**{key: value for key, value in card.settings.items() if key != "refine"})
    if start:
        network.load_state_dict(start.network.state_dict())
    batches = SimulatedSlabs(
        subjects, settings["batch_size"], network.multiple[-1], settings["seed"], course.depth, course.reuse
    )
    recipe = _recipe(network, training_device(options.device), course.learning_rate * (_CONTINUING if start else 1))
    train_loop(recipe, batches, settings["steps"], run, settings, options.workers, progress=progress)
    refresh_statistics(network.cpu(), (batches[step]["scan"] for step in range(_STATISTICS_BATCHES)))

    training = {"data": "cone-beam scans simulated from CTs and generated phantoms", **settings}
    path = run / f"model{SUFFIX}"
    save_model(replace(card, training=training | ({"earlier": start.card.training} if start else {})), network, path)
    return path


def _recipe(network: Network, device: str, learning_rate: float) -> Recipe:
    if isinstance(network, ShadingNet):
        return ShadingRecipe(network, device, learning_rate)
    assert isinstance(network, Redrawing)
    return RedrawingRecipe(network, device, learning_rate)
