"""How the shading network learns."""

import torch
from torch import Tensor
from torch.nn import functional

from cbct_correction.networks.shading import ShadingNet
from cbct_correction.training.muon import Muon

_LEARNING_RATE = 1e-3
_WARM_UP, _COOL_DOWN = 0.005, 0.85
_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 4.0
_CURVATURE_WEIGHT = 0.2


class ShadingRecipe:
    def __init__(self, network: ShadingNet, device: str, mixed_precision: bool) -> None:
        self.network = network.to(device).channels_last()
        self._device, self._mixed_precision = device, mixed_precision
        matrices: list[Tensor] = []
        rest: list[Tensor] = []
        for name, weight in network.named_parameters():
            (matrices if weight.ndim > 1 and not name.startswith(("stem", "head")) else rest).append(weight)
        self.optimizers: list[torch.optim.Optimizer] = [
            Muon(matrices, _LEARNING_RATE, weight_decay=0.05),
            torch.optim.Adam(rest, _LEARNING_RATE, betas=(0.9, 0.98)),
        ]

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        scan, target, lesions = (batch[name].to(self._device) for name in ("scan", "target", "lesions"))
        mixed = torch.autocast(self._device, torch.bfloat16, enabled=self._mixed_precision)
        with mixed:
            fields = self.network(scan)
        losses = shading_losses(self.network.render(scan, fields), fields, target, lesions)
        self.network.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.5)

        rate = _LEARNING_RATE * min(0.02 + done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            with mixed:
                optimizer.step()
        return {name: loss.item() for name, loss in losses.items()}


def shading_losses(corrected: Tensor, fields: Tensor, target: Tensor, lesions: Tensor) -> dict[str, Tensor]:
    """`error` is the weighted mean absolute error in density. `curvature` keeps anatomy out of the fields."""
    weight = _AIR_WEIGHT * (target > 0) + (1 - _AIR_WEIGHT) * (target > 0.1)
    weight = weight / (weight.sum((2, 3, 4), keepdim=True) + 100) / len(weight)
    error = (corrected - target).abs() * weight * (1 + _LESION_WEIGHT * lesions)

    # Real shading bends sharply only near the skin and the field's edge.
    deep = functional.avg_pool2d((target[:, 0] > 0.1).float(), 7, 1, 3)[:, None] ** 4
    stiffness = weight * (0.1 + deep) * (1 + _LESION_WEIGHT * lesions)
    bends = [
        (fields.diff(2, axis).abs() * stiffness.narrow(axis, 1, stiffness.shape[axis] - 2)).sum((0, 2, 3, 4))
        for axis in (2, 3, 4)
    ]
    gain_bend, low_bend = torch.stack(bends).sum(0)
    return {"error": error.sum(), "curvature": _CURVATURE_WEIGHT * (gain_bend + 0.2 * low_bend)}
