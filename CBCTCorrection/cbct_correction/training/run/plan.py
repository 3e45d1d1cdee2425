"""A run's settings with nothing left open: the user's, else the starting model's, else the network's defaults."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.models.card import ModelCard
from cbct_correction.models.networks.base import WINDOW_HU
from cbct_correction.options.training import TrainOptions
from cbct_correction.training import pretrain
from cbct_correction.training.data import simulated_slabs
from cbct_correction.training.recipes import shading

_COMMON: dict[str, Any] = {
    "validation_share": 0.2,
    "mismatch": "exclude",
    "seed": 0,
    "spacing_mm": 2.0,
    "slice_mm": 2.0,
    "filters": 16,
}
_FROM_SCRATCH: dict[str, dict[str, Any]] = {
    "shading": {
        "steps": 10_000,
        "batch_size": 4,
        "learning_rate": shading.LEARNING_RATE,
        "filters": pretrain.WIDTHS[0],
        "slice_mm": simulated_slabs.VOXEL_MM[0],
        "spacing_mm": simulated_slabs.VOXEL_MM[1],
    },
    "unet": {"steps": 20_000, "batch_size": 16, "learning_rate": 1e-3, "blocks": 4, "patch_size": 128},
    "res-cycle-gan": {"steps": 150_000, "batch_size": 8, "learning_rate": 2e-4, "patch_size": 96},
}
_FINE_TUNING: dict[str, dict[str, Any]] = {
    "shading": {"steps": 2000, "learning_rate": 1e-4},  # At its first rate it would forget other scanners.
    "unet": {"steps": 5000, "retrain_blocks": 2},
    "res-cycle-gan": {"steps": 20_000},
}
_DEPTHS = {"shading": simulated_slabs.DEPTH, "unet": 1, "res-cycle-gan": 5}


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
    def voxel_mm(self) -> tuple[float, ...]:
        return self.start.spacing_mm if self.start else (self.slice_mm, self.spacing_mm, self.spacing_mm)

    @property
    def window_hu(self) -> tuple[float, ...]:
        return self.start.window_hu if self.start else WINDOW_HU

    @property
    def patch(self) -> tuple[int, ...]:
        """What is cut out for training, as (z, y, x); 0 takes the whole axis."""
        return (_DEPTHS[self.network], self.patch_size or 0, self.patch_size or 0)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(replace(self, start=None)).items() if value is not None}

    def card(self) -> ModelCard:
        """Of the model to come, as yet without its training and results."""
        shape: dict[str, Any] = {"filters": self.filters} | ({"blocks": self.blocks} if self.blocks else {})
        if self.network == "shading":
            shape = {"widths": [width * self.filters // pretrain.WIDTHS[0] for width in pretrain.WIDTHS]}
        return ModelCard(
            name=f"{self.network} ({'fine-tuned' if self.start else 'trained'})",
            description=f"A {self.network} network {'fine-tuned' if self.start else 'trained'} on CBCT and CT pairs.",
            architecture=self.network,
            settings=self.start.settings if self.start else shape,
            spacing_mm=self.voxel_mm,
            window_hu=self.window_hu,
            patch_size=(1, 0, 0) if self.network == "unet" else self.patch,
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
    values = _COMMON | _FROM_SCRATCH[network] | (_FINE_TUNING[network] if start else {})
    if start and "patch_size" in values and start.patch_size[1]:
        values["patch_size"] = start.patch_size[1]
    for name in sorted(given.keys() - values.keys() - {"network", "validate_every"}):
        users = {"blocks": "unet", "retrain_blocks": "fine-tuning a unet", "patch_size": "unet and res-cycle-gan"}
        problems.append(f"{name} is only for {users[name]}.")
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


def _fixed_by(card: ModelCard) -> dict[str, Any]:
    shape = {"filters": card.settings["widths"][0]} if card.architecture == "shading" else card.settings
    shape = {name: value for name, value in shape.items() if name in ("filters", "blocks")}
    return {"network": card.architecture, "slice_mm": card.spacing_mm[0], "spacing_mm": card.spacing_mm[1], **shape}
