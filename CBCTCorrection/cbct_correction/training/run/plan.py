"""A run's settings with nothing left open: the user's, else the starting model's, else the network's defaults."""

import copy
from dataclasses import asdict, dataclass, replace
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

_COMMON: dict[str, Any] = {
    "validation_share": 0.2,
    "mismatch": "exclude",
    "seed": 0,
    "spacing_mm": 2.0,
    "slice_mm": 2.0,
    "filters": 16,
}


@dataclass(frozen=True)
class Plan:
    """The fields are those of `TrainOptions`; the last three are None where the network has no such setting."""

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
    start: ModelCard | None = None

    @property
    def network_class(self) -> type[Network]:
        return network_class(self.network)

    @property
    def voxel_mm(self) -> tuple[float, ...]:
        return self.start.spacing_mm if self.start else (self.slice_mm, self.spacing_mm, self.spacing_mm)

    @property
    def window_hu(self) -> tuple[float, ...]:
        return self.start.window_hu if self.start else WINDOW_HU

    @property
    def patch(self) -> tuple[int, ...]:
        """What is cut out for training, as (z, y, x); 0 takes the whole axis."""
        return (self.network_class.training_preset.depth, self.patch_size or 0, self.patch_size or 0)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(replace(self, start=None)).items() if value is not None}

    def card(self) -> ModelCard:
        """Of the model to come, as yet without its training and results."""
        size = {name: value for name, value in self.settings().items() if name in ("filters", "blocks")}
        whole_slices = self.network_class.training_preset.predicts_whole_slices
        return ModelCard(
            name=f"{self.network} ({'fine-tuned' if self.start else 'trained'})",
            description=f"A {self.network} network {'fine-tuned' if self.start else 'trained'} on CBCT and CT pairs.",
            architecture=self.network,
            settings=self.start.settings if self.start else self.network_class.settings_for(size),
            spacing_mm=self.voxel_mm,
            window_hu=self.window_hu,
            patch_size=(self.patch[0], 0, 0) if whole_slices else self.patch,
            leave_alone_hu=self.start.leave_alone_hu if self.start else (0.0, 0.0),
        )


def make_plan(options: TrainOptions, start: ModelCard | None, processes: int = 1) -> Plan:
    """Raises one `CBCTError` that names every setting that does not go with the others."""
    given = {name: value for name, value in options.given().items() if name != "device"}
    fixed = _fixed_by(start) if start else {}
    problems = [
        f"{name} is {value} in the starting model, and cannot become {given[name]}."
        for name, value in fixed.items()
        if given.get(name, value) != value
    ]
    network = (given | fixed)["network"]
    preset = network_class(network).training_preset
    values = _COMMON | preset.from_scratch | (preset.fine_tuning if start else {})
    if start and "patch_size" in values and start.patch_size[1]:
        values["patch_size"] = start.patch_size[1]
    for name in sorted(given.keys() - values.keys() - {"network", "validate_every"}):
        problems.append(f"{name} is only for {_users_of(name)}.")
    values |= given | fixed
    values.setdefault("validate_every", min(max(values["steps"] // 20, 10), 1000))
    plan = Plan(**values, start=start)
    unit = 2 ** (plan.blocks - 1) if plan.blocks else 8
    if plan.patch_size and (plan.patch_size % unit or plan.patch_size < 2 * unit):
        problems.append(f"patch_size must be a multiple of {unit} from {2 * unit} on, not {plan.patch_size}.")
    if plan.batch_size % processes:
        problems.append(f"batch_size must be a multiple of the {processes} processes, not {plan.batch_size}.")
    if problems:
        raise CBCTError(" ".join(problems))
    return plan


def make_recipe(plan: Plan, start: Model | None, device: str) -> tuple[Network, Recipe]:
    """The network that will become the model, and the recipe that trains it. Seeds torch's random numbers."""
    torch.manual_seed(plan.seed)
    network = copy.deepcopy(start.network) if start else plan.network_class(**plan.card().settings)
    settings = RecipeSettings(device, plan.learning_rate, start is not None, plan.retrain_blocks or 0)
    return network, network.training_recipe(settings)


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
