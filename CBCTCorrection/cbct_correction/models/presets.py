"""What a network's file declares about how it is trained and tiled. Sizes are (z, y, x)."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrainingPreset:
    """How `train` teaches the network from pairs of CBCT and CT."""

    depth: int
    """Slices in a patch."""
    from_scratch: dict[str, Any]
    """Defaults of `TrainOptions`: steps, batch_size and learning_rate, and any others that the network has."""
    fine_tuning: dict[str, Any] = field(default_factory=dict)
    """The defaults that differ when it starts from a model."""
    predicts_whole_slices: bool = False
    """Whether the model corrects whole slices, although it learnt from patches."""
    best_by_ssim: bool = False
    """Whether the best model is that of the highest SSIM, and not of the lowest error."""


@dataclass(frozen=True)
class PretrainingPreset:
    """How `pretrain` makes the bundled model from simulated scans."""

    description: str
    settings: dict[str, Any]
    """The network's constructor arguments."""
    patch_size: tuple[int, ...]
    """What the model corrects at a time; 0 takes the whole axis."""
    steps: int
    batch_size: int
    learning_rate: float
    simulation: dict[str, Any]
    """Arguments of `SlabPlan`, such as the `depth` of a slab."""
    spacing_mm: tuple[float, ...] = (6.0, 4.0, 4.0)


@dataclass(frozen=True)
class PublishedTiling:
    """The patches of a network's paper, which are averaged with equal weights."""

    patch_size: tuple[int, ...]
    overlap: tuple[float, ...]
