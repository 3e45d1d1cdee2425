"""Makes the bundled models from planning CTs alone, by simulating new cone-beam scans for every step."""

from collections import Counter
from pathlib import Path
from typing import Any

import torch

from cbct_correction.datasets.manifest import Subject, list_subjects
from cbct_correction.errors import CBCTError
from cbct_correction.io.archives import unpacked
from cbct_correction.io.reading import read_volume
from cbct_correction.models.card import ModelCard
from cbct_correction.models.model import Model, load_model, save_model
from cbct_correction.models.network import WINDOW_HU
from cbct_correction.models.recipes.batch_norm import refresh_statistics
from cbct_correction.models.recipes.recipe import RecipeSettings
from cbct_correction.models.registry import network_class
from cbct_correction.options import DEFAULT_MODEL, SECOND_STAGE_NETWORKS
from cbct_correction.options.training import PretrainOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.simulation.fast.anatomy import SourceCT
from cbct_correction.training.data.simulated_slabs import SimulatedSlabs, SlabPlan
from cbct_correction.training.device import training_device, training_on
from cbct_correction.training.loop import check_run, train_loop
from cbct_correction.training.run.checkpoint import saved_state
from cbct_correction.training.run.files import MODEL
from cbct_correction.training.run.folder import holding

_SIMULATOR = 2
"""Its version, which a run and its model record."""
_STATISTICS_BATCHES = 20
_CONTINUING = 1 / 3
"""The share of the learning rate with which trained weights go on."""


def pretrain(
    cts: Path, run: Path, options: PretrainOptions, progress: Progress = silent, start: Model | None = None
) -> Path:
    """Trains one of the bundled networks on scans that are simulated from CTs.

    Args:
        cts: A folder or zip of CTs with a `manifest.csv`. Only the `train` split is read.
        run: The folder for the checkpoint and the model. An interrupted run is resumed.
        options: The network, the length of the run and the device.
        progress: Called with the share that is done.
        start: A model of the same network to go on from.

    Returns:
        The model file.

    Raises:
        CBCTError: If a CT cannot be used, or `run` holds something else.
    """
    device = training_device(options.device)
    with unpacked(cts) as folder:
        subjects = list_subjects(folder, "train")
        name, settings = _settings(run, options, subjects, start)
        check_run(run, settings)
        settings = {key: value for key, value in settings.items() if value is not None}
        progress(0, "Reading the CTs")
        # A worker process cannot share the GPU.
        batches = _batches(name, subjects, settings, "cpu" if options.workers else device)

    card = _card(name, settings, start)
    with holding(run), training_on(device):
        torch.manual_seed(settings["seed"])
        network = network_class(name)(**card.settings)
        if start:
            network.load_state_dict(start.network.state_dict())
        rate = network.pretraining_preset.learning_rate * (_CONTINUING if start else 1)
        recipe = network.pretraining_recipe(RecipeSettings(device, rate, start is not None))
        train_loop(recipe, batches, settings["steps"], run, settings, options.workers, progress=progress)
        refresh_statistics(network.cpu(), (batches[step]["scan"].cpu() for step in range(_STATISTICS_BATCHES)))
        save_model(card, network, run / MODEL)
    return run / MODEL


def _settings(
    run: Path, options: PretrainOptions, subjects: list[Subject], start: Model | None
) -> tuple[str, dict[str, Any]]:
    """The network's name, and all that must stay the same when the run is resumed."""
    earlier = saved_state(run)["settings"]
    name = options.network or (start.card.architecture if start else earlier.get("architecture", DEFAULT_MODEL))
    preset = network_class(name).pretraining_preset
    if start and (start.card.architecture, start.card.spacing_mm) != (name, preset.spacing_mm):
        voxel = " x ".join(f"{mm:g}" for mm in preset.spacing_mm[::-1])
        raise CBCTError(f"Only a {name} model of {voxel} mm voxels can be trained on here, not {start.card.name!r}.")
    defaults = {"steps": preset.steps, "batch_size": preset.batch_size, "seed": 0}
    return name, {
        **{key: options.given().get(key, earlier.get(key, value)) for key, value in defaults.items()},
        "subjects": dict(Counter(subject.site for subject in subjects)),  # File names could identify patients.
        "architecture": None if name == DEFAULT_MODEL else name,
        "from": start.sha256 if start else None,
        "simulator": earlier.get("simulator") if earlier else _SIMULATOR,
    }


def _card(name: str, settings: dict[str, Any], start: Model | None) -> ModelCard:
    preset = network_class(name).pretraining_preset
    training = {"data": "cone-beam scans simulated from CTs and generated phantoms", **settings}
    shape = preset.settings
    if start:
        shape, training["earlier"] = start.card.settings, start.card.training
    elif "simulator" not in settings:  # Version 0.2.0 began this run, with its own shading network.
        shape = {key: value for key, value in shape.items() if key != "revision"}
    return ModelCard(
        name, preset.description, name, shape, preset.spacing_mm, WINDOW_HU, preset.patch_size, training=training
    )


def _batches(name: str, subjects: list[Subject], settings: dict[str, Any], device: str) -> SimulatedSlabs:
    preset = network_class(name).pretraining_preset
    plan = SlabPlan(preset.spacing_mm, **preset.simulation)
    sources = [_source(subject, plan, device) for subject in subjects]
    first_stage = load_model().network.to(device) if name in SECOND_STAGE_NETWORKS else None
    return SimulatedSlabs(sources, plan, settings["batch_size"], settings["seed"], first_stage, device)


def _source(subject: Subject, plan: SlabPlan, device: str) -> SourceCT:
    image = read_volume(subject.path).image
    try:
        return SourceCT(image, subject.site, plan.voxel_mm, device)
    except CBCTError as error:
        raise CBCTError(f"{subject.path}: {error}") from error
