"""How a redrawing network learns from simulation in minutes. The papers' own recipes need a GPU and hours."""

import torch
from torch import Tensor

from cbct_correction.networks.base import Redrawing
from cbct_correction.training.annealing import Annealing
from cbct_correction.training.precision import bfloat16_where_fast

_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 2.0
_SETTLED = 0.15
"""From here on nothing is dropped out and batch norm is fixed: a batch's own statistics would hide a scan's level."""


class RedrawingRecipe:
    def __init__(self, network: Redrawing, device: str, learning_rate: float) -> None:
        self.network = network.to(device).channels_last()
        self._device, self._mixed = device, bfloat16_where_fast(device)
        self._annealing = Annealing(network, learning_rate, self._mixed)
        self.optimizers = self._annealing.optimizers

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        scan, target, lesions = (batch[name].to(self._device) for name in ("scan", "target", "lesions"))
        torch.manual_seed(int(batch["seed"]))  # so that a resumed run drops the same units
        self.network.train(done < _SETTLED)
        with self._mixed:
            drawn = self.network.draw(scan)
        weight = _AIR_WEIGHT + (1 - _AIR_WEIGHT) * (target > 0.1)
        loss = ((drawn - target).abs() * weight * (1 + _LESION_WEIGHT * lesions)).sum() / weight.sum()
        self._annealing.descend(loss, done)
        return {"error": loss.item()}
