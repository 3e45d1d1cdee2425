"""A recipe updates a network's weights from one batch. The training loop calls it and saves its state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn

Batch = dict[str, Tensor]
"""Tensors of [batch, 1, z, y, x]: the `scan` and its `target` as density, the `mask` of voxels that count, and the
`lesions` that a simulation added. A recipe gets all four, on its device."""
Losses = dict[str, Tensor]


@dataclass(frozen=True)
class RecipeSettings:
    device: str
    learning_rate: float
    fine_tuning: bool = False
    retrain_blocks: int = 0


class Recipe:
    """A checkpoint holds `network`, which is everything that learns, with the `optimizers` and loss `scalers`."""

    optimizers: Sequence[torch.optim.Optimizer]
    scalers: Sequence[Any] = ()

    def __init__(self, network: nn.Module, settings: RecipeSettings) -> None:
        self.network, self.settings = network.to(settings.device), settings

    def step(self, batch: Batch, done: float) -> dict[str, float]:
        """Updates the weights once, `done` of the way through the run, and returns the losses."""
        if "seed" in batch:  # so that a resumed run drops the same units
            torch.manual_seed(int(batch["seed"]))
        batch = {name: tensor.to(self.settings.device) for name, tensor in batch.items()}
        defaults = {"mask": torch.ones_like(batch["scan"]), "lesions": torch.zeros_like(batch["scan"])}
        return {name: loss.item() for name, loss in self.update(defaults | batch, done).items()}

    def update(self, batch: Batch, done: float) -> Losses:
        raise NotImplementedError


def total(losses: Losses) -> Tensor:
    return torch.stack(list(losses.values())).sum()


def is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def synchronised(module: nn.Module) -> nn.Module:
    """The module to call in a training step. Under torchrun it averages its gradients over the processes."""
    if not is_distributed():
        return module
    on_gpu = next(module.parameters()).is_cuda
    return nn.parallel.DistributedDataParallel(module, [torch.cuda.current_device()] if on_gpu else None)
