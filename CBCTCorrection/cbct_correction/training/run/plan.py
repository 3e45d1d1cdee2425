"""A run's settings with nothing left open: the user's, else the starting model's, else the network's preset."""

import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch

from cbct_correction.errors import CBCTError
from cbct_correction.models.card import ModelCard
from cbct_correction.models.model import Model
from cbct_correction.models.network import WINDOW_HU, Network
from cbct_correction.models.recipes.recipe import Recipe, RecipeSettings
from cbct_correction.models.registry import network_class
from cbct_correction.options import NETWORKS
from cbct_correction.options.training import TrainOptions

_DEFAULTS = {
    "validation_share": 0.2,
    "mismatch": "exclude",
    "seed": 0,
    "spacing_mm": 2.0,
    "slice_mm": 2.0,
    "filters": 16,
}
_PATCH_UNIT = 8


@dataclass(frozen=True)
class TrainingPlan:
    """The fields are those of `TrainOptions`. The optional ones are None where the network has no such setting."""

    start: Model | None
    network: str
    steps: int
    batch_size: int
    learning_rate: float
    filters: int
    spacing_mm: float
    slice_mm: float
    validation_share: float
    validate_every: int
    mismatch: str
    seed: int
    patch_size: int | None = None
    blocks: int | None = None
    retrain_blocks: int | None = None

    @property
    def patch(self) -> tuple[int, ...]:
        """What is cut out for training, as (z, y, x); 0 takes the whole axis."""
        return (network_class(self.network).training_preset.depth, self.patch_size or 0, self.patch_size or 0)

    @cached_property
    def multiple(self) -> tuple[int, ...]:
        with torch.device("meta"):
            return network_class(self.network)(**self.card.settings).multiple

    @cached_property
    def card(self) -> ModelCard:
        """Of the model to come. It has no leave-alone thresholds, so that it corrects as it was validated."""
        kind, start, how = network_class(self.network), self.start, "fine-tuned" if self.start else "trained"
        size = {name: value for name, value in self.settings().items() if name in ("filters", "blocks")}
        return ModelCard(
            name=f"{self.network} ({how})",
            description=f"A {self.network} network {how} on CBCT and CT pairs.",
            architecture=self.network,
            settings=start.card.settings if start else kind.settings_for(size),
            spacing_mm=start.card.spacing_mm if start else (self.slice_mm, self.spacing_mm, self.spacing_mm),
            window_hu=start.card.window_hu if start else WINDOW_HU,
            patch_size=(self.patch[0], 0, 0) if kind.training_preset.predicts_whole_slices else self.patch,
        )

    def settings(self) -> dict[str, Any]:
        return {entry.name: value for entry in fields(self)[1:] if (value := getattr(self, entry.name)) is not None}

    def make_recipe(self, device: str) -> tuple[Network, Recipe]:
        """The network that will become the model, and the recipe that trains it. Seeds torch's random numbers."""
        torch.manual_seed(self.seed)
        network = copy.deepcopy(self.start.network) if self.start else network_class(self.network)(**self.card.settings)
        settings = RecipeSettings(device, self.learning_rate, self.start is not None, self.retrain_blocks or 0)
        return network, network.training_recipe(settings)


def make_plan(options: TrainOptions, start: Model | None = None, processes: int = 1) -> TrainingPlan:
    """Raises one `CBCTError` that names every setting that does not go with the others."""
    given = {name: value for name, value in options.given().items() if name != "device"}
    fixed = _fixed_by(start.card) if start else {}
    problems = [
        f"{name} is {value} in the starting model, and cannot become {given[name]}."
        for name, value in fixed.items()
        if given.get(name, value) != value
    ]
    preset = network_class((given | fixed)["network"]).training_preset
    values: dict[str, Any] = _DEFAULTS | preset.from_scratch | (preset.fine_tuning if start else {})
    if start and "patch_size" in values and start.card.patch_size[1]:
        values["patch_size"] = start.card.patch_size[1]
    for name in sorted(given.keys() - values.keys() - {"network", "validate_every"}):
        problems.append(f"{name} is only for {_users_of(name)}.")
        del given[name]
    values |= given | fixed
    values.setdefault("validate_every", min(max(values["steps"] // 20, 10), 1000))
    plan = TrainingPlan(start, **values)
    if plan.patch_size and (plan.patch_size % (unit := max(_PATCH_UNIT, *plan.multiple)) or plan.patch_size < 2 * unit):
        problems.append(f"patch_size must be a multiple of {unit} from {2 * unit} on, not {plan.patch_size}.")
    if plan.batch_size % processes:
        problems.append(f"batch_size must be a multiple of the {processes} processes, not {plan.batch_size}.")
    if problems:
        raise CBCTError(" ".join(problems))
    return plan


def _fixed_by(card: ModelCard) -> dict[str, Any]:
    if card.architecture not in NETWORKS:
        raise CBCTError(f"{card.name!r} runs after a correction, and cannot be trained on pairs.")
    size = network_class(card.architecture).size_of(card.settings)
    return {"network": card.architecture, "slice_mm": card.spacing_mm[0], "spacing_mm": card.spacing_mm[1], **size}


def _users_of(option: str) -> str:
    presets = {name: network_class(name).training_preset for name in NETWORKS}
    return " and ".join(
        name if option in preset.from_scratch else f"fine-tuning a {name}"
        for name, preset in presets.items()
        if option in preset.from_scratch | preset.fine_tuning
    )
