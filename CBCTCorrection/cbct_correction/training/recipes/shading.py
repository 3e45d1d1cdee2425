"""How the shading network learns."""

import torch
from torch import Tensor
from torch.nn import functional

from cbct_correction.models.networks.shading import ShadingNet, smooth
from cbct_correction.training import torchrun
from cbct_correction.training.precision import bfloat16_where_fast
from cbct_correction.training.recipes.annealing import Annealing

LEARNING_RATE = 1.2e-3
_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 5.0
_GOOD_SCAN_WEIGHT = 0.5
_UNEVENNESS_WEIGHT, _CURVATURE_WEIGHT = 1.0, 0.15


class ShadingRecipe:
    def __init__(self, network: ShadingNet, device: str, learning_rate: float = LEARNING_RATE) -> None:
        self.network = network.to(device).channels_last()
        self._device, self._forward = device, torchrun.shared(network)
        self._mixed = bfloat16_where_fast(device)
        self._annealing = Annealing(network, learning_rate, self._mixed)
        self.optimizers = self._annealing.optimizers

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        scan, target = (batch[name].to(self._device) for name in ("scan", "target"))
        # Simulation knows its lesions, and real pairs have a mask of where they agree.
        lesions = batch["lesions"].to(self._device) if "lesions" in batch else torch.zeros_like(scan)
        mask = batch["mask"].to(self._device) if "mask" in batch else torch.ones_like(scan)
        with self._mixed:
            fields = self._forward(scan)
        losses = _losses(scan, fields, torch.where(mask > 0, target, scan), lesions, mask)
        self._annealing.descend(torch.stack(list(losses.values())).sum(), done)
        return {name: loss.item() for name, loss in losses.items()}


def _losses(scan: Tensor, fields: Tensor, target: Tensor, lesions: Tensor, mask: Tensor) -> dict[str, Tensor]:
    """`error` is the weighted mean absolute error in density. `curvature` keeps anatomy out of the fields."""
    body, error = (target > 0.1).float(), ShadingNet.render(scan, fields) - target
    weight = _AIR_WEIGHT * (target > 0) + (1 - _AIR_WEIGHT) * body
    is_good = (scan == target).flatten(1).all(1).view(-1, 1, 1, 1, 1)  # harming one is the worse fault
    weight *= (1 + _GOOD_SCAN_WEIGHT * is_good) / (weight.sum((2, 3, 4), keepdim=True) + 100) / len(weight)

    # While the overall level is wrong, the absolute error says nothing about local shading; this term does.
    known = body * mask
    local, regional = (smooth(error * known, passes) / (smooth(known, passes) + 1e-3) for passes in (8, 128))

    # Real shading bends sharply only near the skin and the field's edge.
    deep = functional.avg_pool2d(body[:, 0], 7, 1, 3)[:, None] ** 4
    stiffness = weight * (0.1 + deep) * (1 + _LESION_WEIGHT * lesions)
    bends = [
        (fields.diff(2, axis).abs() * stiffness.narrow(axis, 1, stiffness.shape[axis] - 2)).sum((0, 2, 3, 4))
        for axis in (2, 3, 4)
    ]
    gain_bend, low_bend = torch.stack(bends).sum(0)
    return {
        "error": (error.abs() * weight * mask * (1 + _LESION_WEIGHT * lesions)).sum(),
        "unevenness": _UNEVENNESS_WEIGHT * ((local - regional).abs() * weight * known).sum(),
        "curvature": _CURVATURE_WEIGHT * (gain_bend + 0.2 * low_bend),
    }
